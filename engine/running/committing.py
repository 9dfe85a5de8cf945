"""Running the commitments that some of a pipeline's inputs allow, and keeping what their openings will need."""

import io
import tempfile
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cached_property, reduce
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from ..base.errors import InputError, PipelineError, lines_of
from ..base.mapped import MappedFile
from ..devices.spill_file import spill_folder
from ..files import outputs
from ..files.changes import require_unchanged
from ..files.writers import Writer, private
from ..graph import transcript
from ..graph.loops import constant
from ..graph.node import Node, View
from ..language.binding import Binding
from ..language.definition import NodeDefinition, Reference
from ..language.order import needed, running_order
from ..language.typecheck import Typed, check_symbolically
from ..proof import roles
from ..types.dtypes import UINT8, Bytes
from ..types.fingerprints import fingerprint
from ..types.symbolic import Symbolic
from ..types.tensor import Tensor
from . import kept_file
from .budget import start_ledger
from .expand import expand
from .instances import Instance
from .kept import (
    PRIVATE_FOLDER,
    STATE_FILE,
    Kept,
    KeptState,
    buffer_key,
    buffer_layout,
    described_input,
    open_stored,
    part_of,
    pipeline_identity,
    recipe,
)
from .kept_file import KeptFile
from .program import Result

_OWNER_ONLY_FOLDER = 0o700
_IDENTITY = "kept identity"


class Commitments(Instance):
    """The part of a pipeline that commits to the given inputs. It makes no proof, and has its state as outputs."""

    def __init__(self, symbolic: Typed, binding: Binding, given: Collection[str]) -> None:
        """The other inputs' dimensions stay symbols, so nothing here can depend on them."""
        whole = check_symbolically(symbolic.definition, binding.dims, binding.descriptors)
        definition = whole.definition
        if whole.faults:
            raise InputError("the pipeline cannot take these inputs", *lines_of(PipelineError(whole.faults)))
        known = _computable(whole, given)
        self._steps = {number: step.name for number, step in enumerate(definition.steps) if step.name in known}
        if not self._steps:
            raise _nothing_to_commit(whole, given)
        published = [name for name in whole.proven if _follows(whole, definition.outputs[name].name, known)]
        super().__init__(part_of(whole, self._steps.values(), published))
        specs, numbers = sorted(self.specs.items()), {name: number for number, name in self._steps.items()}
        # By number, since a node's name is in no fingerprint.
        ranged = sorted((numbers[name], position) for name, position in whole.statements.ranged if name in numbers)
        # The steps' numbers name the buffers, and nodes outside this part decide which ranges it proves.
        self.graph_key = (tuple(self._steps), tuple(ranged), self.graph_key)
        self._committing = part_of(whole, self._steps.values())
        # No nonce is in it, and no run of the whole pipeline has the same.
        self.meaning = fingerprint("commit", recipe(self._committing)["digest"], specs, ranged)

    @property
    def security_bits(self) -> None:
        return None

    @cached_property
    def protocol(self) -> roles.Protocol:
        protocol = expand(self.typed)
        state = {key: View(node, UINT8, (node.nbytes,), (1,)) for key, node in self._state(protocol)}
        if self.typed.definition.proof.zero_knowledge:
            # Between the statement and the seal lie the commitments, which are public and differ with the masks.
            state[_IDENTITY] = reduce(transcript.observe, protocol.messages[1:-1], constant(UINT8, [32], bytes(32)))
        return replace(protocol, outputs={**protocol.outputs, **state}, messages=())

    def _state(self, protocol: roles.Protocol) -> Iterator[tuple[str, Node]]:
        for step, name in self._steps.items():
            for number, node in enumerate(protocol.state.get(name, ())):
                yield buffer_key(step, number), node

    def outputs(self, results: Mapping[str, Bytes]) -> dict[str, Tensor]:
        state = {key: Tensor(UINT8, [node.nbytes], results[key]) for key, node in self._state(self.protocol)}
        if _IDENTITY in results:
            state[_IDENTITY] = Tensor(UINT8, [32], results[_IDENTITY])
        return super().outputs(results) | state

    def keep(self, result: Result, inputs: Mapping[str, Tensor], default: Typed, out: Path | None, suffix: str) -> Kept:
        """`default` is the pipeline under its default params."""
        buffers: dict[str, Bytes] = {}
        header: dict[str, Any] = {
            "pipeline": pipeline_identity(default.definition),
            "recipe": recipe(self._committing),
            "inputs": {name: described_input(name, inputs[name], buffers) for name in sorted(inputs)},
            "committed_inputs": sorted(self._committing.definition.inputs),
            "commitments": [
                {"step": step, "buffers": buffer_layout(self.protocol.state.get(name, ()))}
                for step, name in self._steps.items()
            ],
        }
        if _IDENTITY in result.outputs:
            header["identity"] = result.outputs[_IDENTITY].tobytes().hex()
        if budgets := self.protocol.budgets:
            tightest = min(budgets, key=lambda name: budgets[name].proofs)
            header["budget"] = {"commitment": tightest, "proofs": budgets[tightest].proofs}
        buffers |= {key: result.outputs[key].data for key, _ in self._state(self.protocol)}
        published = {name: result.outputs[name] for name in self.output_specs}

        def write(file: BinaryIO) -> None:
            kept_file.write(file, header, buffers)
            require_unchanged(inputs)  # or the kept inputs might not be those behind the commitments

        paths: list[Path] = []
        if out is None:
            file = _without_a_name(write, on_disk=result.plan.fitting is not None)
        else:
            file, paths = _stored(write, header, out, published, suffix)
        return Kept(published, KeptState(file), paths, result.seconds, result.notes)


def _is_concrete(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return all(map(_is_concrete, value))
    return not isinstance(value, Symbolic)


def _has_known_sizes(typed: Typed, node: NodeDefinition) -> bool:
    if node.name not in typed.attributes:
        return False
    ports = (typed.types[Reference(node.name, port)] for port in range(len(node.op.ports)))
    return _is_concrete([*typed.attributes[node.name].values(), *(descriptor.extents for descriptor in ports)])


def _computable(typed: Typed, given: Collection[str]) -> set[str]:
    """The inputs and the nodes that need no other input, no other input's size, and no step but commitments."""
    known, are_steps_numbered = set(given), True
    for node in running_order(typed.definition):
        if any(f"{node.name}/".startswith(f"{name}/") for name in typed.sampled):
            are_steps_numbered = False  # since only a sample of this repetition is written out
            continue
        is_allowed = node.op.step is None or (node.op.step.commits and are_steps_numbered)
        if is_allowed and all(operand.name in known for operand in node.operands) and _has_known_sizes(typed, node):
            known.add(node.name)
    return known


def _follows(typed: Typed, name: str, known: Collection[str]) -> bool:
    return name in known and any(node.op.step for node in needed(typed.definition, [name]))


def _nothing_to_commit(typed: Typed, given: Collection[str]) -> InputError:
    definition = typed.definition
    reasons = []
    for step in (step for step in definition.steps if step.protocol.commits):
        behind = needed(definition, [step.name])
        read = {operand.name for node in behind for operand in node.operands}
        if earlier := [node.name for node in behind if node.op.step and not node.op.step.commits]:
            reasons.append(f"'{step.name}' needs the step '{earlier[0]}', which is new in each proof")
        elif missing := [f"'{name}'" for name in definition.inputs if name in read and name not in given]:
            reasons.append(f"'{step.name}' needs the input {' and '.join(missing)}")
        else:
            reasons.append(f"'{step.name}' needs a dimension of another input, which -d or dims can give")
    if not reasons:
        return InputError("the pipeline has no `commit` node, so there is nothing to keep")
    return InputError(f"these inputs allow no commitment: {'; '.join(reasons)}")


def _without_a_name(write: Writer, *, on_disk: bool) -> KeptFile:
    """A copy, so that the caller is free to change the inputs afterwards."""
    label = "the kept state"
    if not on_disk:
        write(memory := io.BytesIO())
        return KeptFile(np.frombuffer(memory.getbuffer().toreadonly(), np.uint8), label)
    folder = spill_folder()
    with outputs.explained(Path(folder)), tempfile.TemporaryFile(dir=folder) as file:
        write(file)
        file.flush()
        return KeptFile(MappedFile.of(file.fileno(), label).array(), label)


def _stored(
    write: Writer, header: Mapping[str, Any], out: Path, published: Mapping[str, Tensor], suffix: str
) -> tuple[KeptFile, list[Path]]:
    """The state and the outputs are replaced together, so a folder never has one commitment's digest beside another's
    state.
    """

    def write_state(file: BinaryIO) -> None:
        write(file)
        kept_file.backdate(file)

    writers = outputs.result_writers(published, None, suffix)
    with _private_folder(out / PRIVATE_FOLDER):
        if "budget" in header:
            with outputs.explained(out / PRIVATE_FOLDER):
                start_ledger(out / PRIVATE_FOLDER, header["identity"])
        paths = outputs.write_files(out, writers | {STATE_FILE: private(write_state)})
    file = open_stored(out)
    file.note_as_checked()
    return file, paths


@contextmanager
def _private_folder(folder: Path) -> Iterator[None]:
    with outputs.explained(folder):
        folder.mkdir(_OWNER_ONLY_FOLDER, parents=True, exist_ok=True)
        folder.chmod(_OWNER_ONLY_FOLDER)
    try:
        yield
    except BaseException:
        with suppress(OSError):  # it stays if it holds earlier state
            folder.rmdir()
        raise
