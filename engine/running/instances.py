"""From a pipeline and what is known of its inputs to the pipeline at fixed sizes."""

import hashlib
import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from math import inf
from typing import Any

import numpy as np

from ..base import collector
from ..base.errors import InputError, PipelineError, Rejected, abridged, lines_of, unknown_name
from ..base.mapped import stretches
from ..graph.node import Node
from ..language.binding import Binding, named_inputs
from ..language.definition import Definition, Reference
from ..language.op import known
from ..language.typecheck import Typed, check_concretely, check_symbolically
from ..planning.allowance import MemoryLimit
from ..proof import file, roles
from ..proof.file import Spec
from ..relations.flow import check_flow
from ..relations.relation import security_of
from ..types.circuits import Circuit, CircuitType, Signals, SignalTensor, size_name
from ..types.dtypes import Bytes
from ..types.fingerprints import fingerprint
from ..types.symbolic import substitute
from ..types.tensor import DeviceTensor, Tensor
from . import quantized
from .digests import pipeline_digest
from .expand import expand

_Container = str | os.PathLike[str]
# Sources by name; or a container, whose tensors have the inputs' names; or a list of those, where a name given wins.
Inputs = Mapping[str, Any] | _Container | Sequence[Mapping[str, Any] | _Container] | None

# Whoever finds a collision of SHA-256 can forge any proof, whatever its field.
HASH_SECURITY_BITS = 128

# Of a tensor's bytes, and of its quantization if it has one.
Content = tuple[bytes, bytes]


def _circuits(typed: Typed) -> dict[str, Circuit]:
    types = {name: typed.types[Reference(name)] for name in typed.definition.inputs}
    return {name: x.circuit for name, x in types.items() if isinstance(x, CircuitType) and x.circuit}


class Instance:
    """A concretely typed pipeline, and what its prover and its verifier both derive from that."""

    def __init__(self, typed: Typed) -> None:
        definition = typed.definition
        self.typed = typed
        self.specs = {name: self._spec(Reference(name)) for name in definition.inputs}
        self.output_specs = {name: self._spec(reference) for name, reference in definition.outputs.items()}
        self.circuits = _circuits(typed)
        digest, outputs = pipeline_digest(typed)
        # Instances with the same key have the same graph. Their params differ only in the statement, which is an input.
        pins = [(name, node.pin) for name, node in definition.nodes.items()]
        circuits = [circuit.digest for circuit in self.circuits.values()]
        # A remark is in no fingerprint, but its warnings are kept with a verifier.
        remarks = [str(typed.attributes.get(name)) for name, node in definition.nodes.items() if node.op.is_remark]
        named = (outputs.items(), self.specs.items(), definition.secrets, pins, circuits, remarks)
        self.graph_key = (digest, *map(tuple, named), definition.proof)
        self.header = file.write_header({name: self.specs[name] for name in definition.secrets}, definition.version)
        self._statement = file.statement(digest, definition.params, self.specs, definition.secrets, definition.version)
        # Equal for two instances whose proofs and outputs are equal on equal data and masks.
        self.meaning = fingerprint(self._statement, sorted(outputs.items()), *circuits)

    def _spec(self, reference: Reference) -> Spec:
        descriptor = self.typed.types[reference]
        return Spec(descriptor.dtype, tuple(map(known, descriptor.extents)))

    @cached_property
    @collector.paused()
    def protocol(self) -> roles.Protocol:
        return expand(self.typed)

    @property
    def security_bits(self) -> int | None:
        """Of the weakest challenge. Raises InputError for sizes at which a version 2 pipeline is not established."""
        of_steps = self.protocol.security_bits
        bits = min(security_of(self.typed), inf if of_steps is None else of_steps)
        return None if bits == inf else min(int(bits), HASH_SECURITY_BITS)

    @property
    def proof_bytes(self) -> int | None:
        messages = self.protocol.messages
        return len(self.header) + sum(message.nbytes for message in messages) if messages else None

    def graph_inputs(
        self, tensors: Mapping[str, Tensor], dequantized: Mapping[str, Node]
    ) -> dict[str, Bytes | DeviceTensor]:
        statement = quantized.statement(self._statement, tensors, self.typed.definition.secrets)
        inputs: dict[str, Bytes | DeviceTensor] = dict(quantized.values(dequantized, tensors))
        inputs |= {name: x if isinstance(x, DeviceTensor) else x.data for name, x in tensors.items()}
        return inputs | {roles.STATEMENT_KEY: np.frombuffer(statement, np.uint8)}

    def outputs(self, results: Mapping[str, Bytes]) -> dict[str, Tensor]:
        types = {name: self.typed.types[reference] for name, reference in self.typed.definition.outputs.items()}
        return {
            name: (SignalTensor if isinstance(types[name], Signals) else Tensor)(*spec, results[name], types[name].form)
            for name, spec in self.output_specs.items()
            if name in results
        }


class WithoutProof(Instance):
    """For the outputs alone. They are those of the run that proves, challenges included."""

    @cached_property
    def protocol(self) -> roles.Protocol:
        return replace(expand(self.typed, outputs_only=True), messages=())

    @property
    def security_bits(self) -> None:
        return None


def by_name(definition: Definition, inputs: Inputs, names: Collection[str] | None = None) -> dict[str, Any]:
    """A container gives only the inputs of `names`, by default all."""
    paths: list[_Container] = []
    given: dict[str, Any] = {}
    for part in inputs if isinstance(inputs, list | tuple) else [{} if inputs is None else inputs]:
        if isinstance(part, str | os.PathLike):
            paths.append(part)
        elif not isinstance(part, Mapping):
            raise InputError(f"inputs must be a mapping from names or a container's path, not {type(part).__name__}")
        elif twice := given.keys() & part.keys():
            raise InputError(f"input {twice.pop()!r} is given twice")
        else:
            given |= part
    return named_inputs(definition, paths, given, names)


def read_inputs(
    definition: Definition,
    binding: Binding,
    given: Mapping[str, Any],
    at_hand: Mapping[str, Tensor],
    memory_limit: MemoryLimit,
    *,
    partial: bool = False,
) -> dict[str, Tensor]:
    """Every input, or with `partial` those that there are. One that is `at_hand` may be given too, if it is equal."""
    for name in given.keys() - definition.inputs.keys():
        raise unknown_name("input", name, definition.inputs)
    for name, tensor in at_hand.items():
        binding.add(name, Spec(tensor.dtype, tensor.shape))
    names = [name for name in definition.inputs if name in given or not (partial or name in at_hand)]
    tensors = binding.read(given, names, memory_limit)
    for name in tensors.keys() & at_hand.keys():
        if not _is_same_input(tensors[name], at_hand[name]):
            raise InputError(f"input '{name}' was fixed by `commit` or `compile`, and this one differs; leave it out")
    return tensors | dict(at_hand)


def content(tensor: Tensor) -> Content:
    """Reads a stretch at a time, since the tensor may be larger than the memory."""
    hashed = hashlib.sha256()
    for stretch in stretches(tensor.data):
        hashed.update(stretch.data)
    return hashed.digest(), tensor.quantization.digest if tensor.quantization else b""


def _is_same_input(a: Tensor, b: Tensor) -> bool:
    return (a.dtype, a.shape) == (b.dtype, b.shape) and content(a) == content(b)


def concrete(symbolic: Typed, binding: Binding) -> Typed:
    binding.complete(symbolic.solved)
    typed = check_concretely(symbolic.definition, binding.dims, binding.descriptors)
    if symbolic.sampled and not typed.faults:  # the flow check has seen only a sample of a repetition's steps
        check_flow(typed)
    if typed.faults:
        given = abridged([f"{name}: {spec}" for name, spec in binding.specs.items()])
        raise InputError(f"the pipeline cannot take {given}", *lines_of(PipelineError(typed.faults)))
    if typed.definition.version >= 2:
        require_conditions(symbolic, typed)
    return typed


def require_conditions(symbolic: Typed, typed: Typed) -> None:
    """What `check` says that the data must have. An extent of 1 would else broadcast, and prove something smaller."""
    inputs = typed.definition.inputs
    if any(len(declared.dtypes) > 1 or declared.extents is None for declared in inputs.values()):
        actual = {name: typed.types[Reference(name)] for name in inputs}
        given = {
            name: inputs[name].descriptor(x.dtype, inputs[name].extents or x.extents) for name, x in actual.items()
        }
        symbolic = check_symbolically(symbolic.definition, {}, given)
    sizes = dict(typed.dims)
    for name, circuit in _circuits(typed).items():
        sizes |= {size_name(name, key): size for key, size in circuit.sizes.items()}
    for a, b in symbolic.equations:
        sides = [substitute(side, sizes) for side in (a, b)]
        if all(isinstance(side, int) for side in sides) and sides[0] != sides[1]:
            raise InputError(f"the data must have {a} = {b}, and has {sides[0]} and {sides[1]}")


def _holders(symbolic: Typed, dim: str) -> set[Reference]:
    return {reference for reference, descriptor in symbolic.types.items() if dim in descriptor.dims}


def as_declared(symbolic: Typed, binding: Binding, declared: Mapping[str, Spec]) -> Typed:
    """What is wrong without the proof is the caller's error, and what is wrong only with it is a rejection."""
    pinned = binding.dims, binding.descriptors
    try:
        solved = symbolic.solved
        if binding.circuits and not all(binding.has_shape_of(name, solved) for name in declared):
            solved = check_symbolically(symbolic.definition, *pinned).solved  # a circuit's sizes may fix more
        is_pinned = all(binding.has_shape_of(name, solved) for name in declared)
        given = set(binding.dims)
        of_any_shape = [n for n in declared if symbolic.definition.inputs[n].extents is None and n not in binding.specs]
        for name, spec in declared.items():
            binding.add(name, spec)
        typed = concrete(symbolic, binding)
        sizes = {dim: size for dim, size in typed.dims.items() if dim not in given and solved.get(dim) != size}
        from_proof = {} if is_pinned else {dim: (size, _holders(symbolic, dim)) for dim, size in sizes.items()}
        for name in of_any_shape:
            for axis, size in enumerate(declared[name].shape):
                from_proof[f"{name}.shape[{axis}]"] = size, {Reference(name)}
            if not declared[name].shape:
                from_proof[f"{name}.size"] = 1, {Reference(name)}
        return replace(typed, is_sized_by_proof=not is_pinned, dims_from_proof=from_proof)
    except InputError as error:
        if faults := check_symbolically(symbolic.definition, *pinned).faults:
            raise InputError("the pipeline cannot take these inputs", *lines_of(PipelineError(faults))) from None
        raise Rejected(*lines_of(error, "the proof is for secret inputs that do not fit: ")) from None
