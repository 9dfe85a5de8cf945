"""From a formula to the nodes that it stands for.

The outermost op of the node `y` keeps that name. The others are `y/1`, `y/2` and so on, in the order in which Python
would evaluate them, which is the order in which their protocol steps take effect.
"""

import ast
from collections.abc import Collection, Container, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

from ..base.errors import Fault, Place, did_you_mean
from ..proof.file import Param
from . import derived
from .derived import Derivation
from .document import Located
from .formula_syntax import Part, Syntax, is_string
from .library import OpTable
from .op import Op
from .reading import Misplaced, one_of

OPERATORS: Mapping[type[ast.AST], str] = {
    ast.Add: "add",
    ast.Sub: "sub",
    ast.Mult: "mul",
    ast.MatMult: "matmul",
    ast.FloorDiv: "divide",
    ast.USub: "neg",
    ast.BitAnd: "bitwise_and",
    ast.BitOr: "bitwise_or",
    ast.BitXor: "bitwise_xor",
    ast.Invert: "bitwise_not",
}
_INSTEAD: Mapping[type[ast.AST], str] = {
    ast.Div: "for integers, write a // b; in a field, a * inv(b)",
    ast.Mod: "write a - a // b * b",
    ast.LShift: "for integers, multiply by a power of two; for words, write shift(a, bits=N)",
    ast.RShift: "for integers, write a // 2**N; for words, shift(a, bits=-N)",
    ast.Pow: "write a power as a product",
}
# NumPy's names that are no op, and whose nearest one would mislead.
_INSTEAD_OF_OP = {
    "abs": "write maximum(x, -x)",
    "min": "write -max(-x); minimum(a, b) is for two tensors",
    "argmin": "write argmax(-x)",
    "mean": "write sum(x) // n, for the number n of its elements",
    "relu": "write maximum(x, 0)",
    "dot": "write a @ b",
    "lookup": "write table[x]",
    "all": "write max(x == 0) == 0; to state a condition for every element, constrain(a < b, 1) is enough",
    "any": "write max(x != 0)",
}
_INTEGER_OPERATORS = (ast.Add, ast.Sub, ast.Mult, ast.FloorDiv, ast.Mod, ast.Pow, ast.USub, ast.UAdd)
_BOOLEANS = {"True": True, "true": True, "False": False, "false": False}
_LONGEST_SHOWN = 60


@dataclass
class FormulaNode:
    """What a map with `op`, `inputs` and `with` would say, and what only a formula can."""

    op: Op
    place: Place
    operands: list[Located] | dict[str, Located]
    attributes: dict[str, Located] = field(default_factory=dict)
    derived: dict[str, Derivation] = field(default_factory=dict)
    # Values whose types a derivation needs.
    typed_by: Sequence[Located] = ()
    # Its part of the formula, and the same for messages, where that is short and the node has no name of its own.
    written: str = ""
    text: str = ""


class Formula(NamedTuple):
    nodes: dict[str, FormulaNode]
    # Where the formula's value is not its last node's first port, the reference that its name stands for.
    alias: Located | None
    size: int
    written: str


class Names(NamedTuple):
    """What the names in a pipeline's formulas can mean."""

    ops: OpTable
    version: int
    values: Collection[str]
    params: Mapping[str, Param]
    dims: Container[str]

    def op(self, written: Located) -> Op:
        return self.ops.called(one_of(written, "op", self.ops, "one that `proofloom ops` lists"), self.version)


def read_formula(name: str, item: Located, names: Names) -> Formula:
    syntax = Syntax(item)
    writer = _Writer(name, syntax, names)
    value, written = writer.value(syntax.tree), writer.written(syntax.tree)
    if value.value not in writer.nodes:
        return Formula(writer.nodes, value, syntax.size, written)
    outermost = writer.nodes.pop(value.value)
    outermost.text = ""
    return Formula(writer.nodes | {name: outermost}, None, syntax.size, written)


class _Writer:
    def __init__(self, name: str, syntax: Syntax, names: Names) -> None:
        self.name = name
        self.syntax = syntax
        self.names = names
        self.nodes: dict[str, FormulaNode] = {}

    def located(self, value: object, part: Part) -> Located:
        return Located(value, self.syntax.place(part), self.syntax.place(part))

    def written(self, part: Part) -> str:
        """An operation stands in parentheses, unless it is the whole formula."""
        text = " ".join(self.syntax.text(part).split())
        is_enclosed = isinstance(part, ast.BinOp | ast.UnaryOp | ast.Compare) and part is not self.syntax.tree
        return f"({text})" if is_enclosed else text

    def add(self, node: FormulaNode, part: Part) -> Located:
        name, node.written = f"{self.name}/{len(self.nodes) + 1}", self.written(part)
        if len(node.written) <= _LONGEST_SHOWN:
            node.text = node.written
        self.nodes[name] = node
        return self.located(name, part)

    def value(self, part: ast.expr) -> Located:
        """Adds the nodes of a part, and gives the reference to its result."""
        if self.is_integer(part):
            hint = "an integer takes the type of another operand; alone, write constant(dtype=..., value=...)"
            raise self.syntax.fault(part, f"{self.syntax.text(part)!r} has no type", hint)
        match part:
            case ast.Name():
                return self.located(self.syntax.text(part), part)
            case ast.Attribute(value=ast.Name() | ast.Call() as node):
                return self.located(f"{self.value(node).value}.{self.syntax.port(part)}", part)
            case ast.Call(func=ast.Name()):
                return self.call(part)
            case ast.Compare(left, [comparison], [right]):
                return self.comparison(part, comparison, self.syntax.place_after(left), *self.operands([left, right]))
            case ast.BinOp(left, operator, right):
                return self.operation(part, operator, self.syntax.place_after(left), [left, right])
            case ast.UnaryOp(operator, operand):
                return self.operation(part, operator, self.syntax.place(part), [operand])
            case ast.Subscript():
                return self.indexed(part)
        fault = Fault(f"{self.syntax.text(part)!r} is not a value", "a name, an op's call or an operation")
        if isinstance(part, ast.List):
            fault.hint = "constant(dtype=..., value=[...]) writes a tensor out"
        elif isinstance(part, ast.Call):
            fault.hint = "an op is called by its name alone, as in sum(x)"
        elif isinstance(part, ast.Compare):
            fault.hint = "write each comparison by itself"
        raise Misplaced(self.syntax.place(part), fault)

    def is_integer(self, part: ast.expr) -> bool:
        """Whether it is an expression over numbers, params and dimensions."""
        match part:
            case ast.Constant(value):
                return isinstance(value, int)
            case ast.Name():
                name = self.syntax.text(part)
                is_number = name in self.names.params or name in self.names.dims
                return name.startswith("$") or (is_number and name not in self.names.values)
            case ast.BinOp(left, operator, right):
                return isinstance(operator, _INTEGER_OPERATORS) and self.is_integer(right) and self.is_integer(left)
            case ast.UnaryOp(operator, operand):
                return isinstance(operator, _INTEGER_OPERATORS) and self.is_integer(operand)
            case ast.Call(function, [_, *_] as arguments, []):
                name = self.syntax.text(function)
                return name == "nvars" or (name in ("min", "max", "log2") and all(map(self.is_integer, arguments)))
        return False

    def operands(self, parts: Sequence[ast.expr]) -> list[Located]:
        values = {part: self.value(part) for part in parts if not self.is_integer(part)}
        others = list(values.values())
        return [values.get(part) or self.constant(part, others) for part in parts]

    def constant(self, part: ast.expr, others: Sequence[Located]) -> Located:
        if not others:
            return self.value(part)
        attributes = {"value": self.attribute(part, is_text=False)}
        node = FormulaNode(self.names.ops["constant"], self.syntax.place(part), [], attributes, typed_by=others)
        node.derived["dtype"] = derived.widest_type
        return self.add(node, part)

    def operation(self, part: ast.expr, operator: ast.AST, place: Place, operands: Sequence[ast.expr]) -> Located:
        name = OPERATORS.get(type(operator))
        if name is None:
            expected = "+ - * @ // & | ^, a comparison, or - or ~ in front"
            raise Misplaced(place, Fault("no op has this operator", expected, hint=_INSTEAD.get(type(operator))))
        return self.add(FormulaNode(self.names.ops[name], place, self.operands(operands)), part)

    def comparison(self, part: ast.expr, operator: ast.cmpop, place: Place, a: Located, b: Located) -> Located:
        """Each is made of `less`, and of `where` on `bool`, which takes no range from the operands as `a + 1` would."""

        def node(op: str, *operands: Located, **attributes: Param) -> Located:
            given = {key: self.located(value, part) for key, value in attributes.items()}
            return self.add(FormulaNode(self.names.ops[op], place, list(operands), given), part)

        def truth(value: int) -> Located:
            return node("constant", dtype="bool", value=value)

        def at_least(x: Located, y: Located) -> Located:
            return node("where", node("less", x, y), truth(0), truth(1))

        match operator:
            case ast.Lt():
                return node("less", a, b)
            case ast.Gt():
                return node("less", b, a)
            case ast.GtE():
                return at_least(a, b)
            case ast.LtE():
                return at_least(b, a)
            case ast.Eq():
                return node("where", node("less", a, b), truth(0), at_least(b, a))
        assert isinstance(operator, ast.NotEq), "the parser sees `is` and `in` as names"
        return node("where", node("less", a, b), truth(1), node("less", b, a))

    def call(self, part: ast.Call) -> Located:
        callee = self.located(self.syntax.text(part.func), part)
        if callee.value in _INSTEAD_OF_OP and callee.value not in self.names.ops:
            raise self.syntax.fault(part.func, f"unknown op {callee.value!r}", _INSTEAD_OF_OP[callee.value])
        op = self.names.op(callee)
        if op.named_operands and len(part.args) > len(op.operands):
            raise self.syntax.fault(part.args[len(op.operands)], f"this operand of {op.name} needs a name, as in x=...")
        if op.step and not op.ports and not part.keywords and [*map(type, part.args)] == [ast.Compare]:
            hint = f"write {op.name}(a, b) for a == b, and {op.name}(a < b, 1) for any other comparison"
            raise self.syntax.fault(part.args[0], f"{op.name} takes two sides, which must be equal", hint)
        parts = {op.operand_name(position): argument for position, argument in enumerate(part.args)}
        count = len(part.args) + len(part.keywords) if op.is_variadic else len(op.operands)
        operand_names = {op.operand_name(position) for position in range(count)}
        written: dict[str, ast.keyword] = {}
        for keyword in part.keywords:
            key = self.syntax.key(keyword)
            if key in written or key in parts:
                raise self.syntax.fault(keyword, f"{key!r} is given twice")
            written[key] = keyword
            if key not in op.attributes and (op.named_operands or key in operand_names):
                parts[key] = keyword.value

        operands = dict(zip(parts, self.operands(list(parts.values())), strict=True))
        node = FormulaNode(op, callee.place, operands)
        if len(parts) == len(part.args) and not op.named_operands:
            node.operands = list(operands.values())
        for key, keyword in written.items():
            key_place = self.syntax.place(keyword)
            if key in operands:
                operands[key] = operands[key]._replace(key_place=key_place)
            else:
                node.attributes[key] = self.keyword(op, key, keyword.value)._replace(key_place=key_place)
        return self.add(node, part)

    def keyword(self, op: Op, key: str, part: ast.expr) -> Located:
        kind = op.attributes[key].kind if key in op.attributes else "any"
        text = self.syntax.text(part)
        if kind == "polynomial" and text.isidentifier() and not isinstance(self.names.params.get(text), str):
            return self.located(text, part)  # a table may have the name of a param
        return self.attribute(part, is_text=kind in ("text", "dtype", "choice"))

    def attribute(self, part: ast.expr, *, is_text: bool) -> Located:
        """An integer expression stays text, which the type checker reads as it would in a map."""
        text = self.syntax.text(part)
        match part:
            case ast.Name():
                return self.located(self.word(part, text), part)
            case ast.Constant(int() as number):
                return self.located(number, part)
            case ast.UnaryOp(ast.USub(), ast.Constant(int() as number)):
                return self.located(-number, part)
            case ast.List(items) | ast.Tuple(items):
                return self.located([self.attribute(item, is_text=is_text) for item in items], part)
            case ast.Constant() if is_string(part):
                return self.located(text[1:-1], part)
        if is_text:
            raise self.syntax.fault(part, f"{text!r} is not a word", "put text in quotes")
        return self.located(text, part)

    def word(self, part: ast.Name, text: str) -> Param:
        name = text.removeprefix("$")
        if name in self.names.params:
            return self.names.params[name]
        if name != text:
            raise self.syntax.fault(part, f"unknown param {name!r}", did_you_mean(name, self.names.params))
        return text if text in self.names.dims else _BOOLEANS.get(text, text)

    def indexed(self, part: ast.Subscript) -> Located:
        x, index, place = self.value(part.value), part.slice, self.syntax.place_after(part.value)
        if not isinstance(index, ast.Tuple | ast.Slice) and not _is_ellipsis(index) and not self.is_integer(index):
            return self.add(FormulaNode(self.names.ops["gather"], place, [x, self.value(index)]), part)
        by_axis = self.by_axis(index.elts if isinstance(index, ast.Tuple) else [index])
        if not by_axis:
            raise self.syntax.fault(index, "the brackets select nothing")
        # A bare `:` needs no node, but one node must be there to count the axes.
        cuts = {axis: item for axis, item in by_axis.items() if self.syntax.text(item) != ":"}
        for axis, item in list(cuts.items()) or list(by_axis.items())[-1:]:
            node = FormulaNode(self.names.ops["slice"], place, [x], self.bounds(item))
            node.derived["axis"] = partial(derived.indexed_axis, axis, len(by_axis))
            if not isinstance(item, ast.Slice):
                node.derived["stop"] = derived.stop_after_start
            x = self.add(node, part)
        if dropped := [axis for axis, item in cuts.items() if not isinstance(item, ast.Slice)]:
            node = FormulaNode(self.names.ops["reshape"], place, [x])
            node.derived["shape"] = partial(derived.shape_without, dropped)
            x = self.add(node, part)
        return x

    def by_axis(self, items: Sequence[ast.expr]) -> dict[int, ast.expr]:
        """After `...`, axes count from the end."""
        ellipses = [position for position, item in enumerate(items) if _is_ellipsis(item)]
        if len(ellipses) > 1:
            raise self.syntax.fault(items[ellipses[1]], "an index may have one `...`")
        cut = ellipses[0] if ellipses else len(items)
        before, after = items[:cut], items[cut + 1 :]
        return dict(enumerate(before)) | dict(enumerate(after, -len(after)))

    def bounds(self, item: ast.expr) -> dict[str, Located]:
        if isinstance(item, ast.Slice):
            if item.step:
                raise self.syntax.fault(item.step, "a slice takes no step", "reshape to [n // 2, 2] and take [:, 0]")
            ends = {"start": item.lower, "stop": item.upper}
            return {key: self.attribute(end, is_text=False) for key, end in ends.items() if end}
        if not self.is_integer(item):
            hint = "a tensor of indices stands alone, as in x[indices]"
            raise self.syntax.fault(item, f"{self.syntax.text(item)!r} is neither an integer nor a slice", hint)
        return {"start": self.attribute(item, is_text=False)}


def _is_ellipsis(part: ast.expr) -> bool:
    return isinstance(part, ast.Constant) and part.value is ...
