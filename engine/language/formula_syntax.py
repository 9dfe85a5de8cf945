"""Parsing a formula with Python's own parser. The tree is only ever read: nothing compiles or evaluates it."""

import ast
import re
from collections.abc import Iterator

from ..base.errors import Fault, Place
from ..base.limits import MAX_BITS, MAX_FORMULA_DEPTH, MAX_FORMULA_LENGTH
from .document import Located
from .reading import Misplaced

Part = ast.expr | ast.keyword

_STRING = r"""'[^'\\]*'|"[^"\\]*\""""
_TOKEN = re.compile(
    rf"(?P<string>{_STRING})|(?P<blank>\s+|#[^\n]*)|(?P<number>[0-9][\w.]*)|(?P<name>\$?\w+)"
    r"|(?P<mark>[-+*/@%<>=!&|^~.,:()\[\]])|(?P<other>.)",
    re.DOTALL,
)
_PARTS = (ast.Name, ast.Attribute, ast.Constant, ast.Call, ast.keyword, ast.BinOp, ast.UnaryOp, ast.Compare)
_CONTAINERS = (ast.Subscript, ast.Slice, ast.List, ast.Tuple)


def children(part: Part) -> Iterator[Part]:
    return (child for child in ast.iter_child_nodes(part) if isinstance(child, Part))


class Syntax:
    """The parser sees each name and each string's content as underscores, and they are read back by position.

    So a name may be `$param` or a word that Python reserves, and the parser's offsets count characters and not bytes.
    """

    def __init__(self, item: Located) -> None:
        if len(item.value) > MAX_FORMULA_LENGTH:
            message = f"a formula may have {MAX_FORMULA_LENGTH} characters"
            raise Misplaced(item.place, Fault(message, found=len(item.value), hint="name some of its parts as nodes"))
        self._places = item.places()
        tokens = list(_TOKEN.finditer(item.value))
        self._text = "".join(" " * len(token[0]) if token.lastgroup == "blank" else token[0] for token in tokens)
        masked = "".join(map(self._masked, tokens))
        # Python would take leading spaces for an indent.
        self._start = len(masked) - len(masked.lstrip())
        self.tree = self._parsed(masked.strip())
        self.size = self._checked_size()

    def _masked(self, token: re.Match[str]) -> str:
        text, place = token[0], self._places[token.start()]
        match token.lastgroup:
            case "string":
                return text[0] + "_" * (len(text) - 2) + text[0]
            case "blank":
                return " " * len(text)
            case "name":
                return "_" * len(text)
            case "number":
                _check_number(text, place)
            case "other" if text in "'\"":
                raise Misplaced(place, Fault("the quote is not closed, or its text has a backslash"))
            case "other":
                raise Misplaced(place, Fault(f"{text!r} has no meaning in a formula"))
        return text

    def _parsed(self, masked: str) -> ast.expr:
        if not masked:
            raise Misplaced(self._places[0], Fault("the formula is empty"))
        try:
            return ast.parse(masked, mode="eval").body
        except SyntaxError as error:
            # The parser gives no offset where the text ends too soon.
            offset = min(error.offset - 1, len(masked)) if error.offset and error.offset > 0 else len(masked)
            hint = None
            if "never" in error.msg:
                hint = "inside { } YAML ends a value at a comma, so quote the formula"
            elif re.search(r"\b(and|or|not|if)\b", self._text):
                hint = "write minimum(a, b) for `and`, maximum(a, b) for `or`, a == 0 for `not`, and where() for `if`"
            fault = Fault(f"this is not a formula: {error.msg}", hint=hint)
            raise Misplaced(self._places[self._start + offset], fault) from None
        except (RecursionError, MemoryError):  # which is how the parser reports its own limit on depth
            raise self._too_deep(self._places[self._start]) from None

    def _too_deep(self, place: Place) -> Misplaced:
        hint = "name some of its parts as nodes"
        return Misplaced(place, Fault(f"a formula may nest {MAX_FORMULA_DEPTH} deep", hint=hint))

    def _checked_size(self) -> int:
        pending: list[tuple[Part, int]] = [(self.tree, 1)]
        for part, depth in pending:
            if depth > MAX_FORMULA_DEPTH:
                raise self._too_deep(self.place(part))
            is_joined_string = is_string(part) and not re.fullmatch(_STRING, self.text(part))
            if not isinstance(part, _PARTS + _CONTAINERS) or is_joined_string:
                raise self.fault(part, f"{self.text(part)!r} has no meaning in a formula")
            pending += ((child, depth + 1) for child in children(part))
        return len(pending)

    def _between(self, start: int, end: int | None) -> str:
        assert end is not None
        return self._text[self._start + start : self._start + end]

    def text(self, part: Part) -> str:
        return self._between(part.col_offset, part.end_col_offset)

    def key(self, keyword: ast.keyword) -> str:
        if keyword.arg is None:
            raise self.fault(keyword, "`**` has no meaning in a call")
        return self._between(keyword.col_offset, keyword.col_offset + len(keyword.arg))

    def port(self, part: ast.Attribute) -> str:
        return self.text(part)[-len(part.attr) :]

    def place(self, part: Part) -> Place:
        return self._places[self._start + part.col_offset]

    def place_after(self, operand: Part) -> Place:
        """Of the operator or the bracket that follows an operand."""
        rest = self._between(operand.end_col_offset or 0, len(self._text))
        return self._places[len(self._text) - len(rest.lstrip(" )"))]

    def fault(self, part: Part, message: str, hint: str | None = None) -> Misplaced:
        return Misplaced(self.place(part), Fault(message, hint=hint))


def is_string(part: Part) -> bool:
    return isinstance(part, ast.Constant) and isinstance(part.value, str)


def _check_number(text: str, place: Place) -> None:
    try:
        is_valid = text.isascii() and int(text, 0).bit_length() <= MAX_BITS
    except ValueError:
        is_valid = False
    if not is_valid:
        raise Misplaced(place, Fault("this is not a number", f"a whole number of at most {MAX_BITS} bits", text[:40]))
