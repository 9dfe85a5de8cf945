"""The package's public names: the engine, wired to the ops, the backends and the shipped pipelines."""

import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, TypeVar, overload

from ..backends import CATALOG
from ..engine.api import DeclaredInput, PipelineBase
from ..engine.base.arrays import Bytes
from ..engine.base.errors import Error, InputError, PipelineError, Rejected, ResourceError, did_you_mean
from ..engine.base.mapped import MappedFile, NativeMapping
from ..engine.base.paths import user_path
from ..engine.files import circom, outputs, sources, spool
from ..engine.language import document
from ..engine.language.builder import BuilderBase
from ..engine.language.library import OpTable
from ..engine.planning.plan import Plan
from ..engine.proof.file import is_proof
from ..engine.running.caveats import Checked
from ..engine.running.kept import Kept
from ..engine.running.program import Program, Result
from ..engine.running.verifier import Proven
from ..engine.types.descriptor import Descriptor
from ..engine.types.dtypes import DType, dtype
from ..engine.types.tensor import Tensor
from ..ops import OPS
from . import FOLDER_PIPELINE, SHIPPED
from .first_names import FIRST_OPS, FIRST_PIPELINES

__all__ = [
    "Builder",
    "Checked",
    "DType",
    "DeclaredInput",
    "Descriptor",
    "Error",
    "InputError",
    "Kept",
    "Pipeline",
    "PipelineError",
    "Plan",
    "Program",
    "Proven",
    "Rejected",
    "ResourceError",
    "Result",
    "Tensor",
    "dtype",
    "load",
    "loads",
    "read",
    "register_op",
    "write",
]

OP_TABLE = OpTable(OPS, FIRST_OPS)
_Function = TypeVar("_Function", bound=Callable[..., Any])


class Pipeline(PipelineBase):
    """A type-checked pipeline. Get one from `load`, `loads` or `Pipeline.from_dict`."""

    __module__ = "proofloom"  # under which a pickle names it
    _ops = OP_TABLE
    _shipped = SHIPPED
    _reserved_shipped = FIRST_PIPELINES
    _backends = CATALOG


class Builder(BuilderBase):
    """Writes a pipeline from Python.

    Each op is a method: `builder.mul(a, b)` adds a node and gives a reference to it.
    """

    def __init__(self, name: str | None = None, doc: str | None = None) -> None:
        super().__init__(OP_TABLE, name, doc)

    def build(self) -> Pipeline:
        return Pipeline.from_dict(self.to_dict())


@overload
def register_op(function: _Function, /) -> _Function: ...
@overload
def register_op(*, ports: Sequence[str] = ..., typed: bool = ...) -> Callable[[_Function], _Function]: ...
def register_op(function: Any = None, /, *, ports: Sequence[str] = ("out",), typed: bool = False) -> Any:
    """Decorates `function(builder, *operands, **attributes)`, which becomes an op of its name, written in
    existing ones. A `typed` one gets its attributes evaluated, and operands that have a `dtype` and a `shape`.
    """
    if function is None:
        return partial(register_op, ports=ports, typed=typed)
    OP_TABLE.register(function, tuple(ports), typed=typed)
    return function


# What to do with a file that is given in a pipeline's place.
_NO_PIPELINE = {
    ".r1cs": "run circom -i circuit={} -i witness=FILE.wtns",
    ".onnx": "import {} --calibrate SAMPLES.npy -o DIR",
}


def _instead_of(name: str) -> str:
    """Advice on a name that gives no pipeline."""
    if os.path.isfile(os.path.join(name, "config.json")):
        return f"for a Hugging Face model, first write `proofloom import {name} --calibrate TEXT.txt -o DIR`"
    if os.path.isfile(f"{name}.yaml"):
        return f"did you mean '{name}.yaml'?"
    return did_you_mean(name, SHIPPED) or f"the shipped pipelines are {', '.join(SHIPPED)}"


def _shipped(name: str) -> Path:
    """In the first release, a name that was shipped later meant the user's file.

    That file may not win now: a prover could then plant a pipeline in the folder where its proof is verified.
    """
    if name not in FIRST_PIPELINES and os.path.isfile(name):
        with suppress(OSError, PipelineError):
            tree, _ = document.parse(document.read_text(Path(name)), name)
            if isinstance(tree.value, dict) and "nodes" in tree.value:
                advice = f"write ./{name} for the file, or rename it to use the shipped one"
                raise InputError(f"'{name}' is both a shipped pipeline and a pipeline file in this folder; {advice}")
    return SHIPPED[name]


def load(pipeline: str | os.PathLike[str], *, as_part: bool = False) -> Pipeline:
    """A shipped pipeline by its name, or any other by its path or its folder's. A file of a shipped name is `./NAME`.

    With `as_part`, it may leave claims and commitments to a pipeline that uses it. It can then be checked, but not run.
    """
    name = os.path.expanduser(pipeline)
    path = _shipped(name) if isinstance(pipeline, str) and name in SHIPPED else Path(name)
    if os.path.isfile(path / FOLDER_PIPELINE):
        name, path = os.path.join(name, FOLDER_PIPELINE), path / FOLDER_PIPELINE
    try:
        text = document.read_text(path)
    except OSError as error:
        raise InputError(f"the pipeline {name}: {error.strerror}; {_instead_of(name)}") from None
    if is_proof(memoryview(text)):
        raise InputError(f"{name} is a proof, not a pipeline; `verify` takes the pipeline and then the proof")
    if command := _NO_PIPELINE.get(path.suffix.lower()):
        raise InputError(f"{name} is not a pipeline; write `proofloom {command.format(name)}`")
    return Pipeline(*document.parse(text, name), as_part=as_part)


def loads(text: str | bytes) -> Pipeline:
    """A pipeline from its YAML text."""
    return Pipeline(*document.parse(text, "<string>"))


def read(source: Any, dtype: str | DType | None = None, shape: Sequence[int] | None = None) -> Tensor:
    """A Tensor from anything that can be an input. Give `dtype` and `shape` where the data does not say."""
    return sources.read(source, dtype, shape)


def write(path: str | os.PathLike[str], tensors: Mapping[str, Any]) -> None:
    """Save Tensors, or data that says its type, in the format of the suffix. A failure leaves the old file whole."""
    if not isinstance(tensors, Mapping) or not all(isinstance(name, str) and name for name in tensors):
        raise InputError("write takes a mapping from names to tensors, such as {'w': tensor}")
    typed = {
        name: data if isinstance(data, Tensor) else sources.read(data, None, None, f"tensor {name!r}")
        for name, data in tensors.items()
    }
    outputs.write_tensors(user_path(path), typed)


def _random(seed: str, wanted: sources.Wanted) -> Tensor:
    if wanted.extents is None or not all(isinstance(extent, int) for extent in wanted.extents):
        raise InputError("random data needs its whole shape; give -d DIM=N or --spec (in Python, dims or specs)")
    if not seed.isascii() or not seed.isdigit():
        raise InputError(f"random: takes a seed, a whole number from 0 up, not {seed!r}")
    attributes = {"dtype": wanted.only_type("random data").name, "shape": list(wanted.extents), "seed": seed}
    try:
        maker = Pipeline.from_dict({"nodes": {"data": {"op": "random", "with": attributes}}, "outputs": ["data"]})
    except PipelineError as error:
        fault = error.diagnostics[0]
        raise InputError(
            f"random data needs {fault.expected}, not {fault.found}" if fault.found else fault.message
        ) from None
    return maker.run(backend="cpu", memory_limit=spool.generator_limit()).outputs["data"]


def _map_natively(descriptor: int, length: int, writable: bool) -> NativeMapping:
    from ..backends.cpu._native import FileMapping

    return FileMapping(descriptor, length, writable)


def _split_constraints(data: Bytes, count: int, coefficient_bytes: int) -> list[bytes]:
    from ..backends.cpu._native import split_constraints

    return split_constraints(data, count, coefficient_bytes)


sources.GENERATORS["random"] = _random
circom.Native.split_constraints = staticmethod(_split_constraints)
MappedFile.map_natively = staticmethod(_map_natively)
