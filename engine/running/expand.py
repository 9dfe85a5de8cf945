"""From a concretely typed pipeline to its graph of primitives."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from itertools import chain
from math import inf

from ..base.errors import InputError, Rejected
from ..graph import canonical, layout
from ..graph.calls import Scanned, scan
from ..graph.memo import remembering
from ..graph.node import Node, Origin, View, current_origin, originating
from ..graph.primitives import Input
from ..language.definition import NodeDefinition, Reference
from ..language.op import Expanding, known
from ..language.structure import Repeated
from ..language.typecheck import Typed
from ..proof.channel import STATE_BYTES, Channel
from ..proof.hiding import HidingChannel
from ..proof.roles import STATEMENT_KEY, Protocol
from ..types.descriptor import Descriptor
from ..types.dtypes import G1, UINT8
from .canonical_order import expansion_order, with_equal_nodes_merged
from .digests import verifier_prints


def _inside(node: NodeDefinition, *scopes: str, loop: Origin | None = None) -> AbstractContextManager[None]:
    """`loop` is the repetition whose body has the node."""
    path, pin = (f"{loop.path}/{node.name}", node.pin or loop.pin) if loop else (node.name, node.pin)
    outermost, *inner = path.split("/")
    return originating(Origin(outermost, node.op.name, node.place, pin, (*inner, *scopes)))


def _input(name: str, descriptor: Descriptor, expanding: Expanding) -> View:
    """Other types are validated as they are read. Points are as they are decoded, which is the same work."""
    shape = tuple(map(known, descriptor.extents))
    view = Node(Input(name), (), descriptor.dtype, shape).view
    if descriptor.dtype is not G1:
        return view
    points, failure = canonical.decode(layout.to_bytes(view), G1, shape)
    assert failure is not None
    expanding.require(failure, shape, InputError, canonical.requirement(G1))
    return points


def _expand_nodes(
    typed: Typed,
    expanding: Expanding,
    values: dict[Reference, View],
    follow: Callable[[str], None] | None = None,
    loop: Origin | None = None,
) -> None:
    """`values` has the inputs, and gets the nodes' results. `follow` is told of each that a statement may need."""
    for node, is_stated in expansion_order(typed):
        with _inside(node, loop=loop):
            operands, attributes = [values[reference] for reference in node.operands], typed.attributes[node.name]
            expanding.secret_operands = [reference.name in typed.secret_via for reference in node.operands]
            expanding.operand_types = [typed.types[reference] for reference in node.operands]
            expanding.data_error = Rejected if node.name in typed.statements.fields else InputError
            results: View | Sequence[View]
            if isinstance(node.op, Repeated):
                results = _expand_repeated(node.op, typed.bodies[node.name], expanding, operands, attributes["count"])
            else:
                results = node.op.expand(expanding, *operands, **attributes)
        for port, view in enumerate([results] if isinstance(results, View) else results):
            promised = typed.types[Reference(node.name, port)]
            assert (canonical.outer_type(view.dtype), view.shape) == (promised.dtype, promised.shape), (
                f"{node.op.name} broke its type rule"
            )
            values[Reference(node.name, port)] = view
        if follow and is_stated:
            with _inside(node):
                follow(node.name)


def _expand_repeated(
    op: Repeated, body: Typed, expanding: Expanding, operands: Sequence[View], count: int
) -> list[View]:
    given, loop = dict(zip(op.used.inputs, operands, strict=True)), current_origin()
    shared = [name for name in given if name not in op.carried and name not in op.scanned]
    groups = (op.carried, op.scanned, shared)

    def step(*views: list[View]) -> Scanned:
        values = dict(zip(map(Reference, chain(*groups)), chain(*views), strict=True))
        inner = replace(expanding, requirements=[])
        _expand_nodes(body, inner, values, loop=loop)
        results = {name: values[reference] for name, reference in body.definition.outputs.items()}
        return Scanned([results[n] for n in op.carried], [results[n] for n in op.stacked], inner.requirements)

    carried, scanned, unchanged = ([given[name] for name in group] for group in groups)
    last, stacked, requirements = scan(step, carried, scanned, unchanged, count)
    expanding.requirements += requirements
    by_name = dict(zip([*op.carried, *op.stacked], [*last, *stacked], strict=True))
    return [by_name[port] for port in op.ports]


def _reveal_outputs(typed: Typed, channel: HidingChannel, values: dict[Reference, View]) -> None:
    """A proven output may follow from hidden values. They go in the order that the statement has them."""
    definition, public = typed.definition, verifier_prints(typed)
    references = {
        definition.outputs[name] for name in typed.proven if definition.outputs[name].name in definition.nodes
    }
    revealed: dict[tuple[bytes, int], View] = {}
    for reference in sorted(references, key=lambda reference: (public[reference.name], reference.port)):
        key = public[reference.name], reference.port
        with _inside(definition.nodes[reference.name]):
            values[reference] = revealed[key] = revealed.get(key) or channel.revealed(values[reference])


@remembering()
def expand(typed: Typed, *, outputs_only: bool = False) -> Protocol:
    """`outputs_only` leaves out what is proven at the end, which is most of a statement and which no output reads."""
    if typed.statements.fields:
        typed = with_equal_nodes_merged(typed)
    definition, steps = typed.definition, typed.definition.steps
    values: dict[Reference, View] = {}
    statement, proof = Node(Input(STATEMENT_KEY), (), UINT8, (STATE_BYTES,)).view, definition.proof
    channel = HidingChannel(statement, proof.security) if proof.zero_knowledge else Channel(statement)
    expanding = Expanding(channel, version=definition.version, proof=definition.proof)
    lowering = typed.statements.lowering
    follow = lowering(expanding, typed, values).follow if lowering else None
    for name, declared in definition.inputs.items():
        with originating(Origin(name, "input", declared.place)):
            values[Reference(name)] = _input(name, typed.types[Reference(name)], expanding)
    if follow:
        for name in sorted(definition.secrets):  # as the statement has them
            with originating(Origin(name, "input", definition.inputs[name].place)):
                follow(name)
    if steps:
        with _inside(steps[0], "statement"):
            for name in sorted(definition.inputs.keys() - definition.secrets):
                channel.observe(values[Reference(name)])
            channel.confirm_state("statement", "the proof was made for another pipeline, other params or other inputs")
    _expand_nodes(typed, expanding, values, follow)
    if outputs_only and not proof.zero_knowledge:
        expanding.at_end.clear()
    for origin, action in expanding.at_end:
        with originating(origin):
            action()
    if isinstance(channel, HidingChannel):
        _reveal_outputs(typed, channel, values)
    if steps:
        with _inside(steps[-1]):
            channel.close(expanding.requirements)
        with _inside(steps[-1], "seal"):
            channel.confirm_state("seal", "a message of the proof was changed")

    outputs = {}
    for name, reference in definition.outputs.items():
        view = values[reference]
        with (
            _inside(definition.nodes[reference.name])
            if reference.name in definition.nodes
            else originating(view.source.origin)
        ):
            outputs[name] = canonical.encode(view)
    security = None if channel.security_bits == inf else int(channel.security_bits)
    protocol = Protocol(
        outputs,
        expanding.requirements,
        channel.messages,
        channel.checks,
        security,
        expanding.state,
        expanding.costs,
        expanding.budgets,
    )
    return channel.completed(protocol) if isinstance(channel, HidingChannel) else protocol
