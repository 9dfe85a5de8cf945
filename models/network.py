"""A model's pipeline while it is written: its inputs, its weights and its nodes."""

import json
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ..engine.base.limits import MAX_NAME_LENGTH, MAX_NODES
from . import fixed
from .fixed import Fixed, Reals, Unsupported

DIGEST = "digest"
_PARAMS = ("zero_knowledge", "profile", "nonce")
# Room for the suffix that tells two names apart.
_LONGEST_NAME = MAX_NAME_LENGTH - 12
_WIDTH = 120


class Probe(NamedTuple):
    """A node's float values on the samples that measure the error."""

    scale: int
    reals: Reals


def identifier(name: str) -> str:
    """A character that a name may not have becomes `_`, and a leading digit gets `_` before it."""
    kept = "".join(character if f"_{character}".isidentifier() else "_" for character in name)
    return (kept if kept.isidentifier() else f"_{kept}")[:MAX_NAME_LENGTH]


def _is_reference(x: Fixed) -> bool:
    return all(part.isidentifier() for part in x.formula.split("."))


def _flow(value: object) -> str:
    """As YAML on one line. Every string here is a name, a type or a formula."""
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{_flow(key)}: {_flow(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_flow, value)) + "]"
    if isinstance(value, str) and value.lower() not in ("true", "false", "null"):
        return value
    return json.dumps(value)


class Network:
    """Calibration has `samples` along axis 0 of all float values. The first `measured` of them measure the error."""

    def __init__(self, samples: int, measured: int, reserved: Iterable[str] = ()) -> None:
        self.samples, self.measured = samples, measured
        self.inputs: dict[str, dict[str, Any]] = {}
        self.weights: dict[str, Reals] = {}
        self.nodes: dict[str, str | dict[str, Any]] = {}
        self.probes: dict[str, Probe] = {}
        # For each output, the node that it proves, and its formula with {} in the place of that `prove`.
        self.outputs: dict[str, tuple[str, str]] = {}
        self._remarks: dict[str, str] = {}
        self._taken = {*reserved, *_PARAMS, DIGEST}
        # For each stem of a name, the last number that was put after it.
        self._counts: dict[str, int] = {}
        self._roundings: dict[tuple[str, int, int], Fixed] = {}
        self.commitment = self.fresh("model")

    def fresh(self, wanted: str) -> str:
        name = stem = identifier(identifier(wanted).strip("_")[-_LONGEST_NAME:])
        while name in self._taken:
            self._counts[stem] = self._counts.get(stem, 1) + 1
            name = f"{stem}_{self._counts[stem]}"
        self._taken.add(name)
        return name

    def stored(self, name: str, integers: Reals, remark: str) -> str:
        name = self.fresh(name)
        self.weights[name], self._remarks[name] = integers, remark
        return name

    def weight(self, name: str, reals: Reals, bits: int = 16, finest: int | None = None) -> Fixed:
        """A secret input, at the finest scale that holds it."""
        reals = np.asarray(reals, np.float32)
        scale = fixed.scale_for(fixed.peak_of(reals), bits)
        scale, dtype = scale if finest is None else min(scale, finest), "int16" if bits <= 16 else "int32"
        name = self.stored(name, np.rint(np.ldexp(reals, scale)).astype(dtype, order="C"), f"times 2^{scale}")
        return fixed.narrowed(Fixed(name, scale, np.iinfo(dtype).bits, reals, dtype), bits)

    def node(self, name: str, written: str | dict[str, Any], remark: str = "") -> str:
        if len(self.nodes) == MAX_NODES:
            raise Unsupported(f"with it, the pipeline would have more than {MAX_NODES} nodes")
        name = self.fresh(name)
        self.nodes[name], self._remarks[name] = written, remark
        return name

    def named(self, name: str, x: Fixed) -> Fixed:
        """As a node, so that it is computed once however often it is read."""
        if _is_reference(x):
            return x
        return self._described(self.node(name, x.formula), x)

    def _described(self, name: str, x: Fixed, port: str = "") -> Fixed:
        if not x.is_integer:
            self._remarks[name] = f"times 2^{x.scale}"
            self.probes[name + port] = Probe(x.scale, self.measured_rows(x.reals))
        return replace(x, formula=name + port, binding=fixed.ATOM)

    def measured_rows(self, reals: Reals) -> Reals:
        return reals[: len(reals) * self.measured // self.samples].copy()

    def uses(self, name: str, layer: str, operands: Sequence[Fixed], result: Fixed, **params: object) -> Fixed:
        """A shipped layer. `result` describes its output, with the port as its formula unless that is the first."""
        inputs = [self.named(f"{name}_in", operand).formula for operand in operands]
        node = self.node(name, {"uses": layer, "inputs": inputs, "with": params})
        return self._described(node, result, result.formula and f".{result.formula}")

    def rounded(self, x: Fixed, bits: int) -> Fixed:
        """A node is rounded once for all its readers."""
        if x.bits <= bits or not _is_reference(x):
            return fixed.rounded(x, bits)
        key = (x.formula, x.scale, bits)
        if key not in self._roundings:
            self._roundings[key] = replace(self.named(f"{x.formula}_{bits}", fixed.rounded(x, bits)), reals=np.zeros(0))
        return replace(self._roundings[key], reals=x.reals)

    def _weight_inputs(self, *, secret: bool) -> dict[str, dict[str, Any]]:
        return {
            name: {"dtype": w.dtype.name, "shape": list(w.shape), "secret": secret} for name, w in self.weights.items()
        }

    def plain(self) -> dict[str, Any]:
        """The same computation without its proof. It gives the outputs, and each probe under its name there."""
        results = {name: formula.format(node) for name, (node, formula) in self.outputs.items()}
        return {
            "version": 2,
            "inputs": self.inputs | self._weight_inputs(secret=False),
            "nodes": self.nodes | results,
            "outputs": {output: node for node, output in self.probe_names.items()} | {name: name for name in results},
        }

    @cached_property
    def probe_names(self) -> dict[str, str]:
        """Once the network is whole."""
        return {node: self.fresh(f"{node}_probe") for node in self.probes}

    def yaml(self, name: str, doc: str) -> str:
        def entries(items: Mapping[str, object]) -> list[str]:
            remarks = {key: f"  # {self._remarks[key]}" for key in items if self._remarks.get(key)}
            return [f"  {_flow(key)}: {_flow(item)}{remarks.get(key, '')}" for key, item in items.items()]

        def wrapped(text: str, indent: int, further: int) -> list[str]:
            return textwrap.wrap(
                text, _WIDTH, initial_indent=" " * indent, subsequent_indent=" " * further, break_long_words=False
            )

        is_private = any(declared.get("secret") for declared in self.inputs.values())
        model = self.commitment
        lines = [
            "version: 2",
            f"name: {json.dumps(name, ensure_ascii=False)}",
            "doc: >-",
            *wrapped(doc, 2, 2),
            "params:",
            *entries(dict(zip(_PARAMS, (is_private, "fast", '""'), strict=True))),
            "proof: {zero_knowledge: $zero_knowledge, profile: $profile}",
            "inputs:",
            *entries(self.inputs | self._weight_inputs(secret=True)),
            "nodes:",
            f"  {model}:",
            "    op: commit",
            *wrapped(f"inputs: {_flow(list(self.weights))}", 4, 6),
            *entries(self.nodes),
            *entries({name: formula.format(f"prove({node})") for name, (node, formula) in self.outputs.items()}),
            f"outputs: {_flow([f'{model}.{DIGEST}', *self.outputs])}",
        ]
        return "\n".join(lines) + "\n"


@dataclass
class Traced:
    """A whole network, with what measures it: `inputs`, and the float model's `answers` for its outputs."""

    net: Network
    doc: str
    inputs: dict[str, Reals]
    answers: dict[str, Reals]
    # How much of the calibration data was given, and used for what.
    calibration: dict[str, Any]
    # At which the cost of a proof is told.
    dims: dict[str, int]
    renamed: dict[str, str] = field(default_factory=dict)
    # To be kept beside the pipeline, by name.
    files: dict[str, bytes] = field(default_factory=dict)
