"""Writing a pipeline's document from Python."""

from __future__ import annotations

import copy
import itertools
import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path, PurePath
from typing import Any

import numpy as np

from ..base.errors import InputError, PipelineError, did_you_mean
from ..proof.file import Param
from ..types.dtypes import DType
from . import document
from .op import Ops
from .references import Name, Parameter, Value, is_integer


def _plain(data: Any) -> Any:
    if isinstance(data, BuilderBase):
        return data.to_dict()
    if isinstance(data, Mapping):
        return {key: _plain(value) for key, value in data.items()}
    if isinstance(data, list | tuple):
        return [_plain(item) for item in data]
    if isinstance(data, np.ndarray | np.generic):
        return data.tolist()
    return str(data) if isinstance(data, Name | Value | Parameter | DType | PurePath) else data


def _in_formula(data: Any) -> str:
    """A plain attribute, as a formula spells it."""
    if isinstance(data, list):
        return f"[{', '.join(map(_in_formula, data))}]"
    if isinstance(data, str) and not (data.startswith("$") and data[1:].isidentifier()):
        return f"'{data}'" if '"' in data else f'"{data}"'
    return str(data)


def _params_of(file: Path) -> list[str]:
    """Empty if it cannot be read, which the loader reports."""
    try:
        tree, _ = document.parse(document.read_text(file), str(file))
    except (OSError, ValueError, PipelineError):
        return []
    params = tree.value.get("params") if isinstance(tree.value, dict) else None
    return list(params.value) if params and isinstance(params.value, dict) else []


class BuilderBase:
    def __init__(self, ops: Ops, name: str | None = None, doc: str | None = None, folder: Path = Path()) -> None:
        """The paths of used files start from `folder`."""
        self._ops, self._folder = ops, folder
        self._sorted_by: set[str] = set()
        self._document: dict[str, Any] = {key: text for key, text in (("name", name), ("doc", doc)) if text is not None}
        self._document |= {"params": {}, "inputs": {}, "nodes": {}, "outputs": {}}

    def _add(self, section: str, name: str, entry: Any) -> Value:
        if name in self._document[section]:
            raise InputError(f"{name!r} is already among the {section}")
        self._document[section][name] = _plain(entry)
        return Value.owned(name, self)

    def proof(self, *operands: Any, **settings: Any) -> Value | None:
        """Makes this a version 2 pipeline, with these entries under `proof`. Operands are for a user's op so named."""
        if operands:
            return self.__getattr__("proof")(*operands, **settings)
        self._document["version"] = 2
        self._document.setdefault("proof", {}).update(_plain(settings))
        return None

    def param(self, name: str, default: Param, *, required: bool = False) -> str:
        """Gives the text that stands for its value. `run` and `verify` refuse a `required` one while it is empty."""
        self._add("params", name, default)
        if required:
            self._document.setdefault("required", []).append(name)
        return Parameter(f"${name}")

    def input(
        self, name: str, dtype: Any = None, shape: Sequence[int | str] | str | None = None, **options: Any
    ) -> Value:
        """`options` are `secret`, `format` and `form`. A circuit has its `format` alone."""
        declared = {key: value for key, value in (("dtype", dtype), ("shape", shape)) if value is not None}
        return self._add("inputs", name, declared | options)

    def output(self, name: str, value: str) -> None:
        self._add("outputs", name, value)

    def uses(
        self,
        pipeline: str | Mapping[str, Any] | BuilderBase,
        *operands: Any,
        scan: Sequence[str] | None = None,
        repeat: int | str | None = None,
        **params: Any,
    ) -> Value:
        """`pipeline` is a name, a path, or a pipeline to write in place. `scan` names inputs of that pipeline.

        Where a file has a param named `scan` or `repeat`, the keyword sets that param.
        """
        repetition = {key: value for key, value in (("scan", scan), ("repeat", repeat)) if value is not None}
        if repetition and isinstance(pipeline, str | PurePath):
            params |= {key: repetition.pop(key) for key in _params_of(self._folder / pipeline) if key in repetition}
        return self._node({"uses": pipeline, **repetition}, operands, params)

    def __getattr__(self, op: str) -> Callable[..., Value]:
        """Operands by position or as one dict, and then attributes, and perhaps the node's `name` and `backend`."""
        if op.startswith("_") or op not in self._ops:
            raise AttributeError(f"there is no op {op!r}; {did_you_mean(op, self._ops) or 'see `proofloom ops`'}")
        return lambda *operands, **attributes: self._node({"op": op}, operands, attributes)

    def _fresh_name(self, stem: str) -> str:
        nodes, inputs = self._document["nodes"], self._document["inputs"]
        names = (f"{stem}_{number}" for number in itertools.count(len(nodes)))
        return next(name for name in names if name not in nodes and name not in inputs)

    def _formula(self, stem: str, text: str) -> Value:
        return self._add("nodes", self._fresh_name(stem), text)

    def _tested(self, comparison: str) -> None:
        self._sorted_by.add(comparison)

    def _node(self, head: dict[str, Any], operands: Sequence[Any], attributes: dict[str, Any]) -> Value:
        name = attributes.pop("name", None) or self._fresh_name(head.get("op", "uses"))
        if "backend" in attributes:
            head["backend"] = attributes.pop("backend")
        named = operands[0] if len(operands) == 1 and isinstance(operands[0], Mapping) else None
        # Only a formula gives an integer its type, and it has no place for a pin.
        given = operands if named is None else named.values()
        if list(head) == ["op"] and any(self._is_number(operand) for operand in given):
            arguments = [*map(str, operands)] if named is None else [f"{key}={value}" for key, value in named.items()]
            arguments += [f"{key}={_in_formula(value)}" for key, value in _plain(attributes).items()]
            return self._add("nodes", name, f"{head['op']}({', '.join(arguments)})")
        return self._add("nodes", name, {**head, "inputs": operands if named is None else named, "with": attributes})

    def _is_number(self, operand: object) -> bool:
        """A text param stands for a reference."""
        if isinstance(operand, Parameter):
            return type(self._document["params"].get(operand[1:])) is int
        return is_integer(operand)

    def to_dict(self) -> dict[str, Any]:
        """What the YAML file would hold."""
        written = copy.deepcopy(self._document)
        if self._sorted_by:  # a comparison that only put names in order is no part of the pipeline
            read = set(re.findall(r"\w+", str([*written["nodes"].values(), *written["outputs"].values()])))
            for name in self._sorted_by - read:
                written["nodes"].pop(name, None)
        return written
