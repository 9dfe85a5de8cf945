"""One pipeline document, with everything in it read but its nodes and outputs."""

from collections.abc import Collection, Mapping
from functools import cached_property

from ..base.errors import Fault
from ..base.limits import MAX_NAME_LENGTH
from ..files import circuits
from ..proof.file import Param
from ..types import symbolic
from ..types.circuits import DIGEST_SHAPE
from ..types.descriptor import FORMS
from ..types.dtypes import DTYPES, MAX_RANK, UINT8, DType, Kind
from . import expressions
from .definition import InputDefinition
from .document import Located
from .reading import (
    Faults,
    Misplaced,
    at,
    element_type,
    identifier,
    one_of,
    strings,
    typed,
    unicode_text,
    with_params,
    words_in,
)
from .settings import ProofSettings, read_settings, read_version

TOP_KEYS = ("version", "name", "doc", "params", "required", "proof", "inputs", "nodes", "outputs")
INPUT_KEYS = ("dtype", "shape", "secret", "format", "form")
FORMATS = ("raw", "archive", *circuits.FORMATS)
TYPE_GROUPS = {
    "float": tuple(dtype for dtype in DTYPES.values() if dtype.kind is Kind.FLOAT),
    "integer": tuple(dtype for dtype in DTYPES.values() if dtype.is_integer),
}


class Source:
    def __init__(self, document: Located, faults: Faults) -> None:
        self.faults = faults
        self.top = faults.keys_of(document, "the pipeline", TOP_KEYS, ("nodes", "outputs"))
        self.version = read_version(self.top.get("version"))
        self.inputs, self.nodes = self.section("inputs"), self.section("nodes")

    def section(self, key: str) -> dict[str, Located]:
        entries = {}
        if key in self.top and self.top[key].value is not None:
            with self.faults.noting():
                entries = typed(self.top[key], f"`{key}`", dict)
        for name, entry in entries.items():
            with self.faults.noting():
                identifier(name, entry.key_place)
        return entries

    def text(self, key: str, default: str) -> str:
        with self.faults.noting():
            return str(typed(self.top[key], f"`{key}`", str)) if key in self.top else default
        return default

    @cached_property
    def defaults(self) -> dict[str, Param]:
        params: dict[str, Param] = {}
        for name, item in self.section("params").items():
            params[name] = 0
            with self.faults.noting():
                params[name] = typed(item, f"the param {name!r}", int, str, bool)
        return params

    def params(self, overrides: Mapping[str, Param]) -> dict[str, Param]:
        params = self.defaults | dict(overrides)
        for name, value in params.items():
            with self.faults.noting():
                unicode_text(str(value), f"the param {name!r}", self.top["params"].value[name].place)
        return params

    @cached_property
    def words(self) -> set[str]:
        """Those of the settings, the inputs and the nodes. A param that is not among them is never read."""
        return {word for key in ("proof", "inputs", "nodes") if key in self.top for word in words_in(self.top[key])}

    def declared_inputs(self, params: Mapping[str, Param], names: Mapping[str, object]) -> dict[str, InputDefinition]:
        """`params` replace each `$name`, and `names` are what an extent may speak of."""
        inputs = {}
        for name, item in self.inputs.items():
            with self.faults.noting():
                if declared := self.input(name, with_params(item, params), names):
                    inputs[name] = declared
        return inputs

    def settings(self, params: Mapping[str, Param]) -> ProofSettings:
        with self.faults.noting():
            item = with_params(self.top["proof"], params) if "proof" in self.top else None
            return read_settings(item, self.version, self.faults)
        return ProofSettings()

    def required(self, params: Mapping[str, Param]) -> list[str]:
        texts = [name for name, value in params.items() if isinstance(value, str)]
        with self.faults.noting():
            items = typed(self.top["required"], "`required`", list) if "required" in self.top else []
            return [one_of(item, "text param", texts, "a param whose default is text") for item in items]
        return []

    def dimensions(self, params: Collection[str]) -> list[str]:
        shapes = [item.value.get("shape") for item in self.inputs.values() if isinstance(item.value, dict)]
        words = [word.value for shape in shapes if shape and isinstance(shape.value, list) for word in strings(shape)]
        names = (word for word in dict.fromkeys(words) if word.isidentifier() and len(word) <= MAX_NAME_LENGTH)
        return [name for name in names if name not in params]

    def input(self, name: str, item: Located, names: Mapping[str, object]) -> InputDefinition | None:
        written = item.value.get("format") if isinstance(item.value, dict) else None
        if written and isinstance(written.value, str) and written.value in circuits.FORMATS:
            return self.circuit(name, item, written.value)
        keys = self.faults.keys_of(item, f"the input {name!r}", INPUT_KEYS, ("dtype", "shape"))
        before = len(self.faults)
        dtypes: list[DType] = []
        extents: tuple[symbolic.Dim, ...] | None = None
        secret, file_format, form, words = False, None, FORMS[0], []
        with self.faults.noting():
            words = [] if "dtype" not in keys else self.type_words(keys["dtype"])
            for word in words:
                dtype = element_type(word, TYPE_GROUPS)
                dtypes += [dtype] if dtype else TYPE_GROUPS[word.value]
        with self.faults.noting():
            extents = self.shape(keys["shape"], names) if "shape" in keys else None
        with self.faults.noting():
            secret = "secret" in keys and typed(keys["secret"], "`secret`", bool)
        with self.faults.noting():
            file_format = one_of(keys["format"], "format", FORMATS) if "format" in keys else None
            if file_format == "archive" and (set(dtypes) != {UINT8} or extents is None or len(extents) != 1):
                raise Misplaced(keys["format"].place, Fault("an archive is uint8 [n]"))
        with self.faults.noting():
            form = one_of(keys["form"], "form", FORMS) if "form" in keys else form
            if form == "ntt" and any(dtype.kind is not Kind.PRIME_FIELD for dtype in dtypes):
                raise Misplaced(keys["form"].place, Fault("only tensors of a prime field have an ntt form"))
        if len(self.faults) > before or not dtypes or "shape" not in keys:
            return None
        text = " or ".join(word.value for word in words)
        return InputDefinition(
            name, item.key_place, (*dict.fromkeys(dtypes),), extents, secret, file_format, form, text
        )

    def circuit(self, name: str, item: Located, file_format: str) -> InputDefinition:
        for key, entry in item.value.items():
            if key != "format" and (key, entry.value) != ("secret", False):
                hint = f"it is public, and its file has its sizes, so write {{format: {file_format}}}"
                raise Misplaced(entry.key_place, Fault(f"a circuit takes no `{key}`", hint=hint))
        return InputDefinition(
            name,
            item.key_place,
            (UINT8,),
            DIGEST_SHAPE,
            secret=False,
            format=file_format,
            form=FORMS[0],
            type_text=f"{file_format} circuit",
        )

    def type_words(self, item: Located) -> list[Located]:
        if typed(item, "`dtype`", str, list) == []:
            raise Misplaced(item.place, Fault("the list of types is empty"))
        return item.value if isinstance(item.value, list) else [item]

    def shape(self, item: Located, names: Mapping[str, object]) -> tuple[symbolic.Dim, ...] | None:
        if item.value == "any":
            return None
        if not isinstance(item.value, list) or len(item.value) > MAX_RANK:
            expected = f"a list of at most {MAX_RANK} extents, or any"
            raise Misplaced(item.place, Fault("`shape` is of the wrong kind", expected, item.describe()))
        extents = []
        for extent in item.value:
            with at(extent.place):
                extents.append(expressions.evaluate(str(typed(extent, "an extent", int, str)), names))
                if isinstance(extents[-1], int) and extents[-1] < 0:
                    raise Fault("an extent is negative", found=extents[-1])
        return tuple(extents)
