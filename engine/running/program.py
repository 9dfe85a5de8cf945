"""A pipeline at fixed sizes: its prover, compiled once and run many times."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

import numpy as np

from ..base import collector, forks
from ..base.errors import Error, InputError
from ..devices.catalog import Selection
from ..files.changes import unchanged
from ..language.binding import Binding
from ..planning.allowance import Allowance, MemoryLimit
from ..planning.plan import Plan, shown_nodes
from ..proof import roles
from ..proof.file import Param
from ..types.tensor import ConvertedTensor, Tensor
from . import quantized
from .caveats import Checked, warning_text
from .executor import Executor, Progress, Timing
from .instances import Inputs, Instance, by_name, read_inputs
from .kept import KeptState, KeptUse, Reuse, require_same_recipe, reusing
from .plans import PlanEntry
from .seeds import UNUSED_SEED, Seed, checked_seed, mask_key
from .turns import SharedExecutor

# Gives the same pipeline at the same sizes, with these params on top of a program's own.
WithParams = Callable[[Mapping[str, Param]], Instance]


@dataclass(frozen=True)
class Result:
    """`proof` is None for a plain computation. `proven` names the outputs that the verifier gives too."""

    outputs: dict[str, Tensor]
    proof: bytes | None = field(repr=False)
    proven: tuple[str, ...]
    plan: Plan = field(repr=False)
    seconds: float
    # With `trace`, one for each step of the plan.
    timings: Sequence[Timing] = field(default=(), repr=False)
    # What the user should know about this run, such as that a commitment leaves out an input's scales.
    notes: tuple[str, ...] = ()
    # With a kept hiding commitment that has a budget, how many more proofs may open it.
    openings_left: int | None = None
    # Whether the proof hides the secret inputs.
    zero_knowledge: bool = False


class Program:
    """From `Pipeline.compile`. It keeps its memory between runs, and takes runs from several threads in turn."""

    @collector.paused()
    def __init__(
        self,
        instance: Instance,
        selection: Selection,
        memory_limit: MemoryLimit,
        tensors: Mapping[str, Tensor],
        *,
        trace: bool = False,
        fixed: Mapping[str, Tensor] | None = None,
        kept: KeptState | None = None,
        with_params: WithParams | None = None,
    ) -> None:
        """`tensors` are the inputs that are at hand already, which the plan must leave room for.

        Those in `fixed` serve every run, and so does `kept`.
        """
        self._instance, self._selection, self._memory_limit = instance, selection, memory_limit
        self._trace, self._kept, self._with_params = trace, kept, with_params
        self._allowance = Allowance(memory_limit)
        if kept:
            require_same_recipe(kept, instance)
        entry = PlanEntry(instance, selection, "prover", kept and kept.file.header["commitments"])
        if found := entry.load():
            self._compiled, (self._message_count, use) = found
            self._take_fixed(fixed, use and KeptUse(*use))
        if not found or not self._allowance.admits(self._compiled.plan, {**self._fixed, **tensors}):
            use = self._compile(fixed, tensors)
            entry.store(self._compiled, (self._message_count, use and tuple(use)))
        self._plan = self._compiled.plan
        self.plan = self._plan_for({}) if self._fixed else self._plan
        self._dequantized = quantized.dequantized_inputs(self._compiled.schedule.order)
        self._shared = SharedExecutor(self._compiled, timed=trace)
        self.warnings = tuple(map(warning_text, Checked(instance.typed).warnings))
        self._last_variant: Program | None = None

    def _take_fixed(self, fixed: Mapping[str, Tensor] | None, use: KeptUse | None) -> None:
        self._reuse = Reuse(self._kept, use) if self._kept and use else None
        self._fixed = {**(fixed or {}), **(self._reuse.buffers if self._reuse else {})}

    def _compile(self, fixed: Mapping[str, Tensor] | None, tensors: Mapping[str, Tensor]) -> KeptUse | None:
        from ..planning.fitting import compile_within  # which a plan from the cache does not need

        instance, security_bits = self._instance, self._instance.security_bits
        graph, use = reusing(self._kept, instance) if self._kept else (roles.prover(instance.protocol), None)
        self._take_fixed(fixed, use)
        at_hand = {**self._fixed, **tensors}
        compiled = compile_within(graph, instance.protocol.outputs, self._selection, self._allowance, at_hand)
        plan = replace(compiled.plan, proof_bytes=instance.proof_bytes, security_bits=security_bits)
        self._compiled, self._message_count = compiled._replace(plan=plan), len(instance.protocol.messages)
        return use

    @property
    def _executor(self) -> Executor:
        return self._shared.executor

    def _has_room_for(self, tensors: Mapping[str, Tensor]) -> bool:
        return self._allowance.admits(self._plan, {**self._fixed, **tensors})

    def _plan_for(self, tensors: Mapping[str, Tensor]) -> Plan:
        return self._allowance.admitted(self._plan, {**self._fixed, **tensors})

    def run(
        self,
        inputs: Inputs = None,
        *,
        params: Mapping[str, Param] | None = None,
        progress: Progress | None = None,
        seed: Seed = None,
    ) -> Result:
        """`params` hold for this run alone, and may change no shape. One that no node reads, such as a nonce, costs no
        planning. `progress(share_done, path)` is called before each stretch of work. With zero knowledge, each run
        draws new masks from the operating system, or derives them from `seed` and its inputs.
        """
        with forks.postponed():
            instance = self._with_params(params) if params and self._with_params else self._instance
            definition = instance.typed.definition
            definition.check_required()
            program = self._serving(instance)
            fixed = {name: tensor for name, tensor in self._fixed.items() if name in definition.inputs}
            binding = Binding(definition, {}, instance.specs)
            for name, circuit in instance.circuits.items():
                binding.add_circuit(name, circuit)
            tensors = read_inputs(definition, binding, by_name(definition, inputs), fixed, self._memory_limit)
            return program._run(tensors, progress, instance, seed=checked_seed(seed))

    def _serving(self, instance: Instance) -> "Program":
        """This program, or one for params that change what its nodes compute."""
        for program in (self, self._last_variant):
            if program and program._instance.graph_key == instance.graph_key:
                return program
        if _sizes(instance) != _sizes(self._instance):
            own, other = self._instance.typed.definition.params, instance.typed.definition.params
            names = " or ".join(f"'{name}'" for name in own if own[name] != other[name])
            raise InputError(f"the param {names} changes a shape or the proof's length, so give it to `compile`")
        fixed = {name: tensor for name, tensor in self._fixed.items() if name in instance.specs}
        variant = Program(
            instance, self._selection, self._memory_limit, {}, trace=self._trace, fixed=fixed, kept=self._kept
        )
        self._last_variant = variant
        return variant

    def _run(
        self,
        tensors: Mapping[str, Tensor],
        progress: Progress | None = None,
        instance: Instance | None = None,
        *,
        seed: bytes | None = None,
    ) -> Result:
        """For inputs that a Binding has read. `instance` has the graph of the program's own, and other params."""
        instance, plan = instance or self._instance, self._plan_for(tensors)
        tensors = {**self._fixed, **tensors}
        hides = instance.typed.definition.proof.zero_knowledge
        budget = self._kept.budget if self._kept and self._message_count else None
        if budget:
            budget.require_some()
        with self._shared.turn() as executor, unchanged(tensors), _naming_signals(instance):
            start = time.perf_counter()
            with forks.postponed():
                stored_otherwise = (tensor for tensor in tensors.values() if isinstance(tensor, ConvertedTensor))
                conversions = [_converted(tensor, start) for tensor in stored_otherwise]
                inputs = instance.graph_inputs(tensors, self._dequantized)
                if hides:
                    key = mask_key(seed, instance, tensors, self._kept.identity if self._kept else "")
                    inputs[roles.MASK_KEY] = np.frombuffer(key, np.uint8)
            delay = time.perf_counter() - start
            if self._reuse:
                results = self._reuse.checked(lambda: executor.run(inputs, progress), streamed=bool(plan.fitting))
            else:
                results = executor.run(inputs, progress)
            timings = conversions + self._timings(executor, delay) if self._trace else []
        messages = [results[roles.message_key(index)].data for index in range(self._message_count)]
        proof = b"".join([instance.header, *messages]) if messages else None
        openings_left = budget.spend() if budget else None
        seconds = time.perf_counter() - start
        notes = (
            *([UNUSED_SEED] if seed and not hides else []),
            *(f"warning: {warning}" for warning in self.warnings),
            *quantized.commitment_notes(instance.typed.definition, tensors),
            *_layout_notes(tensors),
        )
        proven = tuple(instance.typed.proven) if proof else ()
        outputs, is_hiding = instance.outputs(results), hides and proof is not None
        return Result(outputs, proof, proven, plan, seconds, timings, notes, openings_left, is_hiding)

    def _timings(self, executor: Executor, delay: float) -> list[Timing]:
        timings = [executor.timings.get(node, Timing(0.0, 0.0)) for node in shown_nodes(self._compiled.schedule)]
        return [Timing(timing.start + delay, timing.seconds) for timing in timings]


@contextmanager
def _naming_signals(instance: Instance) -> Iterator[None]:
    """A plan holds no circuit's names, so they join its error here."""
    try:
        yield
    except Error as error:
        if error._constraint:
            digest, number = error._constraint
            circuit = next(circuit for circuit in instance.circuits.values() if circuit.digest == digest)
            error.args = (*error.args, circuit.describe_constraint(number))
        raise


def _sizes(instance: Instance) -> object:
    return {name: descriptor.extents for name, descriptor in instance.typed.types.items()}, instance.proof_bytes


def _layout_notes(tensors: Mapping[str, Tensor]) -> Iterator[str]:
    for name, tensor in tensors.items():
        if isinstance(tensor, ConvertedTensor) and tensor.stored_layout == "block_paged":
            yield (
                f"'{name}' is block-paged, and the file does not say where its sequences end. Every page but the very "
                "last was taken to be full; if that is not so, store the tensor dense."
            )


def _converted(tensor: ConvertedTensor, origin: float) -> Timing:
    start = time.perf_counter()
    _ = tensor.data
    return Timing(start - origin, time.perf_counter() - start)
