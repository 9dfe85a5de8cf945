"""What `prove` and `constrain` state, in the pipeline's own words. Their proof rules establish it (docs/rules.md)."""

import re
from collections.abc import Iterable, Sequence

from ..language.definition import NodeDefinition, Reference, Wording
from ..language.reading import line_of
from ..language.statements import Slot, proven_commitment
from ..language.typecheck import Typed
from .dependence import values_behind
from .printing import listed

# Beyond this many, a commitment's tensors are counted.
_MOST_NAMED = 4
_DEFINITION = re.compile(r"where [^\s=]+ = ")
# A name that is neither a port nor a keyword.
_WORD = re.compile(r"(?<![\w.])\w+\b(?!\s*=[^=])")


def is_definition(line: str) -> bool:
    return bool(_DEFINITION.match(line))


class Stated:
    """`claims` has a line for each statement, and for each tied commitment that holds more than a secret input.

    `definitions` has one for each node and each param that they speak of.
    """

    def __init__(self, typed: Typed) -> None:
        self._typed, self._definition, self._statements = typed, typed.definition, typed.statements
        self._claims: dict[str, None] = {}
        # All values that the claims depend on, and the outermost file's nodes that they quote or stand in.
        self._behind: set[Reference] = set()
        self._quoted: set[str] = set()
        self._enclosing: set[str] = set()
        homes = {home.slot: source for source, home in self._statements.homes.items()}
        for step in self._definition.steps:
            if step.protocol.commits:
                for position, operand in enumerate(step.operands):
                    if (slot := Slot(step.name, position)) in self._statements.tied and slot not in homes:
                        self._add(step, f"`{step.name}` holds {_wording(step).operands[position]}", [operand])
            elif step.protocol.proves and (commitment := proven_commitment(self._definition.nodes, step)):
                if held := [source for slot, source in homes.items() if slot.commit == commitment.name]:
                    self._claims[f"`{commitment.name}` holds {self._with_types(held)}"] = None
            elif step.protocol.proves:
                self._add_statement(step)

    @property
    def claims(self) -> list[str]:
        return list(self._claims)

    @property
    def definitions(self) -> list[str]:
        """A step's results are the verifier's, and nothing above a value that counts as a secret input is proven."""
        definition = self._definition
        unproven = {*self._statements.sources, *(step.name for step in definition.steps)}
        read = {name.partition("/")[0] for name, _ in self._behind if name not in unproven} | self._enclosing
        nodes = {
            name: outline.written
            for name, outline in definition.outline.items()
            if (name in read or outline.value in self._behind) and name not in unproven and name not in self._quoted
        }
        words = {word for name in (*nodes, *self._quoted) for word in _WORD.findall(definition.outline[name].written)}
        params = {f"${name}": repr(value) for name, value in definition.params.items() if name in words}
        return [f"where {name} = {text}" for name, text in (nodes | params).items()]

    def _add_statement(self, step: NodeDefinition) -> None:
        (line, formula, sides), owner = _wording(step), line_of(step.name)
        if not step.op.ports:
            self._add(step, step.protocol.establishes.format(*sides), step.operands)
        elif step.protocol.takes_circuit:
            result = line if owner == step.name else step.text or step.name
            self._add(step, f"{result} = {step.protocol.establishes.format(*sides)}", step.operands)
        elif owner == step.name:
            self._add(step, f"{line} = {_bare(sides[0])}", step.operands)
        elif self._is_computed_by_verifier(owner):
            self._add(step, f"{line} = {formula}", [Reference(owner), *step.operands])
        else:
            self._add(step, f"{sides[0]} is the value that the proof discloses", step.operands)

    def _is_computed_by_verifier(self, name: str) -> bool:
        node = self._definition.nodes.get(name)
        return node is not None and not node.op.step and name not in self._typed.secret_via

    def _add(self, step: NodeDefinition, claim: str, values: Sequence[Reference]) -> None:
        owner, sources = line_of(step.name), self._statements.sources

        def is_followed(node: NodeDefinition) -> bool:
            if node.op.step:
                return node.protocol.proves and line_of(node.name) == owner
            return node.name not in sources

        behind = values_behind(self._definition, values, is_followed)
        self._behind |= behind
        if used_by := owner.removesuffix(_wording(step).line).rstrip("/"):
            claim = f"in `{used_by}`: {claim}"
            self._enclosing.add(used_by.partition("/")[0])
        else:
            self._quoted.add(owner)
        witnesses = self._witnesses({name for name, _ in behind if name in sources})
        self._claims[f"{claim}, for {witnesses}" if witnesses else claim] = None

    def _witnesses(self, sources: set[str]) -> str:
        """By the commitment that holds them."""
        groups: dict[str | None, list[str]] = {}
        for name in self._in_written_order(sources):
            home = self._statements.homes.get(self._statements.sources[name])
            groups.setdefault(home.slot.commit if home else None, []).append(name)
        return listed([self._group(commit, names) for commit, names in groups.items()])

    def _in_written_order(self, names: set[str]) -> list[str]:
        inputs = [name for name in self._definition.secrets if name in names]
        return inputs + sorted(names.difference(inputs))

    def _group(self, commit: str | None, names: Sequence[str]) -> str:
        if commit is None:
            return f"some {self._with_types(names)}"
        slots = {self._statements.homes[self._statements.sources[name]].slot for name in names}
        if _MOST_NAMED < len(slots) == len(self._definition.nodes[commit].operands):
            return f"the {len(slots)} {listed(list(self._by_type(names)))} tensors behind `{commit}`"
        return f"the {self._with_types(names)} behind `{commit}`"

    def _by_type(self, names: Iterable[str]) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for reference in map(Reference, names):
            found.setdefault(self._typed.types[reference].dtype.name, []).append(self._definition.spelt(reference))
        return found

    def _with_types(self, names: Iterable[str]) -> str:
        return listed([f"{dtype} {listed([*dict.fromkeys(own)])}" for dtype, own in self._by_type(names).items()])


def _wording(step: NodeDefinition) -> Wording:
    assert step.wording
    return step.wording


def _bare(operand: str) -> str:
    """Without the parentheses that an operation has as an operand."""
    return operand[1:-1] if operand.startswith("(") and operand.endswith(")") else operand
