"""A typed pipeline as a NetworkX graph. Importing NetworkX is slow, so import this module only where it is needed."""

import networkx as nx

from .checker import Typed
from .definition import Outline, Reference


def to_networkx(typed: Typed) -> "nx.DiGraph[str]":
    """Over the names that the file gives its inputs and nodes, with an edge from each operand to its reader.

    A formula or a used pipeline is one node. Each node has `op`, and `type`, `dtype`, `shape` and `secret` of its first
    port. The first three of those are None where it has no port, or only the data can tell. Where an input leaves a
    choice of type or rank, the nodes show the first choice that fits.
    """
    definition = typed.definition
    inputs = {name: Outline("input", (), Reference(name), name) for name in definition.inputs}
    graph: nx.DiGraph[str] = nx.DiGraph(name=definition.name, outputs=[*definition.outputs])
    for name, (op, _, value, _) in (inputs | dict(definition.outline)).items():
        descriptor = typed.types.get(value) if value else None
        graph.add_node(name, op=op, type=None, dtype=None, shape=None)
        graph.nodes[name]["secret"] = value is not None and value.name in typed.secret_via
        if descriptor:
            shape = tuple(extent if isinstance(extent, int) else str(extent) for extent in descriptor.extents)
            graph.nodes[name].update(type=str(descriptor), dtype=descriptor.dtype.name, shape=shape)
    for name, declared in definition.inputs.items():
        # The type checker tried one choice of several, and the data may make another.
        if declared.extents is None or len(declared.dtypes) > 1:
            graph.nodes[name].update(type=str(declared), dtype=None, shape=None)
    graph.add_edges_from((operand, name) for name, node in definition.outline.items() for operand in node.reads)
    return graph
