"""The files of circom and snarkjs: a circuit in `.r1cs`, a witness in `.wtns`, and signals' names in `.sym`."""

import hashlib
import struct
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..base.errors import InputError, one_line
from ..base.limits import MAX_SECTIONS, MAX_SYMBOL_LINE
from ..base.mapped import in_memory, stretches
from ..graph.canonical import first_unreduced
from ..types.circuits import Circuit
from ..types.dtypes import DTYPES, Bytes, DType
from ..types.fingerprints import fingerprint
from ..types.sparse import SparseMatrix
from ..types.tensor import Tensor

FIELDS = tuple(DTYPES[name] for name in ("bn254_fr", "bls12_381_fr", "goldilocks"))
_HEADER, _BODY, _LABELS, _CUSTOM_GATES = 1, 2, 3, {4, 5}
_KINDS = {b"r1cs": ("a circuit (.r1cs)", 1), b"wtns": ("a witness (.wtns)", 2)}
_WIDEST_PRIME = 128
_SOURCE_HEAD_BYTES = 4096
_MOST_SIGNALS_SHOWN = 40
_LABEL_BYTES, _EMPTY_CONSTRAINT_BYTES = 8, 12


class Native:
    """Native code is out of the engine's reach, so the package sets this."""

    # From the section of constraints, their count and a coefficient's bytes: the starts and the terms of each matrix,
    # and then the coefficients.
    split_constraints: Callable[[Bytes, int, int], list[bytes]]


class Header(NamedTuple):
    """Wire 0 is the constant 1. The outputs follow it, and then the public inputs."""

    field: DType
    wires: int
    outputs: int
    public_inputs: int
    private_inputs: int
    labels: int
    constraints: int


@dataclass(frozen=True, eq=False, repr=False)
class R1cs(Circuit):
    """For the three `matrices` A, B and C, a witness z has `(A z)[i] (B z)[i] = (C z)[i]` at each constraint i."""

    header: Header
    matrices: tuple[SparseMatrix, ...]
    # Where the signals' names would be.
    symbols: Path | None

    @property
    def sizes(self) -> Mapping[str, int]:
        header = self.header
        public = header.outputs + header.public_inputs
        return {"wires": header.wires, "constraints": header.constraints, "public": public}

    @property
    def witness(self) -> tuple[DType, tuple[int, ...]]:
        return self.header.field, (self.header.wires,)

    @property
    def held_bytes(self) -> int:
        """Each matrix and its transpose, and the pieces of one transpose whose rows are long."""
        header, terms = self.header, sum(len(matrix.terms) for matrix in self.matrices)
        return 2 * terms + 12 * header.constraints + 28 * header.wires + len(self.matrices[0].coefficients)

    def describe_constraint(self, number: int) -> str:
        wires = sorted({wire for matrix in self.matrices for wire in matrix.columns_in(number)} - {0})
        shown, names = wires[:_MOST_SIGNALS_SHOWN], {}
        if self.symbols and self.symbols.is_file():
            with suppress(OSError):  # the numbers still serve
                names = _signal_names(self.symbols, shown)
        listed = ", ".join(names.get(wire, f"wire {wire}") for wire in shown) or "none but the constant"
        more = f", and {len(wires) - len(shown)} more" if wires != shown else ""
        hint = (
            f" For their names, keep circom's {self.symbols.name} beside the circuit."
            if self.symbols and not names
            else ""
        )
        return f"Its signals: {listed}{more}.{hint}"


def _signal_names(path: Path, wires: Collection[int]) -> dict[int, str]:
    """A line is a label, its wire or -1, its component and its name. A wire keeps its first name."""
    wanted, names = {str(wire): wire for wire in wires}, dict[int, str]()
    with path.open(encoding="utf-8-sig", errors="replace") as lines:
        while 0 < len(line := lines.readline(MAX_SYMBOL_LINE)) < MAX_SYMBOL_LINE:
            match line.split(",", 3):
                case [_, wire, _, name] if wire in wanted:
                    names.setdefault(wanted[wire], one_line(name.strip()))
                    if len(names) == len(wanted):
                        break
    return names


def _unpack(layout: str, data: Bytes, offset: int, what: str) -> tuple[int, ...]:
    part = data[offset : offset + struct.calcsize(layout)]
    if part.nbytes < struct.calcsize(layout):
        raise InputError(f"{what} is cut short")
    return struct.unpack(layout, in_memory(part).tobytes())


def _sections(data: Bytes, magic: bytes) -> dict[int, Bytes]:
    """By their types. They may stand in any order."""
    (kind, newest), found = _KINDS[magic], in_memory(data[:4]).tobytes()
    if found != magic:
        reason = f"it is {_KINDS[found][0]}" if found in _KINDS else f"it does not start with `{magic.decode()}`"
        if b"pragma circom" in in_memory(data[:_SOURCE_HEAD_BYTES]).tobytes():
            reason = "it is circom's source; `circom FILE --r1cs --wasm --sym` compiles it"
        raise InputError(f"the file is not {kind}: {reason}")
    version, count = _unpack("<II", data, 4, "the file")
    if not 1 <= version <= newest:
        raise InputError(f"the file has version {version} of its format, and this release reads up to {newest}")
    if count > MAX_SECTIONS:
        raise InputError(f"the file counts {count} sections, and may have {MAX_SECTIONS}")
    sections, offset = {}, 12
    for _ in range(count):
        number, size = _unpack("<IQ", data, offset, f"the file counts {count} sections, but it")
        offset += 12
        if size > data.nbytes - offset:
            raise InputError(f"section {number} counts {size} bytes, and the file has {data.nbytes - offset} left")
        if number in sections:
            raise InputError(f"the file has section {number} twice")
        sections[number], offset = data[offset : offset + size], offset + size
    if offset != data.nbytes:
        raise InputError(f"the file has {data.nbytes - offset} bytes after its last section")
    if missing := {_HEADER, _BODY} - sections.keys():
        raise InputError(f"the file has no section {min(missing)}")
    return sections


def _field_and_counts(header: Bytes, layout: str) -> tuple[DType, tuple[int, ...]]:
    (width,) = _unpack("<I", header, 0, "the header")
    if width > _WIDEST_PRIME:
        raise InputError(f"the header counts {width} bytes for the prime, which is unknown")
    prime = int.from_bytes(bytes(_unpack(f"<{width}B", header, 4, "the header")), "little")
    field = next((field for field in FIELDS if field.modulus == prime), None)
    if field is None:
        raise InputError(f"the prime {prime} is unknown; compile with `--prime` bn128, bls12381 or goldilocks")
    if width != field.buffer_size(1):
        raise InputError(f"an element of {field} takes {field.buffer_size(1)} bytes, and the header counts {width}")
    return field, _unpack(layout, header, 4 + width, "the header")


def read_witness(data: Bytes) -> Tensor:
    sections = _sections(data, b"wtns")
    field, (count,) = _field_and_counts(sections[_HEADER], "<I")
    if sections[_BODY].nbytes != field.buffer_size(count):
        held = sections[_BODY].nbytes // field.buffer_size(1)
        raise InputError(f"the header counts {count} values, and the file holds {held}")
    return Tensor(field, [count], sections[_BODY])


def _header_and_constraints(data: Bytes) -> tuple[Header, Bytes]:
    """Every count has been held against the file's size."""
    sections = _sections(data, b"r1cs")
    if _CUSTOM_GATES & sections.keys():
        raise InputError("the circuit has custom gates, which are no R1CS; compile without `pragma custom_templates`")
    field, counts = _field_and_counts(sections[_HEADER], "<IIIIQI")
    header = Header(field, *counts)
    if header.constraints > (room := sections[_BODY].nbytes // _EMPTY_CONSTRAINT_BYTES):
        raise InputError(f"the header counts {header.constraints} constraints, and the file holds at most {room}")
    if header.wires > (room := sections[_LABELS].nbytes // _LABEL_BYTES if _LABELS in sections else data.nbytes):
        raise InputError(f"the header counts {header.wires} wires, and the file holds at most {room}")
    if header.wires <= (public := header.outputs + header.public_inputs):
        raise InputError(
            f"the header counts {header.wires} wires, too few for the constant and {public} public signals"
        )
    return header, sections[_BODY]


def read_circuit(data: Bytes, path: Path | None) -> R1cs:
    header, constraints = _header_and_constraints(data)
    field = header.field
    try:
        *parts, coefficients = Native.split_constraints(constraints, header.constraints, field.buffer_size(1))
    except ValueError as error:
        raise InputError(str(error)) from None
    pairs = zip(parts[::2], parts[1::2], strict=True)
    matrices = tuple(SparseMatrix(field, header.wires, starts, terms, coefficients) for starts, terms in pairs)
    _require_in_range(matrices)

    hashed = hashlib.sha256()
    for stretch in stretches(constraints):
        hashed.update(stretch.data)
    counts = header.wires, header.outputs, header.public_inputs, header.constraints
    digest = fingerprint("r1cs", field, *counts, hashed.digest())
    return R1cs(digest, header, matrices, path and path.with_suffix(".sym"))


def is_circuit(data: Bytes) -> bool:
    return in_memory(data[:4]).tobytes() == b"r1cs"


def _require_in_range(matrices: Collection[SparseMatrix]) -> None:
    first = next(iter(matrices))
    unreduced = first_unreduced(np.frombuffer(first.coefficients, np.uint8), first.field)
    for matrix in matrices:
        wires, places = matrix.term_array.T
        if wires.max(initial=0) >= matrix.columns:
            term = int(np.argmax(wires >= matrix.columns))
            problem = f"the wire {wires[term]} is out of range, since the circuit has {matrix.columns} wires"
            raise InputError(f"constraint {matrix.row_of(term)}: {problem}")
        if unreduced is not None and unreduced in places:
            row = matrix.row_of(int(np.argmax(places == unreduced)))
            raise InputError(f"constraint {row}: a coefficient is at or above the prime of {matrix.field}")
