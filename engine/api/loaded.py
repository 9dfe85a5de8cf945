"""What a Pipeline is without data: its text, its declarations and its checks."""

import copy
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, wraps
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, ParamSpec, Self, TypeVar

from ..base import collector, forks
from ..base.errors import Diagnostic, InputError, PipelineError, Place
from ..devices.catalog import Catalog
from ..language import document
from ..language.binding import Binding, SpecLike, checked_params
from ..language.library import Library, OpTable
from ..language.loader import load_definition
from ..language.reading import Faults
from ..language.source import Source
from ..language.typecheck import Typed, check_symbolically
from ..proof.file import Param
from ..relations.flow import check_flow
from ..relations.relation import derive
from ..relations.samples import samples
from ..running.caveats import Checked
from ..running.expand import expand
from ..running.instances import require_conditions

if TYPE_CHECKING:
    import networkx

Params = Mapping[str, Param] | None
Dims = Mapping[str, int] | None
Specs = Mapping[str, SpecLike] | None

_Arguments = ParamSpec("_Arguments")
_Returned = TypeVar("_Returned")


def safe_to_fork(method: Callable[_Arguments, _Returned]) -> Callable[_Arguments, _Returned]:
    @wraps(method)
    def guarded(*args: _Arguments.args, **options: _Arguments.kwargs) -> _Returned:
        with forks.postponed():
            return method(*args, **options)

    return guarded


def _require_hideable(typed: Typed) -> None:
    """What zero knowledge refuses of a pipeline's own sumchecks shows only in its graph, so this builds a small one."""
    definition = typed.definition
    has_sumcheck = any(step.op.named_operands for step in definition.steps)
    needs_data = any(declared.circuit or len(declared.dtypes) > 1 for declared in definition.inputs.values())
    if definition.proof.zero_knowledge and has_sumcheck and not needs_data:
        for sample, _ in islice(samples(typed), 1):
            with suppress(InputError):  # which is about these sizes alone
                expand(sample)


@dataclass(frozen=True)
class DeclaredInput:
    """`type` is as the pipeline writes it, such as `int32[k, m]`, and `format` is None unless it gives one."""

    type: str
    secret: bool
    format: str | None


class LoadedPipeline:
    _ops: ClassVar[OpTable]
    _shipped: ClassVar[Mapping[str, Path]]
    _reserved_shipped: ClassVar[frozenset[str]]
    _backends: ClassVar[Catalog]

    def __init__(
        self, tree: document.Located, faults: list[Diagnostic] | None = None, *, as_part: bool = False
    ) -> None:
        self._load(
            tree, Library(self._ops, self._backends, self._shipped, self._reserved_shipped, tree), faults or [], as_part
        )

    @safe_to_fork
    @collector.paused()
    def _load(self, tree: document.Located, library: Library, faults: list[Diagnostic], as_part: bool) -> None:
        self._tree = tree
        self._library = library
        self._is_part = as_part
        self._default = self._checked({}, Faults(faults), as_part=as_part)
        self._latest: tuple[object, Typed] | None = None

    def __getstate__(self) -> tuple[document.Located, Library, bool]:
        """The text, and that of the files which it uses. Ops and backends are those of the process that unpickles."""
        library = copy.copy(self._library)
        del library.ops, library.backends
        return self._tree, library, self._is_part

    def __setstate__(self, state: tuple[document.Located, Library, bool]) -> None:
        tree, library, is_part = state
        library.ops, library.backends = self._ops, self._backends
        self._load(tree, library, [], is_part)

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> Self:
        """A pipeline from what its YAML file would hold."""
        return cls(document.from_data(data, Place("<dict>")))

    def __repr__(self) -> str:
        return f"<Pipeline {self.name}>"

    @property
    def name(self) -> str:
        return self._default.definition.name

    @property
    def doc(self) -> str:
        return self._default.definition.doc

    @property
    def params(self) -> dict[str, Param]:
        """The defaults."""
        return dict(self._default.definition.params)

    @property
    def inputs(self) -> dict[str, DeclaredInput]:
        return {
            name: DeclaredInput(str(own), own.secret, own.format)
            for name, own in self._default.definition.inputs.items()
        }

    @property
    def outputs(self) -> tuple[str, ...]:
        """Their names."""
        return tuple(self._default.definition.outputs)

    @property
    def makes_proof(self) -> bool:
        """False for a plain computation."""
        return bool(self._default.definition.steps)

    def _checked(self, params: Mapping[str, Param], faults: Faults, *, as_part: bool = False) -> Typed:
        definition = load_definition(self._tree, self._library, params, faults)
        typed = check_symbolically(definition, {}, {})
        if not faults:  # a node that was left out may be the very one that checks a claim
            check_flow(typed, as_part=as_part)
        if faults or typed.faults:
            raise PipelineError(faults + typed.faults)
        return typed

    def _with(self, params: Params, *, as_part: bool = False) -> Typed:
        """Loading a model takes longer than verifying its proof, so a nonce or the same params again do not load it."""
        defaults = self.params
        changed = {name: x for name, x in checked_params(defaults, params or {}).items() if x != defaults[name]}
        # The others enter only the statement. Text beyond ASCII is left to the loader, which validates it.
        read = {name: x for name, x in changed.items() if name in self._words or not f"{name}{x}".isascii()}
        typed = self._default
        if read or as_part != self._is_part:
            latest = self._latest
            if latest is None or latest[0] != (read, as_part):
                latest = self._latest = (read, as_part), self._checked(read, Faults(), as_part=as_part)
            typed = latest[1]
        if read != changed:
            typed = copy.copy(typed)
            typed.definition = replace(typed.definition, params=defaults | changed)
        return typed

    @cached_property
    def _words(self) -> set[str]:
        return Source(self._tree, Faults()).words

    def _check(self, params: Params, dims: Dims, specs: Specs) -> Typed:
        """The symbolic check again, with whatever is known of the data."""
        symbolic = self._with(params, as_part=self._is_part)
        definition = symbolic.definition
        binding = Binding(definition, dims or {}, specs or {})
        typed = check_symbolically(definition, binding.dims, binding.descriptors)
        if typed.faults:
            raise PipelineError(typed.faults)
        if definition.version >= 2 and binding.dims:
            require_conditions(symbolic, typed)
        return typed

    @safe_to_fork
    def check(self, *, params: Params = None, dims: Dims = None, specs: Specs = None) -> Checked:
        """What the verifier establishes, and every warning. Needs no data, and raises PipelineError for a fault."""
        typed = self._check(params, dims, specs)
        if refusal := derive(typed).refusal:
            raise PipelineError([refusal])
        if not self._is_part:
            _require_hideable(typed)
        return Checked(typed)

    @safe_to_fork
    def to_networkx(self, *, params: Params = None, dims: Dims = None, specs: Specs = None) -> "networkx.DiGraph[str]":
        """The typed graph, over the names of the inputs and the nodes."""
        from ..language.digraph import to_networkx

        return to_networkx(self._check(params, dims, specs))
