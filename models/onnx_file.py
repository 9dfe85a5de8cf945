"""Reading an ONNX file, which runs none of its code and names no file outside its folder."""

import os
from collections.abc import Iterable
from pathlib import Path, PurePath

import onnx
import onnx.inliner
from google.protobuf.message import DecodeError
from onnx import TensorProto, numpy_helper

from ..engine.base import limits
from ..engine.base.errors import InputError
from .fixed import Reals

# The conversions know every attribute that their ops have in these. A later opset may add one that changes a result.
_OPSETS = range(7, 30)


def read_model(path: Path) -> onnx.ModelProto:
    """Its functions are written out, and its external data is left unread."""
    try:
        model = onnx.load_model_from_string(path.read_bytes())
    except OSError as error:
        raise InputError(f"the model {path}: {error.strerror}") from None
    except DecodeError:
        model = onnx.ModelProto()
    if not model.graph.node or not model.graph.output or not _has_text_names(model):
        raise InputError(f"{path} is not a whole ONNX file; `import` takes one of those, or a Hugging Face folder")
    if (version := opsets(model).get("", _OPSETS[0])) not in _OPSETS:
        raise InputError(f"{path} has opset {version}; export it with one from {_OPSETS[0]} to {_OPSETS[-1]}")
    try:
        _require_within_limits(path, model)
        return onnx.inliner.inline_local_functions(model) if model.functions else model
    except (RuntimeError, ValueError, onnx.checker.ValidationError) as error:
        raise InputError(f"{path}: its functions cannot be written out: {error}") from None


def _require_within_limits(path: Path, model: onnx.ModelProto) -> None:
    """A few functions that each call the next one twice would fill the memory, if they were written out."""
    functions = {(domain_of(f.domain), f.name, f.overload): f for f in model.functions}
    if len(functions) < len(model.functions):
        raise ValueError("two of them have the same name")

    measured: dict[tuple[str, str, str], tuple[int, int]] = {}

    def written_out(nodes: Iterable[onnx.NodeProto], depth: int = 0) -> tuple[int, int]:
        """The nodes, and a bound on their bytes. Each node of a function may copy the attributes of its call."""
        # Python's own limit is no guard: other libraries raise it beyond what the stack holds.
        if depth > limits.MAX_ONNX_DEPTH:
            raise InputError(f"{path}: its functions call themselves, or nest over {limits.MAX_ONNX_DEPTH} deep")
        count = size = 0
        for node in nodes:
            if any(attribute.HasField("g") or attribute.graphs for attribute in node.attribute):
                raise ValueError(f"it also has the op {node.op_type}, which holds a graph")
            own_count, own_size = 1, node.ByteSize()
            if (key := (domain_of(node.domain), node.op_type, node.overload)) in functions:
                attributes = sum(each.ByteSize() for each in (*node.attribute, *functions[key].attribute_proto))
                if key not in measured:
                    measured[key] = written_out(functions[key].node, depth + 1)
                inner_count, inner_size = measured[key]
                own_count, own_size = 1 + inner_count, own_size + inner_size + inner_count * attributes
            count, size = count + own_count, size + own_size
        return count, size

    count, size = written_out(model.graph.node) if functions else (len(model.graph.node), 0)
    if count > limits.MAX_ONNX_NODES:
        raise InputError(f"{path} has more than {limits.MAX_ONNX_NODES} nodes, with its functions written out")
    if functions and size > model.ByteSize() + limits.MAX_ONNX_GROWTH:
        raise InputError(
            f"{path} would grow by more than {limits.MAX_ONNX_GROWTH} bytes, with its functions written out"
        )


def _has_text_names(model: onnx.ModelProto) -> bool:
    """Protobuf gives bytes for a string that is not UTF-8."""
    graph = model.graph
    names: list[object] = [value.name for value in (*graph.input, *graph.output)]
    names += (entry.domain for entry in model.opset_import)
    names += (name for node in graph.node for name in (node.name, node.op_type, *node.input, *node.output))
    return all(isinstance(name, str) for name in names)


def domain_of(written: str) -> str:
    """The standard's own has two names."""
    return "" if written == "ai.onnx" else written


def opsets(model: onnx.ModelProto) -> dict[str, int]:
    return {domain_of(entry.domain): entry.version for entry in model.opset_import}


def array_of(tensor: TensorProto, folder: Path) -> Reals:
    try:
        if tensor.data_location == TensorProto.EXTERNAL:
            data = _external_bytes(tensor, folder)
            tensor = TensorProto(name=tensor.name, data_type=tensor.data_type, dims=tensor.dims, raw_data=data)
        if min(tensor.dims, default=0) < 0:
            raise ValueError(f"its shape is {list(tensor.dims)}")
        return numpy_helper.to_array(tensor)
    except (ValueError, TypeError, KeyError) as error:
        raise InputError(f"the tensor {tensor.name!r} is damaged: {error}") from None


def _external_bytes(tensor: TensorProto, folder: Path) -> bytes:
    """Only the name is held to the folder: a download cache keeps links there, which lead out of it."""
    entries = {entry.key: entry.value for entry in tensor.external_data}
    location = entries.get("location", "")
    if PurePath(location).is_absolute() or ".." in PurePath(location).parts:
        raise InputError(f"the data of {tensor.name!r} is in {location!r}, which is not inside the model's folder")
    path = folder / location
    if not os.path.isfile(path):
        raise InputError(f"the data of {tensor.name!r} is in {location!r}, which is no file beside the model")
    try:
        size, offset = path.stat().st_size, int(entries.get("offset", 0))
        length = int(entries.get("length", size - offset))
        if min(offset, length) < 0 or offset + length > size:
            raise InputError(f"{path} is cut short: it has {size} bytes, and {tensor.name!r} lies beyond them")
        with path.open("rb") as file:
            file.seek(offset)
            return file.read(length)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
