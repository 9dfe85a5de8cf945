"""Word ops in a statement. Those over one batch become one circuit, and so do the views between them.

A value's leading axes are its batch, and its other axes and its bits are wires of the circuit. A value leaves the
circuit, as a committed output, only where something else reads it.
"""

from collections.abc import Callable, Mapping
from math import prod
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...engine.graph import layout
from ...engine.graph.node import View
from ...engine.graph.primitives import Constant, Shape
from ...engine.language.definition import NodeDefinition, Reference
from ...engine.language.typecheck import Typed
from ...engine.types.dtypes import BIT, Kind
from ..circuits.circuit import Circuit
from ..circuits.words import Wires
from . import encodings, tables
from .system import System
from .tables import Table

# The most bits of a value that one instance of a circuit holds. Planning takes time for each gate of an instance.
_MOST_BITS = 2048

# Of the value's rank and one more, for the bits. The batch's axes have the extent 1.
WireArray = NDArray[np.int64]


class Region:
    """The circuit for one batch, while it grows."""

    def __init__(self, system: System, batch: Shape) -> None:
        self.batch, self.circuit = batch, Circuit()
        self.application = system.applied(self, self.circuit, batch)
        self.entered: dict[tuple[Reference, int], WireArray] = {}

    def holds(self, shape: Shape, width: int) -> bool:
        rank = len(self.batch)
        return shape[:rank] == self.batch and prod(shape[rank:]) * width <= _MOST_BITS

    def enter(self, bits: Table, rank: int) -> WireArray:
        """A new port. The value gets that rank, and is broadcast along the batch."""
        shape = (1,) * (rank + 1 - bits.rank) + bits.shape
        inner = shape[len(self.batch) :]
        self.application.inputs.append(tables.broadcast(bits, self.batch + inner))
        return np.array(self.circuit.port(inner), np.int64).reshape((1,) * len(self.batch) + inner)

    def leave(self, wires: WireArray, values: View) -> Table:
        self.circuit.outputs += wires.reshape(-1).tolist()
        return encodings.packed(self.application.result(layout.split(values, BIT)), values.dtype)


class Wired(NamedTuple):
    region: Region
    wires: WireArray


def regrouped_wires(shape: Shape, x: WireArray, /, **_: object) -> WireArray:
    return x.reshape(shape)


def padded_wires(shape: Shape, x: WireArray, /, **_: object) -> WireArray:
    """Wire 0 is the constant 0."""
    return np.pad(x, [(0, new - old) for new, old in zip(shape, x.shape, strict=True)])


class Wiring:
    """Of the statements in the binary field. `table` gives an operand's table, and `values` are the expansion's."""

    def __init__(
        self, system: System, typed: Typed, values: Mapping[Reference, View], table: Callable[[Reference], Table]
    ) -> None:
        self.system, self.typed, self.values, self.table = system, typed, values, table
        self.wired: dict[Reference, Wired] = {}
        self._regions: dict[Shape, Region] = {}

    def takes(self, node: NodeDefinition) -> bool:
        """Makes the node a part of a circuit, if it can be."""
        reference, attributes = Reference(node.name), self.typed.attributes[node.name]
        result, rule = self.values[reference], node.op.proof
        assert rule
        if not result.size:
            return False
        operand_types = [self.typed.types[operand].dtype for operand in node.operands]
        is_of_words = result.dtype.kind is Kind.UNSIGNED and set(operand_types[1:]) == {result.dtype}
        if rule.on_words and (rule.is_boolean or is_of_words):
            self.wired[reference] = self._elementwise(rule.on_words, node, result, attributes)
        elif rule.on_wires and (region := self._region_of(node, result)):
            if rule.stays_wired and not rule.stays_wired(len(region.batch), operand_types[0], result, **attributes):
                return False
            operands = [self._wires(region, operand, self.values[operand].rank) for operand in node.operands]
            wires = rule.on_wires(_wire_shape(region, result), *operands, **attributes)
            self.wired[reference] = Wired(region, wires)
        return reference in self.wired

    def leave(self, reference: Reference) -> Table:
        region, wires = self.wired[reference]
        return region.leave(wires, self.values[reference])

    def _region_of(self, node: NodeDefinition, result: View, rank: int | None = None) -> Region | None:
        """That of the first operand whose circuit can hold the result too."""
        for operand in node.operands:
            if operand in self.wired and rank in (None, self.values[operand].rank):
                region = self.wired[operand].region
                if region.holds(result.shape, result.dtype.bit_width):
                    return region
        return None

    def _own_region(self, result: View) -> Region:
        """The batch is the first axis, and as many more as leave few enough bits."""
        rank = min(result.rank, 1)
        while prod(result.shape[rank:]) * result.dtype.bit_width > _MOST_BITS:
            rank += 1
        batch = result.shape[:rank]
        if batch not in self._regions:
            self._regions[batch] = Region(self.system, batch)
        return self._regions[batch]

    def _elementwise(
        self, function: Callable[..., Wires], node: NodeDefinition, result: View, attributes: Mapping[str, Any]
    ) -> Wired:
        region = self._region_of(node, result, result.rank) or self._own_region(result)
        shape, rows = _wire_shape(region, result), []
        for operand in node.operands:
            wires = self._wires(region, operand, result.rank)
            rows.append(np.broadcast_to(wires, (*shape[:-1], wires.shape[-1])).reshape(-1, wires.shape[-1]).tolist())
        words = [
            function(*(Wires(region.circuit, bits) for bits in row), **attributes).bits
            for row in zip(*rows, strict=True)
        ]
        return Wired(region, np.array(words, np.int64).reshape(shape))

    def _wires(self, region: Region, operand: Reference, rank: int) -> WireArray:
        view, dtype = self.values[operand], self.typed.types[operand].dtype
        if operand in self.wired and self.wired[operand].region is region and view.rank == rank:
            return self.wired[operand].wires
        shape = (1,) * (rank - view.rank) + view.shape + (dtype.bit_width,)
        node = self.typed.definition.nodes.get(operand.name)
        if node and node.op.name == "constant" and prod(shape[: len(region.batch)]) == 1:
            # The wires of the constants 0 and 1 have those numbers.
            data = np.frombuffer(view.source.primitive_as(Constant).data, np.uint8)
            return np.unpackbits(data, count=prod(shape), bitorder="little").astype(np.int64).reshape(shape)
        if (operand, rank) not in region.entered:
            region.entered[operand, rank] = region.enter(
                encodings.unpacked(self.system, self.table(operand), dtype), rank
            )
        return region.entered[operand, rank]


def _wire_shape(region: Region, x: View) -> Shape:
    return (1,) * len(region.batch) + x.shape[len(region.batch) :] + (x.dtype.bit_width,)
