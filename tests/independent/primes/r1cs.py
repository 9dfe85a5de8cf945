"""A circuit from circom, as a public input."""

import struct

from ..general.fields import FIELDS
from ..general.tables import Listed, Table
from ..hashing import digest, sha256
from .statement import Input


class Circuit(Input):
    """A constraint is three maps from wire to coefficient."""

    def __init__(self, name, field, constraints, wires, outputs, public_inputs):
        self.constraints, self.signals, own = constraints, outputs + public_inputs, FIELDS[field]
        section = b""
        for side in (side for constraint in constraints for side in constraint):
            section += struct.pack("<I", len(side))
            for wire, coefficient in side.items():
                section += struct.pack("<I", wire) + own.to_bytes([coefficient % own.order])
        content = digest("r1cs", field, wires, outputs, public_inputs, len(constraints), sha256(section))
        super().__init__(name, "uint8", [32], list(content))

    def applied(self, side, z):
        """The table `A z`, `B z` or `C z`."""

        def pull(field, c, factors):
            weights = [0] * z.shape[0]
            for weight, constraint in zip(factors[0].vector(field), self.constraints, strict=True):
                for wire, coefficient in constraint[side].items():
                    weights[wire] = field.dot([weights[wire], weight], [1, coefficient % field.characteristic])
            return [(z, c, (Listed(weights),))]

        return Table([len(self.constraints)], pull)
