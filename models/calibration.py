"""The data from which a model's scales are picked."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..engine.base.errors import InputError
from ..engine.base.paths import user_path
from ..engine.files import containers, sources
from ..engine.files.labels import labelled
from ..engine.types.dtypes import DTYPES
from .fixed import FLOATS, Reals
from .text import Tokenizer

LABEL = "the calibration data"
_NUMBER_SUFFIXES = (".npy", ".npz", ".safetensors", ".hrry", ".json", ".csv", ".tsv")
# A language model is calibrated on at most so many passages, of so many tokens.
_PASSAGES, _PASSAGE = 8, 128


class Declared(NamedTuple):
    """An input of the model. An extent of None is free, and an empty shape says nothing."""

    name: str
    our_name: str
    dtype: str
    shape: Sequence[int | None]


def _source_of(calibrate: Any, declared: Declared, count: int) -> Any:
    """From a container or a mapping, the tensor of the input's name. One input may also have a source of its own."""
    if isinstance(calibrate, str | os.PathLike) and Path(calibrate).suffix.lower() in (".npz", ".safetensors", ".hrry"):
        with labelled(f"{LABEL}: {os.fspath(calibrate)}"):
            container = containers.open_container(user_path(calibrate))
        calibrate = {name: sources.Keyed(container, name) for name in container.names}
    if isinstance(calibrate, Mapping):
        names = [name for name in (declared.name, declared.our_name) if name in calibrate]
        if names or count == len(calibrate) == 1:
            return calibrate[(names or list(calibrate))[0]]
    elif count == 1:
        return calibrate
    raise InputError(f"{LABEL} has nothing named {declared.name!r}; give an .npz with samples under each input's name")


def _read(source: Any, declared: Declared) -> Reals:
    """Floats of any width serve for a float input, since only their range matters."""
    label = f"{LABEL} for {declared.name!r}"
    own = DTYPES[declared.dtype]
    others = [DTYPES[name] for name in reversed(FLOATS) if own.is_inexact and name != own.name]
    loaded = sources.load(label, source)
    try:
        tensor = loaded.tensor(sources.Wanted([own, *others], None))
    except InputError:  # numbers without a type, as in a table, leave that choice open
        tensor = loaded.tensor(sources.Wanted([own], None))
    with np.errstate(over="ignore"):
        data = tensor.numpy().astype(declared.dtype, copy=False)
    wanted = list(declared.shape[1:] if declared.shape else data.shape[1:])
    if data.ndim == 2 and len(wanted) > 1 and None not in wanted and data.shape[1] == np.prod(np.array(wanted)):
        data = data.reshape(len(data), *wanted)  # a table has a row for each sample
    fits = data.ndim == len(wanted) + 1 and all(w in (None, d) for w, d in zip(wanted, data.shape[1:], strict=True))
    if not fits or not data.size:
        shape = ", ".join(["samples", *(str(extent or "any") for extent in wanted)])
        raise InputError(f"{label}: expected the shape [{shape}], with at least one sample; found {list(data.shape)}")
    if not np.isfinite(data).all():
        raise InputError(f"{label}: sample {np.argwhere(~np.isfinite(data))[0, 0]} has a value that is NaN or infinite")
    return data


def samples(calibrate: Any, inputs: Sequence[Declared], elements: int) -> tuple[list[Reals], int]:
    """For each input, the same choice of samples, with about so many elements in all; and how many there were."""
    found = [_read(_source_of(calibrate, declared, len(inputs)), declared) for declared in inputs]
    if len(counts := {len(data) for data in found}) > 1:
        raise InputError(f"{LABEL} has {min(counts)} samples for one input, and {max(counts)} for another")
    given = counts.pop()
    kept = max(elements * given // sum(data.size for data in found), 1)
    chosen = np.random.default_rng(0).permutation(given)[:kept]
    return [data[chosen] for data in found], given


def _tokens(calibrate: Any, folder: Path) -> Reals:
    """A file is text unless its suffix is that of a tensor file."""
    path = user_path(calibrate) if isinstance(calibrate, str | os.PathLike) else None
    if path is None or not os.path.isfile(path) or path.suffix.lower() in _NUMBER_SUFFIXES:
        return sources.load(LABEL, calibrate).tensor(sources.Wanted([DTYPES["int64"]], None)).numpy().ravel()
    try:
        text = path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"{LABEL}: {path}: {error.strerror}") from None
    except UnicodeDecodeError as error:
        raise InputError(f"{LABEL}: {path} is not UTF-8 text, at byte {error.start}; save it as UTF-8") from None
    if re.fullmatch(r"[\d\s,\[\]]*\d[\s,\]]*", text):
        raise InputError(
            f"{LABEL}: {path} has only numbers; if those are tokens, give them as a .json, .csv or .npy file"
        )
    return np.array(Tokenizer(folder).encode(text), np.int64)


def passages(calibrate: Any, folder: Path, vocabulary: int, context: int) -> tuple[Reals, int]:
    """`int32 [passages, tokens]`, from all over the data; and how many tokens there were."""
    tokens = _tokens(calibrate, folder)
    if len(tokens) < min(2, context):
        raise InputError(f"{LABEL} has {len(tokens)} tokens; give some hundreds")
    if len(beyond := tokens[(tokens < 0) | (tokens >= vocabulary)]):
        raise InputError(f"{LABEL} has the token {beyond[0]}, and the model's are from 0 to {vocabulary - 1}")
    length = min(len(tokens), context, _PASSAGE)
    starts = np.linspace(0, len(tokens) - length, min(-(-len(tokens) // length), _PASSAGES)).astype(int)
    return np.stack([tokens[start : start + length] for start in starts]).astype(np.int32), len(tokens)
