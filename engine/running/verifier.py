"""A pipeline at fixed sizes: its verifier."""

import copy
import os
from collections.abc import Collection, Iterator, Mapping
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from ..base import collector
from ..base.errors import InputError, Rejected, lines_of, unknown_name
from ..base.paths import user_path
from ..devices.catalog import Selection
from ..files import sources
from ..files.changes import unchanged
from ..planning.allowance import Allowance, MemoryLimit
from ..planning.plan import Compiled
from ..proof import roles
from ..proof.verifier_work import VerifierWork
from ..types.circuits import SignalTensor
from ..types.dtypes import UINT8, Bytes
from ..types.tensor import Tensor
from . import quantized
from .caveats import Checked, warning_text
from .instances import Instance
from .plans import PlanEntry
from .turns import SharedExecutor


class Proven(Mapping[str, Tensor]):
    """The outputs of an accepted proof.

    `specs` has the type and shape of each secret input, as the proof declares them. For a folder, the one output is its
    `digest`, and `each` has what every item's proof establishes.
    """

    def __init__(
        self,
        outputs: Mapping[str, Tensor],
        specs: Mapping[str, tuple[str, list[int]]],
        commitments: list[str],
        security_bits: int | None,
        each: Mapping[str, "Proven"] | None = None,
    ) -> None:
        self._outputs = outputs
        self.specs = specs
        self.commitments = commitments
        self.security_bits = security_bits
        self.each = each or {}
        self.warnings: list[str] = []
        # As in `Checked`, at the proof's sizes.
        self.established = False
        self.relation: list[str] = []
        self.notes: list[str] = []
        self.assumed: str | None = None
        self.zero_knowledge = False
        self.disclosed: list[str] = []
        # The dimensions that only the proof gave.
        self.dims: dict[str, int] = {}
        # Those of `commitments` that a statement speaks of.
        self._stated: Collection[str] = ()

    def _with_outputs(self, outputs: Mapping[str, Tensor], each: Mapping[str, "Proven"] | None = None) -> "Proven":
        """All else stays, but for the warnings."""
        other = copy.copy(self)
        other._outputs, other.each, other.warnings = outputs, each or {}, []
        return other

    def __getitem__(self, name: str) -> Tensor:
        return self._outputs[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._outputs)

    def __len__(self) -> int:
        return len(self._outputs)

    def __repr__(self) -> str:
        return f"Proven({self._outputs})"


def proof_bytes(proof: object) -> Bytes:
    """A private copy, since a proof that changed between two reads of it could pass checks that it should not."""
    if isinstance(proof, str | os.PathLike):
        try:
            proof = user_path(proof).read_bytes()
        except OSError as error:
            raise InputError(f"the proof {error.filename}: {error.strerror}") from None
    if not isinstance(proof, bytes | bytearray | memoryview):
        raise InputError(f"a proof is bytes or a path, not {type(proof).__name__}")
    return np.frombuffer(bytes(proof), np.uint8)


def _require_length(proof: Bytes, expected: int | None) -> None:
    if proof.nbytes != expected:
        raise Rejected(
            f"the proof has {proof.nbytes} bytes, and one for this pipeline, params and sizes has {expected}; "
            "it is damaged, or was made with other params"
        )


class Verifier:
    """Serves every instance with the same `graph_key`."""

    @collector.paused()
    def __init__(
        self,
        instance: Instance,
        selection: Selection,
        memory_limit: MemoryLimit,
        proof: Bytes,
        public: Mapping[str, Tensor],
    ) -> None:
        """`proof` is the first to be verified: nothing is compiled for one of the wrong length."""
        self._allowance = Allowance(memory_limit)
        entry = PlanEntry(instance, selection, "verifier")
        if (found := entry.load()) and self._allowance.admits(found[0].plan, public):
            compiled, (self._security_bits, work, sizes) = found
            self._work = VerifierWork(*work)
        else:
            compiled = self._compile(instance, selection, proof, public)
            sizes = [message.nbytes for message in instance.protocol.messages]
            entry.store(compiled, (self._security_bits, tuple(self._work), sizes))
        self._length = len(instance.header) + sum(sizes)
        self.peak_bytes, self.step_count = compiled.plan.peak_bytes, len(compiled.plan.steps)
        self._executor = SharedExecutor(compiled)
        self._plan = compiled.plan
        self._dequantized = quantized.dequantized_inputs(compiled.schedule.order)
        self._checked, self._params = Checked(instance.typed), instance.typed.definition.params
        ends = accumulate(sizes, initial=len(instance.header))
        self._messages = {roles.message_key(index): slice(*span) for index, span in enumerate(pairwise(ends))}

    def _compile(
        self, instance: Instance, selection: Selection, proof: Bytes, public: Mapping[str, Tensor]
    ) -> Compiled:
        from ..planning.compiler import compile_graph  # which a plan from the cache does not need
        from ..planning.fitting import compile_within

        try:
            protocol, typed = instance.protocol, instance.typed
            _require_length(proof, instance.proof_bytes)
            self._security_bits = instance.security_bits
            graph = roles.verifier(protocol, typed.proven, typed.definition.secrets)
            self._work = VerifierWork.of(graph)
            self._require_in_proportion(instance, proof)
            # A proof's word alone is no reason to fill a disk.
            if self._allowance.limit is None and typed.definition.secrets:
                compiled = compile_graph(graph, typed.proven, selection)
            else:
                compiled = compile_within(graph, typed.proven, selection, self._allowance, public)
        except InputError as error:
            raise Rejected(*lines_of(error, "the sizes that the proof declares are impossible: ")) from None
        for pool in self._allowance.exceeded(compiled.plan.devices):
            raise Rejected(*lines_of(pool.refusal(), "the proof declares sizes that are too large to verify here: "))
        return compiled

    def _require_in_proportion(self, instance: Instance, proof: Bytes) -> None:
        if instance.typed.is_sized_by_proof:
            public = instance.specs.keys() - instance.typed.definition.secrets
            self._work.require_in_proportion(proof.nbytes + sum(instance.specs[name].nbytes for name in public))

    def has_room_for(self, public: Mapping[str, Tensor]) -> bool:
        return self._allowance.admits(self._plan, public)

    def verify(self, instance: Instance, proof: Bytes, public: Mapping[str, Tensor]) -> Proven:
        _require_length(proof, self._length)
        self._require_in_proportion(instance, proof)
        self._allowance.admitted(self._plan, public)
        with unchanged(public):
            inputs = instance.graph_inputs(public, self._dequantized)
            inputs |= {key: proof[span] for key, span in self._messages.items()}
            with self._executor.turn() as executor:
                results = executor.run(inputs)
        definition = instance.typed.definition
        specs = {n: (instance.specs[n].dtype.name, list(instance.specs[n].shape)) for n in definition.secrets}
        commitments = [step.name for step in definition.steps if step.protocol.commits]
        proven = Proven(instance.outputs(results), specs, commitments, self._security_bits)
        proven.dims = {dim: size for dim, (size, _) in instance.typed.dims_from_proof.items()}
        proven._stated = frozenset(instance.typed.statements.fields)
        checked = self._checked
        changed = [f"${name}" for name, value in definition.params.items() if value != self._params.get(name)]
        if any(param in line for param in changed for line in checked.relation):  # other params can give one graph
            checked = Checked(instance.typed)
        proven.established, proven.assumed = checked.established, checked.assumed
        proven.relation, proven.notes = list(checked.relation), list(checked.notes)
        proven.zero_knowledge, proven.disclosed = checked.zero_knowledge, list(checked.disclosed)
        proven.warnings += map(warning_text, checked.warnings)
        return proven


def load_expectations(
    expect: Mapping[str, Any], outputs: Mapping[str, object], proven: list[str]
) -> dict[str, sources.Loaded]:
    for name in expect:
        if name not in outputs:
            raise unknown_name("output", name, proven)
        if name not in proven:
            raise InputError(f"the output '{name}' needs a secret, so the proof says nothing about it")
    return {name: sources.load(f"expected '{name}'", source) for name, source in expect.items()}


def require_expected(proven: Proven, expected: Mapping[str, sources.Loaded]) -> None:
    for name, loaded in expected.items():
        found = proven[name]
        # Bare bytes of another length are another value, and not a misuse.
        if loaded.is_bare and loaded.data.nbytes != found.nbytes:
            raise Rejected(f"'{name}' has {found.nbytes} bytes, and the expected value has {loaded.data.nbytes}")
        if isinstance(loaded.data, str) and loaded.data.startswith("0x") and found.dtype is UINT8 and found.shape:
            raise InputError(f"{loaded.label}: 0x starts one number; for the bytes of a {found.descriptor}, write hex:")
        # An application that remembers the signals of public.json must not meet one again as a negative number.
        if isinstance(found, SignalTensor) and isinstance(loaded.data, list) and "-" in str(loaded.data):
            raise InputError(
                f"{loaded.label}: a signal is a number from 0 to below the field's order, and never negative"
            )
        wanted = loaded.tensor(sources.Wanted([found.dtype], found.shape))
        if wanted != found:
            raise Rejected(f"the proof's '{name}' is not the expected value{_difference(wanted, found)}")


def _difference(wanted: Tensor, found: Tensor) -> str:
    """Which item of a batch differs. A number, or a digest, is one item."""
    if (wanted.dtype, wanted.shape) != (found.dtype, found.shape):
        return f": expected {wanted.descriptor}, found {found.descriptor}"
    if len(found.shape) <= (1 if found.dtype is UINT8 else 0):
        return ""
    a, b = (tensor.numpy().reshape(found.shape[0], -1).view(np.uint8) for tensor in (wanted, found))
    return f": they first differ at index [{(a != b).any(axis=1).argmax()}]"
