"""Kept state: what `commit` leaves, and how a later prover takes it in place of committing again."""

import json
import os
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..base.errors import Error, InputError
from ..base.paths import user_path
from ..graph import layout
from ..graph.graph import Graph
from ..graph.node import Node, View
from ..graph.primitives import Gather, Input
from ..language.definition import Definition
from ..language.document import Located
from ..language.order import needed, running_order
from ..language.structure import Repeated
from ..language.typecheck import Typed
from ..proof import roles
from ..types.dtypes import DTYPES, UINT8, Bytes
from ..types.fingerprints import fingerprint
from ..types.hurray.schemes import Scheme
from ..types.tensor import DecodedTensor, Tensor
from .budget import Budget, LostCount
from .digests import pipeline_digest
from .instances import Instance
from .kept_file import KeptFile, StoredKeptFile

PRIVATE_FOLDER = "private"
STATE_FILE = f"{PRIVATE_FOLDER}/state.bin"


class Kept:
    """From `Pipeline.commit`. `outputs` are to be published. The rest is the prover's, and holds its secret inputs."""

    def __init__(
        self, outputs: dict[str, Tensor], state: "KeptState", files: list[Path], seconds: float, notes: tuple[str, ...]
    ) -> None:
        self.outputs = outputs
        self.files = files
        self.seconds = seconds
        self.notes = notes
        self._state = state

    @property
    def openings_left(self) -> int | None:
        """How many more proofs its hiding commitments allow; None where there is no limit."""
        return self._state.budget.left() if self._state.budget else None

    def __repr__(self) -> str:
        return f"Kept({self.outputs})"


Committed = Kept | str | os.PathLike[str] | None


def pipeline_identity(definition: Definition) -> str:
    """Of a pipeline under its default params. It leaves out sizes, comments and the names of nodes."""

    def plain(item: Located) -> Any:
        if isinstance(item.value, dict):
            return {key: plain(inner) for key, inner in item.value.items()}
        return [plain(inner) for inner in item.value] if isinstance(item.value, list) else item.value

    prints = {name: fingerprint(name, str(declared), declared.secret) for name, declared in definition.inputs.items()}
    for node in running_order(definition):
        attributes = json.dumps({key: plain(item) for key, item in node.attributes.items()}, sort_keys=True)
        body = pipeline_identity(node.op.used) if isinstance(node.op, Repeated) else ""
        operands = [(prints[name], port) for name, port in node.operands]
        prints[node.name] = fingerprint(node.op.name, body, attributes, operands)
    outputs = sorted((output, prints[name], port) for output, (name, port) in definition.outputs.items())
    return fingerprint("kept", definition.version, [prints[step.name] for step in definition.steps], outputs).hex()


def part_of(typed: Typed, roots: Collection[str], outputs: Collection[str] = ()) -> Typed:
    """The pipeline that has only these nodes and outputs, and what they need."""
    whole = typed.definition
    references = {name: whole.outputs[name] for name in outputs}
    nodes = {node.name for node in needed(whole, [*roots, *(reference.name for reference in references.values())])}
    read = {operand.name for name in nodes for operand in whole.nodes[name].operands}
    definition = replace(
        whole,
        inputs={name: declared for name, declared in whole.inputs.items() if name in read},
        nodes={name: node for name, node in whole.nodes.items() if name in nodes},
        outputs=references,
    )
    return replace(typed, definition=definition)


def recipe(part: Typed) -> dict[str, Any]:
    """How a part's commitments are computed from its inputs. `attributes` serve only to explain another `digest`."""
    digest, prints = pipeline_digest(part)
    attributes = {
        f"`{key}` of '{node}'": value
        for node in part.definition.nodes
        for key, value in part.attributes[node].items()
        if isinstance(value, int | str)
    }
    attributes["`zero_knowledge` of `proof`"] = part.definition.proof.zero_knowledge
    attributes["`profile` of `proof`"] = part.definition.proof.profile
    return {"digest": fingerprint(digest, list(prints.values())).hex(), "attributes": attributes}


def buffer_key(step: int, number: int) -> str:
    """No input has such a name. The planner streams it as it does an input."""
    return f"kept {step}.{number}"


def buffer_layout(nodes: Collection[Node]) -> list[Any]:
    return [[node.dtype.name, list(node.shape)] for node in nodes]


def described_input(name: str, tensor: Tensor, buffers: dict[str, Bytes]) -> dict[str, Any]:
    """The header's entry for an input, whose bytes are added to `buffers`."""
    buffers[name] = tensor.data
    entry: dict[str, Any] = {"dtype": tensor.dtype.name, "shape": list(tensor.shape), "form": tensor.form}
    if quantization := tensor.quantization:
        scheme, zeros = quantization.scheme, quantization.zero_points
        entry["quantization"] = {
            "scheme": scheme.name,
            "axis": scheme.axis,
            "block": scheme.block,
            "scales": described_input(f"{name}.scales", quantization.scales, buffers),
            "zero_points": zeros and described_input(f"{name}.zero_points", zeros, buffers),
        }
    return entry


class KeptState:
    """A kept file, with its inputs as tensors."""

    def __init__(self, file: KeptFile) -> None:
        self.file = file
        self.inputs = {name: self._input(name, entry) for name, entry in file.header["inputs"].items()}
        # Of hiding state, which is new with each `commit`.
        self.identity: str = file.header.get("identity", "")
        self.budget = Budget(file.header, file.label, file.folder) if "budget" in file.header else None

    def inputs_beside(self, given: Mapping[str, Any]) -> dict[str, Tensor]:
        """A given input takes the place of a kept one, unless a commitment was made from that."""
        replaced = given.keys() - self.file.header["committed_inputs"]
        return {name: tensor for name, tensor in self.inputs.items() if name not in replaced}

    @classmethod
    def of(cls, committed: Committed, identity: str) -> "KeptState":
        if isinstance(committed, Kept):
            state = committed._state
        elif isinstance(committed, str | os.PathLike):
            state = cls(open_stored(user_path(committed)))
        else:
            raise InputError(f"committed is what `commit` gave, or its folder, not {type(committed).__name__}")
        if state.file.header["pipeline"] != identity:
            raise InputError(f"{state.file.label} is from another pipeline; commit again with this one")
        state.file.check_if_touched()
        return state

    def tensor(self, name: str, dtype_name: str, shape: list[int]) -> Tensor:
        kind = DecodedTensor if self.file.is_in_memory else Tensor
        return kind(DTYPES[dtype_name], shape, self.file.buffers[name])

    def _input(self, name: str, entry: Mapping[str, Any]) -> Tensor:
        tensor = self.tensor(name, entry["dtype"], entry["shape"])
        tensor.form = entry["form"]
        if stored := entry.get("quantization"):
            from ..files.hurray.quantization import Quantization  # which loads all of that format

            scales = self._input(f"{name}.scales", stored["scales"])
            zeros = stored["zero_points"] and self._input(f"{name}.zero_points", stored["zero_points"])
            scheme = Scheme(stored["scheme"], stored["axis"], stored["block"], scales.dtype)
            tensor.quantization = Quantization(scheme, scales, zeros)
        return tensor


def open_stored(folder: Path) -> StoredKeptFile:
    label = f"the kept state in {folder}"
    try:
        return StoredKeptFile(folder / STATE_FILE, label)
    except (FileNotFoundError, NotADirectoryError):
        raise InputError(f"{folder} has no {STATE_FILE}; give the folder that `commit -o` wrote") from None
    except OSError as error:
        raise InputError(f"{label}: {error.strerror}") from None


def require_replaceable(folder: Path) -> None:
    """Without a hiding commitment's masks, nothing more can be proven about the digest that was published."""
    try:
        state = KeptState(open_stored(folder))
    except InputError:  # there is none, or it makes no proof anyway
        return
    try:
        is_in_use = state.budget.left() > 0 if state.budget else bool(state.identity)
    except LostCount:
        return
    if is_in_use:
        raise InputError(
            f"{folder} holds a hiding commitment, which cannot be made again. Choose another folder, or give --replace "
            "(in Python, replace=True) to give up all further proofs about its digest"
        )


class KeptRows(NamedTuple):
    """A kept buffer of which a run reads only some rows. The result `positions` says which, in numbers of that size."""

    buffer: str
    offset: int
    rows: int
    width: int
    positions: str
    position_bytes: int


class KeptUse(NamedTuple):
    """How a prover's graph reads kept state: each buffer's size, those that it reads whole, and the others."""

    sizes: Mapping[str, int]
    whole: Sequence[str]
    by_rows: Sequence[Sequence[Any]]


def reusing(state: KeptState, instance: Instance) -> tuple[Graph, KeptUse]:
    """The prover's graph, with kept buffers as inputs."""
    keys: dict[Node, str] = {}
    for entry in state.file.header["commitments"]:
        nodes = instance.protocol.state.get(instance.typed.definition.steps[entry["step"]].name, ())
        if buffer_layout(nodes) != entry["buffers"]:
            raise InputError(f"{state.file.label} is laid out as another release of proofloom does it; commit again")
        keys |= {node: buffer_key(entry["step"], number) for number, node in enumerate(nodes)}
    sizes = {key: node.nbytes for node, key in keys.items()}
    graph = roles.prover(_with_inputs(instance.protocol, keys))
    # A codeword or a tree is large, and a proof shows a few of its rows. Only those are checked, once it is made.
    results, by_rows = dict(graph.results), []
    for number, (gather, name) in enumerate(_gathers_alone(graph, sizes)):
        (table, positions), key = gather.inputs, f"#rows{number}"
        results[key] = layout.to_bytes(positions)
        rows, width = table.shape
        by_rows.append(KeptRows(name, table.byte_offset, rows, width, key, positions.dtype.buffer_size(1)))
    read = {node.primitive.key for node in graph.nodes if isinstance(node.primitive, Input)}
    whole = sorted(read.intersection(sizes) - {rows.buffer for rows in by_rows})
    return replace(graph, results=results), KeptUse(sizes, whole, [*map(tuple, by_rows)])


def require_same_recipe(state: KeptState, instance: Instance) -> None:
    """Raises unless this instance would compute just what was kept."""
    header, steps = state.file.header, instance.typed.definition.steps
    names = [steps[entry["step"]].name for entry in header["commitments"] if entry["step"] < len(steps)]
    kept, wanted = header["recipe"], recipe(part_of(instance.typed, names))
    if kept["digest"] != wanted["digest"]:
        other = [
            f"{key} was {value!r}, and is now {wanted['attributes'][key]!r}"
            for key, value in kept["attributes"].items()
            if wanted["attributes"].get(key, value) != value
        ]
        detail = f" ({'; '.join(other)})" if other else ""
        raise InputError(
            f"{state.file.label} was made with other params{detail}; give those of `commit`, or commit again"
        )


class Reuse:
    """The kept buffers of a prover, and the checks that every kept byte which a run uses is intact."""

    def __init__(self, state: KeptState, use: KeptUse) -> None:
        self._file = state.file
        self.buffers = {key: state.tensor(key, UINT8.name, [nbytes]) for key, nbytes in use.sizes.items()}
        self._by_rows = [KeptRows(*fields) for fields in use.by_rows]
        self._read_whole = [name for name in self._file.buffers if name in use.whole or name not in use.sizes]

    def checked(self, run: Callable[[], dict[str, Bytes]], *, streamed: bool) -> dict[str, Bytes]:
        """The run's results, or InputError if it read a damaged byte. A `streamed` run has no room to map the file."""
        file = self._file
        file.check_if_touched()
        for name in self._read_whole:
            file.check_buffer(name, streamed=streamed)
        try:
            results = run()
        except Error:
            file.check_if_touched()
            file.check_all()  # or damage would pass for a false statement
            raise
        for name, offset, count, width, key, position_bytes in self._by_rows:
            rows = np.frombuffer(results.pop(key), f"<u{position_bytes}").tolist()
            starts = [offset + row * width for row in rows if row < count]
            file.check_ranges(name, starts, width, streamed=streamed)
        file.check_if_touched()
        return results


def _with_inputs(protocol: roles.Protocol, keys: Mapping[Node, str]) -> roles.Protocol:
    """For the prover, who makes no use of `checks`."""
    messages = {roles.message_key(index): view for index, view in enumerate(protocol.messages)}
    graph = Graph({**protocol.outputs, **messages}, tuple(protocol.requirements)).rewrite(
        lambda node, _: Node(Input(keys[node]), (), node.dtype, node.shape, node.origin) if node in keys else None
    )
    return replace(
        protocol,
        outputs={name: graph.results[name] for name in protocol.outputs},
        messages=[graph.results[key] for key in messages],
        requirements=graph.requirements,
    )


def _gathers_alone(graph: Graph, keys: Collection[str]) -> Iterator[tuple[Node, str]]:
    """Each gather from a kept buffer that nothing reads in any other way, with that buffer's key."""
    gathers: defaultdict[Node, list[Node]] = defaultdict(list)
    read_otherwise = {view.source for view in graph.roots}
    for node in graph.nodes:
        operands: Collection[View] = node.inputs
        if isinstance(node.primitive, Gather):
            gathers[node.inputs[0].source].append(node)
            operands = node.inputs[1:]
        read_otherwise |= {view.source for view in operands}
    for table, readers in gathers.items():
        if isinstance(table.primitive, Input) and table.primitive.key in keys and table not in read_otherwise:
            yield from ((reader, table.primitive.key) for reader in readers)
