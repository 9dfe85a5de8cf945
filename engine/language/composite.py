"""Ops that users register."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from ..base.errors import Fault
from .builder import BuilderBase
from .op import Attribute, Op
from .references import Value


def _attribute(parameter: inspect.Parameter) -> Attribute:
    """For a typed op, whose annotations or defaults say how a string is to be read."""
    if parameter.annotation in (str, "str") or isinstance(parameter.default, str):
        return Attribute("text", "")
    if parameter.annotation in (int, "int") or type(parameter.default) is int:
        return Attribute("integer", "")
    return Attribute("any", "")


class Composite(Op):
    """A user's op. `rule(builder, *operands, **attributes)` writes it out in other ops, which take its place.

    One that `is_typed` gets its attributes evaluated, and operands that have a `dtype` and a `shape`.
    """

    def __init__(self, function: Callable[..., Any], ports: tuple[str, ...], *, is_typed: bool = False) -> None:
        parameters = [p for p in inspect.signature(function).parameters.values() if p.kind is p.KEYWORD_ONLY]
        attributes = {p.name: _attribute(p) if is_typed else Attribute("any", "") for p in parameters}
        super().__init__(function, attributes, group="Registered", ports=ports)
        self.is_typed = is_typed

    def written(self, builder: BuilderBase, operands: Sequence[Value], attributes: Mapping[str, Any]) -> dict[str, Any]:
        """The document of its body. `builder` holds the inputs."""
        input_count = len(builder.to_dict()["inputs"])
        try:
            results: Any = self.rule(builder, *operands, **attributes)
        except Exception as error:
            raise Fault(f"the registered op {self.name} raised {error!r}") from None
        if not isinstance(results, list | tuple):
            results = [results] if isinstance(results, Value) or results else []
        body = builder.to_dict()
        if len(results) != len(self.ports) or body["outputs"] or body["params"] or len(body["inputs"]) > input_count:
            expected = f"only nodes, and a value returned for each of {list(self.ports)}"
            raise Fault(f"the registered op {self.name} wrote something else", expected)
        for port, result in zip(self.ports, results, strict=True):
            builder.output(port, str(result))
        return builder.to_dict()
