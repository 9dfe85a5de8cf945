"""Items that hold no data. Nothing can be committed to or proved of one, so the digest covers its types and shapes."""

from collections.abc import Mapping
from math import prod
from typing import Any

from ..base.errors import InputError, Rejected, lines_of
from ..language.binding import Binding, as_spec
from ..language.definition import NodeDefinition
from ..language.typecheck import Typed
from ..running.instances import concrete, content
from ..types.fingerprints import fingerprint
from ..types.tensor import Tensor
from .commitments import covered, inputs_behind
from .manifest import Entry


def has_elements(shape: tuple[int, ...]) -> bool:
    return prod(shape) > 0


def empty_entry(symbolic: Typed, binding: Binding, tensors: Mapping[str, Tensor]) -> Entry | None:
    """The manifest's entry, if the item is empty. `binding` has every input, and `tensors` the public ones.

    An item that the pipeline can take is not empty, whatever its shape: it has a proof like any other.
    """
    definition, specs = symbolic.definition, binding.specs
    if any(has_elements(specs[name].shape) for name in definition.secrets) or not covered(definition):
        return None
    names = sorted({*definition.secrets, *inputs_behind(definition, covered(definition))})
    if any(map(_claims_something, definition.steps)):  # which would pass unchecked
        return None
    if all(has_elements(specs[name].shape) for name in names) or _can_take(symbolic, binding):
        return None
    inputs = [(name, *specs[name], () if name in definition.secrets else content(tensors[name])) for name in names]
    secrets = {name: {"dtype": specs[name].dtype.name, "shape": list(specs[name].shape)} for name in definition.secrets}
    empty = {"secrets": secrets, "recipe": fingerprint("empty", inputs).hex()}
    return {"commitments": [], "outputs": {}, "empty": empty}


def _claims_something(step: NodeDefinition) -> bool:
    """A statement, a `sumcheck` or a `check`. An `open` claims nothing until its value is pinned."""
    return step.protocol.proves or (step.protocol.verifies and (step.protocol.draws or not step.op.ports))


def _can_take(symbolic: Typed, binding: Binding) -> bool:
    try:
        concrete(symbolic, binding)
    except InputError:
        return False
    return True


def verified_entry(
    symbolic: Typed, binding: Binding, public: Mapping[str, Tensor], declared: Mapping[str, Any]
) -> Entry:
    """The entry of an item that a manifest calls empty. `declared` is that manifest's word on the secret inputs."""
    if declared.keys() != set(symbolic.definition.secrets):
        raise Rejected("the manifest gives it other secret inputs than the pipeline has")
    try:
        for name, spec in declared.items():
            binding.add(name, as_spec(name, (spec["dtype"], spec["shape"])))
    except InputError as error:
        raise Rejected(*lines_of(error, "the manifest gives it secret inputs that do not fit: ")) from None
    if not (entry := empty_entry(symbolic, binding, public)):
        raise Rejected("the manifest calls it empty, and an item of that shape needs a proof")
    return entry
