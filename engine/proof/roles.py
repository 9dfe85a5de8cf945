"""Slicing one protocol into its prover and its verifier.

This comes before any rewrite that could see through a message.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from ..base.errors import Rejected
from ..graph import layout
from ..graph.graph import Graph, Requirement, ancestors
from ..graph.node import Node, Origin, View, originating
from ..graph.primitives import Input, Kernel, Message, Primitive

STATEMENT_KEY = "#statement"
MASK_KEY = "#masks"
# Before an input's name, the key of the values that its quantized codes stand for.
DEQUANTIZED = "#dequantized:"


def message_key(index: int) -> str:
    return f"#message{index}"


def is_users_input(node: Node) -> bool:
    """The engine's own keys are no identifiers."""
    return isinstance(node.primitive, Input) and not node.primitive.key.startswith("#")


@dataclass(frozen=True)
class Deferred(Primitive):
    """In the place of a kernel that takes long to write, until slicing keeps its node. It may not be in a scan's body.

    So a role does not pay for the other's kernels, and a proof that is refused for its sizes or length pays for none.
    """

    name = "deferred"
    write: Callable[[], Kernel]


def _with_deferred_written(graph: Graph) -> Graph:
    def written(node: Node, inputs: tuple[View, ...]) -> Node | None:
        if not isinstance(node.primitive, Deferred):
            return None
        return Node(node.primitive.write(), inputs, node.dtype, node.shape, node.origin)

    return graph.rewrite(written) if any(isinstance(node.primitive, Deferred) for node in graph.nodes) else graph


class Cost(NamedTuple):
    """Elements that a part of the pipeline has the prover commit to, and entries that it looks up."""

    origin: Origin
    committed: int = 0
    lookups: int = 0


class Openings(NamedTuple):
    """A hiding commitment's budget, and its price: the random elements in its lanes, beside those of its table."""

    total: int
    # Those that its own range proof leaves.
    proofs: int
    random_elements: int
    table_elements: int


@dataclass(frozen=True)
class Protocol:
    """An expanded pipeline. Outputs and messages are bytes; a plain computation has no messages."""

    outputs: Mapping[str, View]
    # Conditions on the data, which hold for whoever computes it.
    requirements: Sequence[Requirement]
    messages: Sequence[View]
    checks: Sequence[Requirement]
    security_bits: int | None
    # For each node that commits, the buffers that kept state can supply.
    state: Mapping[str, Sequence[Node]]
    costs: Sequence[Cost] = ()
    # For each node whose commitment hides from only so many openings.
    budgets: Mapping[str, Openings] = field(default_factory=dict)


def prover(protocol: Protocol) -> Graph:
    """What the outputs and the proof depend on."""

    def unwrap(node: Node, inputs: tuple[View, ...]) -> Node | None:
        if not isinstance(node.primitive, Message):
            return None
        with originating(node.origin):
            return (layout.copy(inputs[0]) if inputs[0].offset else inputs[0]).source

    messages = {message_key(index): message for index, message in enumerate(protocol.messages)}
    graph = Graph({**protocol.outputs, **messages}, tuple(protocol.requirements))
    return _with_deferred_written(graph.rewrite(unwrap))


def verifier(protocol: Protocol, proven: Collection[str], secret: Collection[str]) -> Graph:
    """What the checks and the `proven` outputs depend on, with each message read from the proof."""
    keys = {message.source: message_key(index) for index, message in enumerate(protocol.messages)}
    everything = dict.fromkeys([*protocol.requirements, *protocol.checks])
    roots = [*(requirement.failure for requirement in everything), *(protocol.outputs[name] for name in proven)]
    secret = {*secret, MASK_KEY}
    needs_secret: set[Node] = set()
    needs_proof = set(keys)
    for node in ancestors(roots, stop=keys.__contains__):
        sources = set() if node in keys else {view.source for view in node.inputs}
        is_secret = isinstance(node.primitive, Input) and node.primitive.key.removeprefix(DEQUANTIZED) in secret
        if is_secret or sources & needs_secret:
            needs_secret.add(node)
        if sources & needs_proof:
            needs_proof.add(node)

    # A check is never dropped. The type checker refuses a pipeline whose checks or proven outputs need a secret.
    kept = [r for r in everything if r.label or r.failure.source not in needs_secret]
    kept = [_as_rejection(r) if r.failure.source in needs_proof else r for r in kept]
    graph = Graph({name: protocol.outputs[name] for name in proven}, tuple(sorted(kept, key=_written_order)))
    if any(root.source in needs_secret for root in graph.roots):
        raise AssertionError("the verifier depends on a secret input")
    graph = graph.rewrite(
        lambda node, _: Node(Input(keys[node]), (), node.dtype, node.shape, node.origin) if node in keys else None
    )
    return _with_deferred_written(graph)


def _written_order(requirement: Requirement) -> int:
    return requirement.failure.source.serial


def _as_rejection(requirement: Requirement) -> Requirement:
    """What fails on data from a proof is the proof's fault, and not the caller's."""
    return replace(requirement, error=replace(requirement.error, kind=Rejected))
