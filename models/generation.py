"""`generate`, and the check that proven tokens are a prompt's greedy continuation."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ..engine.base.errors import InputError, PipelineError, Rejected, lines_of
from ..engine.base.paths import user_path
from ..engine.files import outputs, writable
from ..engine.running.instances import Inputs, by_name
from ..engine.running.kept import Committed
from ..engine.running.program import Result
from ..engine.running.verifier import Proven
from ..engine.types.tensor import Tensor
from ..pipelines.public import Pipeline, load, read
from .importing import WEIGHTS_FILE
from .language import NEXT_TOKENS, TOKENS
from .text import Tokenizer
from .unproven import unproven

Prompt = str | Sequence[int]
_SHORTEST_PLAN = 16


@dataclass(frozen=True)
class Continuation:
    """`tokens` are the prompt's and then the model's. The texts are None for a prompt of token numbers."""

    tokens: list[int]
    prompt_length: int
    prompt: str | None
    text: str | None


@dataclass(frozen=True)
class Generated:
    continuation: Continuation
    # Of the one run that proves it.
    result: Result
    files: list[Path]


class _LanguageModel:
    """An imported folder, and a prompt for it."""

    def __init__(self, model: str | os.PathLike[str], prompt: Prompt) -> None:
        self.pipeline = load(model)
        path = user_path(model)
        self.folder = path if path.is_dir() else path.parent
        if TOKENS not in self.pipeline.inputs or NEXT_TOKENS not in self.pipeline.outputs:
            raise InputError(
                f"{os.fspath(model)} is no language model: that has the input {TOKENS} and the output {NEXT_TOKENS}"
            )
        self._tokenizer = None
        if isinstance(prompt, str):
            self._tokenizer = Tokenizer(self.folder)
            self.prompt = self._tokenizer.encode(prompt)
        else:
            self.prompt = read(list(prompt), "int32", [len(prompt)]).tolist()
        if not self.prompt:
            raise InputError("the prompt has no tokens, and the model needs one to go on from")

    def continuation(self, tokens: list[int]) -> Continuation:
        if not self._tokenizer:
            return Continuation(tokens, len(self.prompt), None, None)
        # A token's text may depend on those before it, as where a leading space is dropped.
        start, whole = self._tokenizer.decode(self.prompt), self._tokenizer.decode(tokens)
        added = whole[len(start) :] if whole.startswith(start) else self._tokenizer.decode(tokens[len(self.prompt) :])
        return Continuation(tokens, len(self.prompt), start, added)


def _given(tokens: Sequence[int]) -> dict[str, Any]:
    return {TOKENS: np.array(tokens, np.int32)}


def _weights(pipeline: Pipeline, committed: Committed) -> Mapping[str, Tensor]:
    """Checked here, or damage to them could pass for a value that is out of range."""
    state = pipeline._kept(committed)
    assert state
    for name in state.inputs:
        state.file.check_buffer(name, streamed=True)
    return state.inputs_beside({TOKENS: None})


def _greedy(
    plain: Pipeline, weights: Sequence[Any], prompt: list[int], total: int, options: Mapping[str, Any]
) -> list[int]:
    """A position's answer does not depend on later tokens, so one plan serves all shorter texts.

    The rest is filled with the last pass's answers. Each that proves right saves a pass.
    """
    tokens, guesses, program, length = list(prompt), list[int](), None, 0
    while len(tokens) < total:
        if program is None or len(tokens) > length:
            length = min(max(1 << (len(tokens) - 1).bit_length(), _SHORTEST_PLAN), total - 1)
            program = plain.compile(specs={TOKENS: ("int32", [length])}, inputs=weights, **options)
        trial = (tokens + guesses + prompt * length)[:length]
        try:
            answers = program.run(_given(trial)).outputs[NEXT_TOKENS].tolist()
        except Rejected:  # the filling may be what left the calibrated range
            trial = list(tokens)
            answers = plain.run([*weights, _given(trial)], **options).outputs[NEXT_TOKENS].tolist()
        tokens.append(answers[len(tokens) - 1])
        while len(tokens) <= len(trial) and trial[len(tokens) - 1] == tokens[-1]:
            tokens.append(answers[len(tokens) - 1])
        guesses = answers[len(tokens) - 1 :]
    return tokens


def generate(
    model: str | os.PathLike[str],
    prompt: Prompt,
    tokens: int,
    out: str | os.PathLike[str] | None = None,
    *,
    committed: Committed = None,
    **options: Any,
) -> Generated:
    """Continue the prompt greedily by so many tokens, and prove that in one pass.

    Without `committed`, the proof commits to the folder's weights. The options are those of `Pipeline.run`.
    """
    loaded, folder = _LanguageModel(model, prompt), None if out is None else user_path(out)
    pipeline, total = loaded.pipeline, len(loaded.prompt) + tokens
    if tokens < 1:
        raise InputError(f"the number of tokens must be at least 1, not {tokens}")
    try:
        pipeline.check(params=options.get("params"), specs={TOKENS: ("int32", [total])})
    except PipelineError as error:
        start = f"the prompt and its continuation have {total} tokens, which is more than the model takes:"
        raise InputError(start, *lines_of(error)) from None
    if folder:
        writable.require_folder(folder, [outputs.PROOF_FILE, *(f"{name}.npy" for name in (TOKENS, *pipeline.outputs))])
    plain = unproven(pipeline, NEXT_TOKENS, options.get("params"))
    # A commitment that is not kept is made within the proof, so that no seed brings it back for another.
    uncommitted = [loaded.folder / WEIGHTS_FILE] if committed is None else []
    weights: Sequence[Any] = uncommitted or [_weights(pipeline, committed)]
    here = {key: value for key, value in options.items() if key in ("backend", "threads", "memory_limit")}
    written = _greedy(plain, weights, loaded.prompt, total, here)
    result = pipeline.run([*uncommitted, _given(written)], committed=committed, **options)
    if result.outputs[NEXT_TOKENS].tolist()[len(loaded.prompt) - 1 : -1] != written[len(loaded.prompt) :]:
        raise InputError("the proof gives other tokens than the search did: the weights may have changed in between")
    saved = {TOKENS: read(_given(written)[TOKENS]), **result.outputs}
    files = outputs.write_result(folder, saved, result.proof, "npy") if folder else []
    return Generated(loaded.continuation(written), result, files)


def verify_continuation(
    model: str | os.PathLike[str], proof: Any, prompt: Prompt, inputs: Inputs, **options: Any
) -> tuple[Continuation, Proven]:
    """Verify the proof, and that its `tokens` are the prompt and then the model's greedy continuation; or Rejected.

    The options are those of `Pipeline.verify`. Pin the weights with `expect={"digest": ...}`.
    """
    loaded = _LanguageModel(model, prompt)
    given = by_name(loaded.pipeline._default.definition, inputs, [TOKENS])
    if TOKENS not in given:
        raise InputError(f"the input '{TOKENS}' is missing; give the tokens.npy that `generate` wrote")
    # Read once, so that both checks are of the same tokens.
    given[TOKENS] = read(given[TOKENS], "int32").numpy().copy()
    proven = loaded.pipeline.verify(proof, given, **options)
    if proven.each:
        raise InputError("a prompt goes with one proof, and not with a folder of them")
    tokens, start = given[TOKENS].tolist(), len(loaded.prompt)
    # In an edited pipeline, a token without an answer would go unchecked.
    if NEXT_TOKENS not in proven or proven[NEXT_TOKENS].shape != given[TOKENS].shape:
        raise InputError(f"a prompt needs a pipeline that proves {NEXT_TOKENS} for each of the {len(tokens)} tokens")
    if tokens[:start] != loaded.prompt:
        raise Rejected("the tokens do not start with the prompt")
    for position, likeliest in enumerate(proven[NEXT_TOKENS].tolist()[start - 1 : -1], start):
        if tokens[position] != likeliest:
            raise Rejected(
                f"token {position} is {tokens[position]}, and the model's greedy choice there is {likeliest}"
            )
    return loaded.continuation(tokens), proven
