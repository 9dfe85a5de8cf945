"""Reading the parts of a document, noting each fault and going on."""

import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from ..base.errors import Diagnostic, Fault, PipelineError, Place, did_you_mean
from ..base.limits import MAX_FAULTS, MAX_NAME_LENGTH
from ..base.work_budget import Exhausted
from ..types.dtypes import DTYPES, DType
from .document import Located, too_many

_PART_OF_A_FORMULA = re.compile(r"/\d+$")
_STEP = re.compile(r"/step \d+")
_KINDS = {dict: "a map", list: "a list", str: "a string", bool: "true or false", int: "an integer"}
_TYPES = f"{', '.join(name for name, dtype in DTYPES.items() if dtype.is_field)}, or a type such as uint8 or float32"


class Misplaced(Exception):
    """A fault whose place is known."""

    def __init__(self, place: Place, fault: Fault) -> None:
        self.place = place
        self.fault = fault


@contextmanager
def at(place: Place) -> Iterator[None]:
    """A Fault that is raised inside stands at `place`."""
    try:
        yield
    except Fault as fault:
        raise Misplaced(place, fault) from None


def line_of(node: str) -> str:
    """The named node whose formula has this one, or else itself."""
    return _PART_OF_A_FORMULA.sub("", node)


def _in_any_step(fault: Diagnostic) -> tuple[Place, str, str]:
    """Equal for the copies of one fault in the steps of an unrolled repetition."""
    return fault.place, _STEP.sub("", fault.node or ""), _STEP.sub("", fault.message)


class Faults(list[Diagnostic]):
    def append(self, fault: Diagnostic) -> None:
        """Past the limit, the check ends with a PipelineError."""
        if fault.node and "/" in fault.node:
            fault = replace(fault, node=line_of(fault.node))
            if _in_any_step(fault) in map(_in_any_step, self):
                return
        if len(self) >= MAX_FAULTS:
            raise too_many(self)
        super().append(fault)

    @contextmanager
    def noting(self, node: str | None = None) -> Iterator[None]:
        """A fault ends the block, and is noted."""
        try:
            yield
        except Misplaced as error:
            self.append(error.fault.diagnostic(error.place, node))
            if isinstance(error.fault, Exhausted):
                raise PipelineError(self) from None

    def keys_of(
        self,
        item: Located,
        what: str,
        allowed: Collection[str],
        required: Collection[str],
        node: str | None = None,
        hint: str | None = None,
    ) -> dict[str, Located]:
        """The entries of a map whose keys are allowed. A key that is only misspelt is not also reported as missing."""
        entries: dict[str, Located] = typed(item, what, dict)
        hints, allowed = [], dict.fromkeys(allowed)
        for key in (key for key in entries if key not in allowed):
            hints.append(did_you_mean(key, allowed) or "")
            known = ", ".join(allowed) or "none"
            fault = Fault(f"unknown key {key!r} in {what}", f"one of: {known}", hint=hints[-1] or hint)
            self.append(fault.diagnostic(entries[key].key_place, node))
        for key in required:
            if key not in entries and not any(repr(key) in near for near in hints):
                advice = "write shape: [] for one number, or shape: [n] for a list" if key == "shape" else None
                self.append(
                    Fault(f"{what} lacks {key!r}", hint=None if node else advice).diagnostic(item.key_place, node)
                )
        return {key: entry for key, entry in entries.items() if key in allowed}


def typed(item: Located, what: str, *kinds: type) -> Any:
    if type(item.value) not in kinds:
        expected = " or ".join(_KINDS[kind] for kind in kinds)
        raise Misplaced(item.place, Fault(f"{what} is of the wrong kind", expected, item.describe()))
    return item.value


def one_of(item: Located, what: str, choices: Collection[str], many: str | None = None) -> str:
    """`many` describes choices that are too many to list."""
    word: str = typed(item, what, str)
    if word not in choices:
        expected = f"one of: {', '.join(choices)}" if len(choices) < 8 else many
        raise Misplaced(item.place, Fault(f"unknown {what} {word!r}", expected, hint=did_you_mean(word, choices)))
    return word


def element_type(item: Located, groups: Collection[str] = ()) -> DType | None:
    """None where the item names one of `groups`."""
    return DTYPES.get(one_of(item, "type", [*DTYPES, *groups], _TYPES))


def identifier(name: str, place: Place) -> str:
    if len(name) > MAX_NAME_LENGTH:
        raise Misplaced(place, Fault(f"a name may have {MAX_NAME_LENGTH} characters", found=len(name)))
    if not name.isidentifier():
        raise Misplaced(place, Fault(f"{name!r} is not a name", "letters, digits and _, with no digit first"))
    return name


def unicode_text(text: str, what: str, place: Place) -> str:
    """Text that is hashed needs a UTF-8 form, which a lone surrogate lacks."""
    if re.search(r"[\ud800-\udfff]", text):
        raise Misplaced(place, Fault(f"{what} is not valid Unicode text"))
    return text


def with_params(item: Located, params: Mapping[str, object]) -> Located:
    """The tree with each `$name` replaced by that param's value."""
    value = item.value
    if isinstance(value, list):
        value = [with_params(part, params) for part in value]
    elif isinstance(value, dict):
        value = {key: with_params(part, params) for key, part in value.items()}
    elif isinstance(value, str) and value.startswith("$") and value[1:].isidentifier():
        if value[1:] not in params:
            raise Misplaced(item.place, Fault(f"unknown param {value[1:]!r}", hint=did_you_mean(value[1:], params)))
        return Located(params[value[1:]], item.place, item.key_place)
    return Located(value, item.place, item.key_place, item.spelling)


def strings(item: Located) -> Iterator[Located]:
    if isinstance(item.value, list):
        for part in item.value:
            yield from strings(part)
    elif isinstance(item.value, str):
        yield item


def plain_data(item: Located) -> Any:
    if isinstance(item.value, dict):
        return {key: plain_data(part) for key, part in item.value.items()}
    return [plain_data(part) for part in item.value] if isinstance(item.value, list) else item.value


def words_in(item: Located) -> Iterator[str]:
    if isinstance(item.value, list | dict):
        for part in item.value.values() if isinstance(item.value, dict) else item.value:
            yield from words_in(part)
    elif isinstance(item.value, str):
        yield from re.findall(r"\w+", item.value)
