"""Reading each node as it is written: as a map with `op` or `uses`, or as a formula."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Protocol

from ..base.errors import Fault, Place
from . import expressions
from .composite import Composite
from .definition import Definition, Entrance
from .derived import Derivation
from .document import Located
from .formulas import Names, read_formula
from .op import Op
from .reading import Faults, Misplaced, identifier, one_of, plain_data, typed
from .size import Size
from .structure import REPEAT, Repeated, TypedCall, Writer

NODE_KEYS = ("op", "uses", "inputs", "with", "backend", "scan", "repeat")


@dataclass
class Call:
    """A node whose operands are still text. One without an op is only another name for its one operand."""

    place: Place
    op: Op | None = None
    operands: dict[str, Located] = field(default_factory=dict)
    attributes: dict[str, Located] = field(default_factory=dict)
    pin: str | None = None
    # The used pipeline or the registered op's body that takes the node's place.
    body: Definition | None = None
    scalars: Sequence[str] = ()
    # As a formula, even where the file has a map.
    written: str = ""
    # The rest is for the nodes of a formula.
    is_in_formula: bool = False
    derived: Mapping[str, Derivation] = field(default_factory=dict)
    typed_by: Sequence[Located] = ()
    text: str = ""

    @cached_property
    def ports(self) -> Mapping[str, int]:
        """The number of each."""
        if self.body:
            names = list(self.body.outputs)
        elif self.op:
            further = list(self.operands)[len(self.op.operands) :] if self.op.named_operands else []
            names = [*self.op.ports, *further]
        else:
            names = ["out"]
        return {name: number for number, name in enumerate(names)}


class Bodies(Protocol):
    """Loads what a node calls."""

    def used(self, node: str, uses: Located, given: Located) -> tuple[Definition, dict[str, Located]]: ...
    def registered(self, op: Composite, call: Call) -> Definition: ...
    def writer(self, op: Composite, call: Call) -> Writer: ...


class NodeReader:
    def __init__(self, names: Names, backends: Collection[str], faults: Faults, size: Size, bodies: Bodies) -> None:
        self.names = names
        self.backends = backends
        self.faults = faults
        self.size = size
        self.bodies = bodies
        # In the order written. A node with a fault is left out.
        self.calls: dict[str, Call] = {}

    def read(self, name: str, item: Located) -> None:
        before = len(self.faults)
        is_formula = isinstance(typed(item, "the node", dict, str), str)
        calls = self.formula(name, item) if is_formula else {name: self.map(name, item)}
        if len(self.faults) == before:
            self.calls |= calls

    def formula(self, name: str, item: Located) -> dict[str, Call]:
        formula = read_formula(name, item, self.names)
        self.size.grow(item.place, nodes=max(len(formula.nodes) - 1, 0), values=formula.size)
        calls = {}
        for inner, node in formula.nodes.items():
            call = Call(node.place, is_in_formula=True, derived=node.derived, typed_by=node.typed_by)
            call.written, call.text = node.written, node.text
            operands, given = (Located(part, node.place, node.place) for part in (node.operands, node.attributes))
            self.read_op(name, call, node.op, operands, given)
            calls[inner] = call
        if formula.alias:
            calls[name] = Call(
                item.key_place, operands={"x": formula.alias}, written=formula.written, is_in_formula=True
            )
        return calls

    def map(self, name: str, item: Located) -> Call:
        required = () if "uses" in item.value else ("op",)
        keys = self.faults.keys_of(item, "the node", NODE_KEYS, required, name, "attributes go under `with`")
        operands = keys.get("inputs") or Located([], item.key_place, item.key_place)
        given = keys.get("with") or Located({}, item.key_place, item.key_place)
        call = Call(item.key_place)
        with self.faults.noting(name):
            pin = one_of(keys["backend"], "backend", ["auto", *self.backends]) if "backend" in keys else None
            call.pin = None if pin == "auto" else pin
        for first, second in (("uses", "op"), ("scan", "repeat")):
            if first in keys and second in keys:
                raise Misplaced(keys[second].key_place, Fault(f"a node has `{second}` or `{first}`, not both"))
        if "uses" in keys:
            self.read_uses(name, call, keys, operands, given)
        elif repetition := keys.get("scan") or keys.get("repeat"):
            hint = "write the op in a pipeline under `uses`, which may stand in place as a map"
            raise Misplaced(repetition.key_place, Fault("only a `uses` node can be repeated", hint=hint))
        elif "op" in keys:
            op = self.names.op(keys["op"])
            self.read_op(name, call, op, operands, given)
            call.written = _as_formula(op.name, call, given)
        return call

    def read_uses(self, name: str, call: Call, keys: Mapping[str, Located], operands: Located, given: Located) -> None:
        used, call.attributes = self.bodies.used(name, keys["uses"], given)
        call.operands = self.operands(name, operands, list(used.inputs), f"{used.name}({', '.join(used.inputs)})")
        is_in_place = isinstance(keys["uses"].value, dict)
        call.written = _as_formula("its inline pipeline " if is_in_place else keys["uses"].value, call, given)
        if "scan" in keys:
            call.op = Repeated(used, _scanned(keys["scan"], used), self.names.ops)
            rows = (_spelt(operand) for key, operand in call.operands.items() if key in call.op.scanned)
            call.written += f", for each row of {' and '.join(rows)}"
        elif "repeat" in keys:
            call.op = Repeated(used, (), self.names.ops)
            call.written += f", {_spelt(keys['repeat'])} times"
            call.attributes[REPEAT] = keys["repeat"]
        else:
            call.op, call.body = Entrance(used), used

    def read_op(self, name: str, call: Call, op: Op, operands: Located, given: Located) -> None:
        before = len(self.faults)
        call.op = op
        with self.faults.noting(name):
            call.operands = self.operands(name, operands, _operand_names(op, operands), op.signature)
        required = [key for key in op.attributes if key not in op.defaults and key not in call.derived]
        what = f"the call of {op.name}" if call.is_in_formula else f"`with` of {op.name}"
        call.attributes = self.faults.keys_of(given, what, op.attributes, required, name)
        if len(self.faults) > before:
            return
        if op.named_operands:
            self.add_scalars(op, call)
        if isinstance(op, Composite) and op.is_typed:
            call.op = TypedCall(op, self.bodies.writer(op, call))
        elif isinstance(op, Composite):
            call.body = self.bodies.registered(op, call)
            call.attributes = {}  # they went into the body

    def operands(self, node: str, item: Located, names: Sequence[str], signature: str) -> dict[str, Located]:
        """By name, in the callee's order."""
        given = typed(item, "`inputs`", list, dict)
        if isinstance(given, dict):
            entries = self.faults.keys_of(item, f"`inputs` of {signature}", names, names, node)
            return {name: entries[name] for name in names if name in entries}
        if len(given) != len(names):
            raise Misplaced(item.place, Fault("wrong number of operands", f"{len(names)}: {signature}", len(given)))
        return dict(zip(names, given, strict=True))

    def add_scalars(self, op: Op, call: Call) -> None:
        """Each input or node that a polynomial names, unless a table or a param has that name, is one more operand."""
        # Naming a table by its node and not by its key is a mistake, which the type checker explains.
        tables = {str(table.value) for table in list(call.operands.values())[len(op.operands) :]}
        scalars = {}
        for key, item in call.attributes.items():
            if op.attributes[key].kind == "polynomial" and isinstance(item.value, str):
                for word in expressions.names_in(item.value):
                    is_taken = any(word in names for names in (call.operands, tables, self.names.params, op.ports))
                    if not is_taken and word.partition(".")[0] in self.names.values:
                        scalars[word] = Located(word, item.place, item.place)
        call.operands |= scalars
        call.scalars = list(scalars)


def _as_formula(callee: str, call: Call, given: Located) -> str:
    attributes = [f"{key}={_spelt(item)}" for key, item in given.value.items()]
    return f"{callee}({', '.join([*map(_spelt, call.operands.values()), *attributes])})"


def _spelt(item: Located) -> str:
    return f"[{', '.join(map(_spelt, item.value))}]" if isinstance(item.value, list) else str(plain_data(item))


def _operand_names(op: Op, item: Located) -> list[str]:
    if op.named_operands:
        given = typed(item, f"`inputs` of {op.name}", dict)
        for name in given.keys() & set(op.ports):
            raise Misplaced(
                given[name].key_place, Fault(f"{name!r} is the name of a port of {op.name}", "another name")
            )
        return [*op.operands, *(identifier(name, given[name].key_place) for name in given if name not in op.operands)]
    given = typed(item, "`inputs`", list, dict)
    count = max(len(given), len(op.operands)) if op.is_variadic else len(op.operands)
    return [op.operand_name(position) for position in range(count)]


def _scanned(item: Located, used: Definition) -> list[str]:
    if not typed(item, "`scan`", list):
        raise Misplaced(item.place, Fault("`scan` names no operand", hint="`repeat: N` gives the number of steps"))
    names = []
    for entry in item.value:
        names.append(one_of(entry, "operand", used.inputs, f"an input of {used.name}"))
        if entry.value in used.outputs:
            hint = "an output with an input's name is carried into the next step, so rename the output"
            raise Misplaced(entry.place, Fault(f"{entry.value!r} cannot be both scanned and carried", hint=hint))
    return names
