"""Resolving the names in a pipeline's nodes and outputs, into one flat list of nodes."""

from collections import defaultdict
from collections.abc import Collection, Mapping

from ..base.errors import Diagnostic, Fault, Place, did_you_mean
from . import expressions
from .definition import Flat, NodeDefinition, Outline, Reference, Wording
from .document import Located
from .inlining import Aliases, inline
from .nodes import Call
from .reading import Faults, Misplaced, identifier, strings, typed


def link(
    calls: Mapping[str, Call], inputs: Collection[str], names: Collection[str], outputs: Located | None, faults: Faults
) -> Flat:
    """`names` are those of all inputs and nodes, including the nodes that have a fault and so no call."""
    linker = _Linker(calls, inputs, names, faults)
    for name, call in calls.items():
        linker.add(name, call)
    return linker.aliases.applied_to_all(Flat(linker.nodes, linker.outputs(outputs), _outline(calls)))


def _outline(calls: Mapping[str, Call]) -> dict[str, Outline]:
    reads: defaultdict[str, dict[str, None]] = defaultdict(dict)
    outline = {}
    for name, call in calls.items():
        read = (str(operand.value).partition(".")[0] for operand in call.operands.values())
        reads[name.partition("/")[0]] |= dict.fromkeys(other for other in read if "/" not in other)
        if "/" not in name:  # it comes after the other nodes of its formula
            op = call.op.name if call.op else "alias"
            outline[name] = Outline(op, list(reads[name]), Reference(name) if call.ports else None, call.written)
    return outline


class _Linker:
    def __init__(
        self, calls: Mapping[str, Call], inputs: Collection[str], names: Collection[str], faults: Faults
    ) -> None:
        self.calls = calls
        self.inputs = inputs
        self.names = names
        self.faults = faults
        self.nodes: dict[str, NodeDefinition] = {}
        self.aliases = Aliases(on_cycle=self.report_cycle)

    def report_cycle(self, cycle: list[Reference]) -> None:
        name, path = cycle[0].name, " -> ".join(reference.name for reference in (*cycle, cycle[0]))
        self.faults.append(Diagnostic(self.calls[name].place, f"a cycle: {path}", name))

    def add(self, name: str, call: Call) -> None:
        before = len(self.faults)
        operands, measured = [], {}
        for operand in call.operands.values():
            with self.faults.noting(name):
                operands.append(self.operand(operand, call))
        for text in (text for attribute in call.attributes.values() for text in strings(attribute)):
            for word in expressions.measured_references(text.value):
                with self.faults.noting(name):
                    measured[word] = self.reference(word, text.place)
            # An input has no ports, so this can only be a circuit's size.
            for word, dot, _ in (word.partition(".") for word in expressions.names_in(text.value)):
                if dot and word in self.inputs:
                    measured[word] = Reference(word)
        for number, item in enumerate(call.typed_by):
            try:
                measured[f"#{number}"] = self.operand(item, call)
            except Misplaced:  # the node that has it as an operand reports it
                return
        if len(operands) < len(call.operands) or len(self.faults) > before:
            return
        if call.op is None:
            self.aliases.targets[Reference(name)] = operands[0]
            return
        node = NodeDefinition(
            name=name,
            place=call.place,
            op=call.op,
            operands=operands,
            operand_names=list(call.operands),
            attributes=call.attributes,
            measured=measured,
            places={key: part.place for key, part in (call.operands | call.attributes).items()},
            pin=call.pin,
            derived=call.derived,
            scalars=call.scalars,
            text=call.text,
            wording=self.wording(name, call) if call.op.step else None,
        )
        if call.body:
            inlined = inline(node, call.body)
            self.nodes |= inlined.nodes
            self.aliases.targets |= inlined.aliases(name)
        else:
            self.nodes[name] = node

    def wording(self, name: str, call: Call) -> Wording:
        def written(operand: str) -> str:
            node, dot, port = operand.partition(".")
            return self.calls[node].written + dot + port if "/" in node else operand

        line = name.partition("/")[0]
        return Wording(line, self.calls[line].written, [written(item.value) for item in call.operands.values()])

    def operand(self, item: Located, call: Call) -> Reference:
        if type(item.value) is int:
            hint = "a `constant` node gives a number its type, and so does a formula such as `a + 1`"
            raise Misplaced(item.place, Fault("an operand is of the wrong kind", "a name", item.value, hint))
        return self.reference(typed(item, "an operand", str), item.place, is_in_formula=call.is_in_formula)

    def reference(self, text: str, place: Place, *, is_in_formula: bool = False) -> Reference:
        name, dot, port = text.partition(".")
        if name not in self.names and not (is_in_formula and name in self.calls):
            raise Misplaced(place, Fault(f"no input or node is named {name!r}", hint=did_you_mean(name, self.names)))
        if name in self.inputs and dot:
            raise Misplaced(place, Fault(f"the input {name!r} has no ports"))
        if name not in self.calls:  # an input, or a node with a fault of its own
            return Reference(name)
        ports, shown = self.calls[name].ports, self.calls[name].text or name
        if not ports:
            raise Misplaced(place, Fault(f"{shown!r} has no output"))
        if dot and port not in ports:
            hint = did_you_mean(port, ports)
            raise Misplaced(place, Fault(f"{shown!r} has no port {port!r}", " or ".join(ports), hint=hint))
        return Reference(name, ports[port] if dot else 0)

    def outputs(self, written: Located | None) -> dict[str, Reference]:
        outputs: dict[str, Reference] = {}
        given: list[Located] | dict[str, Located] = []
        with self.faults.noting():
            given = typed(written, "`outputs`", list, dict) if written else []
        folded = set()
        for key, item in given.items() if isinstance(given, dict) else ((None, item) for item in given):
            with self.faults.noting():
                text = typed(item, "an output", str)
                reference = self.reference(text, item.place)
                name = text.rpartition(".")[2] if key is None else identifier(key, item.key_place)
                if name.casefold() in folded:  # outputs become files, and many file systems ignore case
                    raise Misplaced(item.place, Fault(f"two outputs are named {name!r}", hint="name them with a map"))
                folded.add(name.casefold())
                outputs[name] = reference
        return outputs
