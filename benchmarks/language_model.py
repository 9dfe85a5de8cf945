"""distilgpt2, imported and committed to, for the parts that prove its tokens. It downloads the model."""

import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from huggingface_hub import snapshot_download
from measuring import THREADS, command_with_peak
from rows import Figure, Row

import proofloom
from proofloom.models import import_model
from proofloom.models.text import Tokenizer

OPTIONS: dict[str, Any] = {"backend": "cpu", "threads": THREADS}
DOCS = Path(__file__).resolve().parent.parent / "docs"
GIB = 1 << 30


def _seconds(work: Any) -> tuple[float, Any]:
    began = time.perf_counter()
    result = work()
    return time.perf_counter() - began, result


class Targets(NamedTuple):
    commit: float | None = None
    prove: float | None = None
    verify: float | None = None
    proof: float | None = None
    memory: int | None = None


def rows(count: int, targets: Targets, *, zero_knowledge: bool = False) -> Iterator[Row]:
    """Each piece of work is long, so it is timed only a few times."""
    memory, options = targets.memory, {**OPTIONS, "params": {"zero_knowledge": zero_knowledge, "nonce": "timed"}}
    source = snapshot_download("distilbert/distilgpt2", allow_patterns=["*.json", "model.safetensors"])
    tokens = Tokenizer(Path(source)).encode((DOCS / "committing.md").read_text(encoding="utf-8"))[:count]
    inputs, name = {"tokens": np.array(tokens, np.int32)}, f"{count} tokens"
    with tempfile.TemporaryDirectory() as folder:
        model, kept = Path(folder, "model"), Path(folder, "kept")
        import_model(source, DOCS / "statements.md", model, threads=THREADS)
        flags = ("-p", f"zero_knowledge={str(zero_knowledge).lower()}", "--threads", THREADS)
        seconds, peak = command_with_peak("commit", model, "-i", model / "weights.safetensors", "-o", kept, *flags)
        yield Row("`commit`, once, as a whole command", Figure(seconds), at_most=targets.commit)
        yield Row("`commit`: peak resident memory", Figure(peak), unit="B", at_most=memory)

        pipeline = proofloom.load(model)
        planning, program = _seconds(
            partial(pipeline.compile, {"n": count}, committed=kept, memory_limit=memory, **options)
        )
        first, result = _seconds(partial(program.run, inputs))
        again, _ = _seconds(partial(program.run, inputs))
        yield Row(f"{name}: prove", Figure(again, planning + first), at_most=targets.prove)
        yield Row(f"{name}: planned peak memory", Figure(program.plan.peak_bytes), unit="B", at_most=memory)
        yield Row(f"{name}: proof", Figure(len(result.proof)), unit="B", at_most=targets.proof)
        del program
        verifying = partial(pipeline.verify, result.proof, inputs, expect={"digest": kept / "digest.npy"}, **options)
        cold, *warm = (_seconds(verifying)[0] for _ in range(4))
        yield Row(f"{name}: verify", Figure(min(warm), cold), at_most=targets.verify)
