"""From a document to a Definition, with every fault of form and naming. A used pipeline is loaded the same way."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import PurePath
from typing import Any

from ..base import work_budget
from ..base.errors import Fault, PipelineError, Place
from ..base.limits import MAX_USES_DEPTH
from ..proof.file import Param
from ..types import symbolic
from ..types.descriptor import Descriptor
from . import document, expressions
from .builder import BuilderBase
from .composite import Composite
from .definition import Definition
from .document import Located
from .formulas import Names
from .library import Library
from .linking import link
from .nodes import Call, NodeReader
from .op import known
from .reading import Faults, Misplaced, at, plain_data, typed, with_params
from .references import Operand
from .settings import WRITE_VERSION_2, ProofSettings
from .size import Size
from .source import Source
from .structure import Writer, has_steps
from .words_as_bits import with_words_as_bits


@dataclass
class _Outermost:
    """What the pipeline that is run decides for all that it uses."""

    version: int
    proof: ProofSettings = field(default_factory=ProofSettings)
    param_values: Collection[Param] = ()


@dataclass(frozen=True)
class _Trail:
    """The pipelines and registered ops that are being read, outermost first, and what all of them share."""

    identities: Sequence[str]
    library: Library
    faults: Faults
    size: Size
    outermost: _Outermost

    def into(self, identity: str, place: Place) -> _Trail:
        if identity in self.identities:
            cycle = " -> ".join([*self.identities[self.identities.index(identity) :], identity])
            raise Misplaced(place, Fault(f"a pipeline or an op uses itself: {cycle}"))
        if len(self.identities) > MAX_USES_DEPTH:
            raise Misplaced(place, Fault(f"pipelines may use each other {MAX_USES_DEPTH} deep"))
        return replace(self, identities=[*self.identities, identity])


def load_definition(tree: Located, library: Library, overrides: Mapping[str, Param], faults: Faults) -> Definition:
    identities, size = [library.identity(tree.place.file)], Size(library)
    size.add(tree, overrides, identities)
    with faults.noting(), work_budget.budget(size.values):
        source = Source(tree, faults)
        trail = _Trail(identities, library, faults, size, _Outermost(source.version))
        loader = _Loader(source, trail, source.params(overrides))
        return with_words_as_bits(loader.definition(PurePath(tree.place.file).stem))
    raise PipelineError(faults)


class _Loader:
    """Of one document. The `unevaluated` params depend on the data, so they stay as names, as dimensions do."""

    def __init__(
        self, source: Source, trail: _Trail, params: Mapping[str, Param], unevaluated: Collection[str] = ()
    ) -> None:
        self.source = source
        # It decides what an op's name means.
        self.version = source.version
        self.trail = trail
        self.faults = trail.faults
        self.params = {name: value for name, value in params.items() if name not in unevaluated}
        self.replacements = self.params | {name: f"${name}" for name in unevaluated}
        self.dims = list(dict.fromkeys([*unevaluated, *source.dimensions(self.params)]))
        self.required = source.required(self.params)

    def definition(self, default_name: str, *, has_params: bool = True) -> Definition:
        """The body of a registered op has no params: what its caller wrote has been filled in already."""
        source, trail = self.source, self.trail
        proof = source.settings(self.replacements)
        if len(trail.identities) == 1:
            trail.outermost.proof, trail.outermost.param_values = proof, set(self.params.values())
        symbols = {dim: symbolic.symbol(dim) for dim in self.dims}
        inputs = source.declared_inputs(self.replacements, symbols | self.params)

        values = dict.fromkeys([*source.inputs, *source.nodes])
        names = Names(trail.library.ops, self.version, values, self.replacements, symbols)
        reader = NodeReader(names, trail.library.backends, self.faults, trail.size, self)
        for name, item in source.nodes.items():
            with self.faults.noting(name):
                if name in source.inputs:
                    raise Misplaced(item.key_place, Fault(f"{name!r} is already the name of an input"))
                reader.read(name, self.filled_in(item) if has_params else item)
        flat = link(reader.calls, source.inputs, values, source.top.get("outputs"), self.faults)
        return Definition(
            name=source.text("name", default_name),
            doc=source.text("doc", ""),
            params=self.params,
            dims=self.dims,
            inputs=inputs,
            nodes=flat.nodes,
            outputs=flat.outputs,
            size=trail.size.values,
            version=source.version,
            proof=proof,
            required=list(dict.fromkeys(self.required)),
            outline=flat.outline,
        )

    def filled_in(self, node: Located) -> Located:
        """With each `$name` replaced, except in a pipeline that is written in place, which has params of its own."""
        in_place = node.value.get("uses") if isinstance(node.value, dict) else None
        if in_place is None or not isinstance(in_place.value, dict):
            return with_params(node, self.replacements)
        filled = with_params(node._replace(value=node.value | {"uses": in_place._replace(value="")}), self.replacements)
        return filled._replace(value=filled.value | {"uses": in_place})

    def used(self, node: str, uses: Located, given: Located) -> tuple[Definition, dict[str, Located]]:
        """The pipeline, and those of its params that are given as expressions."""
        is_in_place = isinstance(typed(uses, "`uses`", str, dict), dict)
        if is_in_place:
            tree, title, identity = uses, node, f"{self.trail.identities[-1]}/{node}"
        else:
            tree, title = self.used_file(uses), uses.value
            identity = self.trail.library.identity(tree.place.file)
        trail, source = self.trail.into(identity, uses.place), Source(tree, self.faults)
        if source.version > trail.outermost.version:
            raise Misplaced(uses.place, Fault(f"the pipeline {title!r} needs version 2", hint=WRITE_VERSION_2))
        overrides, unevaluated = self.passed_params(node, title, source, given)
        params = source.params(overrides)
        if is_in_place:
            params = {name: self.params[name] for name in sorted(source.words) if name in self.params} | params
        loader = _Loader(source, trail, params, unevaluated)
        if is_in_place:
            loader.version = self.version
        used = loader.definition(node if is_in_place else PurePath(tree.place.file).stem)
        self.check_security(source, used, uses.place)
        self.required += self.passed_as_required(node, source, used, uses.place)
        return used, unevaluated

    def used_file(self, name: Located) -> Located:
        try:
            with at(name.place):
                tree, faults = self.trail.library.used(name.value, name.place.file)
        except PipelineError as error:
            for fault in error.diagnostics:
                self.faults.append(fault)
            raise Misplaced(name.place, Fault(f"the pipeline {name.value!r} cannot be read")) from None
        for fault in faults:
            self.faults.append(fault)
        return tree

    def passed_params(
        self, node: str, title: str, source: Source, given: Located
    ) -> tuple[dict[str, Param], dict[str, Located]]:
        """Those with a value, and those with an expression."""
        defaults, overrides, unevaluated = source.defaults, {}, {}
        for key, item in self.faults.keys_of(given, f"`with` of {title}", defaults, (), node).items():
            if type(defaults[key]) is int and isinstance(item.value, str):
                unevaluated[key] = item
            else:
                overrides[key] = typed(item, f"the param {key!r}", type(defaults[key]))
            is_bound = item.value == defaults[key] or item.value in self.trail.outermost.param_values
            if not is_bound and key not in source.words:
                message = f"no node of {title} reads {key!r}, so this value would change nothing"
                hint = f"only the outermost params enter the transcript: declare one there, and pass ${key}"
                raise Misplaced(item.place, Fault(message, hint=hint))
        return overrides, unevaluated

    def check_security(self, source: Source, used: Definition, place: Place) -> None:
        """The outermost settings hold throughout, and must not be weaker than what a used pipeline asks for."""
        settings, bits = source.top.get("proof"), self.trail.outermost.proof.security
        written = plain_data(settings) if settings and isinstance(settings.value, dict) else {}
        if used.proof.zero_knowledge and not self.trail.outermost.proof.zero_knowledge:
            message = f"{used.name} asks for zero knowledge, and this proof has none"
            hint = "set `proof.zero_knowledge` in the pipeline that is run"
            if isinstance(param := written["zero_knowledge"], str):
                hint += f", or do without by `with: {{{param.removeprefix('$')}: false}}`"
            raise Misplaced(place, Fault(message, hint=hint))
        if "security" in written and used.proof.security > bits:
            message = f"{used.name} asks for {used.proof.security} bits of security, and this proof has {bits}"
            raise Misplaced(place, Fault(message, hint="raise `proof.security` in the pipeline that is run"))

    def passed_as_required(self, node: str, source: Source, used: Definition, place: Place) -> list[str]:
        """This pipeline's params that stand for required ones of the used pipeline."""
        written = plain_data(self.source.nodes[node].value["with"]) if "with" in self.source.nodes[node].value else {}
        required = []
        for name in used.required:
            text = str(written.get(name, "")) if name in source.defaults else f"${name}"
            if text.startswith("$") and text[1:] in self.params:
                required.append(text[1:])
            elif not used.params[name]:
                hint = f"declare a param here, and pass it as `with: {{{name}: ${name}}}`"
                raise Misplaced(place, Fault(f"{used.name} requires the param {name!r}", hint=hint))
        return required

    def registered(self, op: Composite, call: Call) -> Definition:
        builder = _builder(self.trail.library, call.place)
        operands = [builder.input(name, "bool", "any") for name in call.operands]  # only the names matter
        attributes = {key: _measuring_the_callers(item, builder, call) for key, item in call.attributes.items()}
        with at(call.place):
            body = op.written(builder, operands, attributes)
        return _body(body, self.trail.into(op.name, call.place), call.place)

    def writer(self, op: Composite, call: Call) -> Writer:
        return partial(_typed_body, op, list(call.operands), self.trail, call.place)


def _builder(library: Library, call: Place) -> BuilderBase:
    """For a registered op's body, whose paths are relative to the pipeline that calls it."""
    return BuilderBase(library.ops, folder=library.folder_of(call.file))


def _body(data: Mapping[str, Any], trail: _Trail, place: Place) -> Definition:
    tree = document.from_data(data, place)
    trail.size.add(tree, {}, trail.identities)
    return _Loader(Source(tree, trail.faults), trail, {}).definition(trail.identities[-1], has_params=False)


def _measuring_the_callers(item: Located, builder: BuilderBase, call: Call) -> Any:
    """An attribute's data. What it measures with nvars is the caller's, and becomes one more operand."""
    if isinstance(item.value, list):
        return [_measuring_the_callers(part, builder, call) for part in item.value]
    data = plain_data(item)
    for word in expressions.measured_references(data) if isinstance(data, str) else ():
        name = builder.input(f"measured_{len(call.operands)}", "bool", "any")
        call.operands[str(name)] = item._replace(value=word)
        data = re.sub(rf"\bnvars\s*\(\s*{re.escape(word)}\s*\)", f"nvars({name})", data)
    return data


def _typed_body(
    op: Composite,
    names: Sequence[str],
    trail: _Trail,
    place: Place,
    descriptors: Sequence[Descriptor],
    attributes: Mapping[str, Any],
) -> Definition:
    """Runs long after loading, and in any thread. The op may call itself, since sizes can end the recursion."""
    builder = _builder(trail.library, place)
    operands = [
        Operand.of(builder.input(name, "bool", "any"), descriptor.dtype, tuple(map(known, descriptor.extents)))
        for name, descriptor in zip(names, descriptors, strict=True)
    ]
    inner = trail.into(f"{op.name}, {len(trail.identities)} deep", place)
    inner = replace(inner, faults=Faults(), size=Size(trail.library))
    body = _body(op.written(builder, operands, attributes), inner, place)
    if inner.faults:
        first = inner.faults[0]
        raise Fault(f"in the registered op {op.name}: {first.message}", first.expected, first.found, first.hint)
    if has_steps(body):
        hint = "a protocol must be known without the data, so register this part without typed=True"
        raise Fault(f"the typed op {op.name} wrote a protocol step", hint=hint)
    return body
