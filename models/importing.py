"""`import`: a model becomes a pipeline, which is measured against it and saved with its weights."""

import math
import os
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ..engine.base.errors import InputError, PipelineError, lines_of, one_line
from ..engine.base.paths import user_path
from ..engine.files import outputs, writable, writers
from ..engine.planning.allowance import MemoryLimit
from ..engine.types.tensor import Tensor
from ..pipelines import FOLDER_PIPELINE
from ..pipelines.public import Pipeline, loads, read
from . import language
from .fixed import Reals
from .layers import log_softmax_of
from .libraries import require_library
from .network import Traced

WEIGHTS_FILE = "weights.safetensors"
# Beyond it a perplexity would be infinite, which JSON cannot hold.
_LARGEST_LOSS = 709


@dataclass(frozen=True)
class Imported:
    """What `import_model` wrote, and how it compares with the float model. docs/models.md explains each figure."""

    files: list[Path]
    renamed: dict[str, str]
    weights: int
    calibration: dict[str, Any]
    outputs: dict[str, dict[str, float]]
    worst_layer: dict[str, Any]
    cost: dict[str, Any]


def _compared(found: Reals, answer: Reals) -> dict[str, float]:
    if found.dtype.kind != "f":
        return {"agreement": float(np.mean(found.ravel() == answer.ravel()))}
    return {"error": float(np.abs(found.ravel() - answer.ravel()).max() / (np.abs(answer).max() or 1))}


def _probed(traced: Traced, results: Mapping[str, Tensor], name: str) -> Reals:
    """The pipeline's values of a node, as floats of the float model's shape."""
    scale, reals = traced.net.probes[name]
    return np.ldexp(results[traced.net.probe_names[name]].numpy().astype(np.float64), -scale).reshape(reals.shape)


def _perplexities(traced: Traced, results: Mapping[str, Tensor]) -> dict[str, float]:
    following = traced.inputs[language.TOKENS][1:]
    sides = {
        "perplexity": _probed(traced, results, language.LOGITS),
        "float_perplexity": traced.net.probes[language.LOGITS].reals,
    }
    picked = {name: log_softmax_of(logits[0])[range(len(following)), following] for name, logits in sides.items()}
    losses = {name: -float(logarithms.sum()) / max(len(following), 1) for name, logarithms in picked.items()}
    return {name: math.exp(min(loss, _LARGEST_LOSS)) for name, loss in losses.items()}


def _worst_layer(traced: Traced, results: Mapping[str, Tensor]) -> dict[str, Any]:
    """The node whose error lies furthest above that of every node before it."""
    worst, highest, steepest = {}, 0.0, -1.0
    for name, (_, reals) in traced.net.probes.items():
        error = float(np.linalg.norm(_probed(traced, results, name) - reals) / (np.linalg.norm(reals) or 1))
        if error - highest > steepest:
            steepest, worst = error - highest, {"node": name, "error": error, "before": highest}
        highest = max(highest, error)
    return worst


def _cost(pipeline: Pipeline, traced: Traced) -> dict[str, Any]:
    """From the protocol alone, since a plan for a large model takes far longer than the rest of the import."""
    instance, _ = pipeline._bound({}, None, traced.dims, None, partial=True)
    each = [cost for cost in instance.protocol.costs if cost.origin.node != traced.net.commitment]
    return {
        "dims": traced.dims,
        "committed": sum(cost.committed for cost in each),
        "lookups": sum(cost.lookups for cost in each),
        "proof_bytes": instance.proof_bytes,
        "security_bits": instance.security_bits,
    }


def _traced(path: Path, calibrate: Any, secret: Collection[str]) -> Traced:
    if path.is_dir():
        if secret:
            raise InputError("--secret is for an ONNX file; a language model's tokens are public")
        return language.trace(path, calibrate)
    require_library("onnx")
    from . import onnx_graph

    return onnx_graph.trace(path, calibrate, secret)


def import_model(
    model: str | os.PathLike[str],
    calibrate: Any,
    out: str | os.PathLike[str],
    *,
    secret: Collection[str] = (),
    threads: int | None = None,
    memory_limit: MemoryLimit = None,
) -> Imported:
    """Write the pipeline and the weights of an ONNX file or a Hugging Face folder into the folder `out`.

    The scales come from `calibrate`: samples of the inputs, or for a language model a text file or token numbers.
    """
    path, folder = user_path(model), user_path(out)
    writable.require_folder(folder, [FOLDER_PIPELINE, WEIGHTS_FILE])
    traced = _traced(path, calibrate, [secret] if isinstance(secret, str) else secret)
    net = traced.net
    text = net.yaml(one_line(Path(os.path.abspath(path)).name.removesuffix(".onnx")), traced.doc)
    weights = {name: read(integers) for name, integers in net.weights.items()}
    try:
        cost = _cost(loads(text), traced)
        plain = Pipeline.from_dict(net.plain())
    except PipelineError as error:
        raise InputError(f"the pipeline for {path} would be refused:", *lines_of(error)) from None
    results = plain.run(weights | traced.inputs, backend="cpu", threads=threads, memory_limit=memory_limit).outputs

    compared = {name: _compared(results[name].numpy(), answer) for name, answer in traced.answers.items()}
    if path.is_dir():
        compared[language.NEXT_TOKENS] |= _perplexities(traced, results)

    contents = {FOLDER_PIPELINE: text.encode(), **traced.files}
    files = {name: _writer(data) for name, data in contents.items()}
    return Imported(
        outputs.write_files(
            folder, files | {WEIGHTS_FILE: writers.private(writers.writer_for("safetensors", weights))}
        ),
        traced.renamed,
        sum(integers.size for integers in net.weights.values()),
        traced.calibration,
        compared,
        _worst_layer(traced, results),
        cost,
    )


def _writer(data: bytes) -> writers.Writer:
    return lambda file: file.write(data)
