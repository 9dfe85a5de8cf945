"""Matching data, specs and pinned dimensions against a pipeline's inputs."""

import os
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from ..base.errors import Fault, InputError, unknown_name
from ..base.limits import MAX_BITS
from ..base.mapped import file_of
from ..base.paths import user_path
from ..files import archive, circuits, containers, frameworks, interpret, sources, spool
from ..files.sources import Wanted
from ..proof.file import Param, Spec
from ..types import symbolic
from ..types.circuits import Circuit, size_name
from ..types.descriptor import Descriptor
from ..types.dtypes import MAX_SIZE, DType, dtype
from ..types.symbolic import Dim, Solver
from ..types.tensor import ConvertedTensor, DecodedTensor, DeviceTensor, Tensor
from .definition import Definition, InputDefinition
from .settings import unknown_param

_MOST_NAMED = 5

SpecLike = tuple[str | DType, Sequence[int]]

_READ_BY_US = (str, os.PathLike, sources.Loaded, sources.Keyed)
_PARAM_KINDS = {int: "an integer", str: "a string", bool: "true or false"}


def _mapping(what: str, given: object) -> Mapping[str, Any]:
    if not isinstance(given, Mapping):
        raise InputError(f"{what} must be a mapping from names, not {type(given).__name__}")
    return given


def _is_extent(value: object) -> bool:
    return hasattr(value, "__index__") and not isinstance(value, bool) and 0 <= value.__index__() <= MAX_SIZE


def checked_params(defaults: Mapping[str, Param], overrides: Mapping[str, object]) -> dict[str, Param]:
    params = {}
    for name, given in _mapping("params", overrides).items():
        value = given.item() if isinstance(given, np.generic) else given
        if name not in defaults:
            raise unknown_param(name, defaults)
        kind = type(defaults[name])
        if not isinstance(value, int | str) or type(value) is not kind:
            raise InputError(f"the param '{name}' takes {_PARAM_KINDS[kind]}, not {value!r}")
        if isinstance(value, int) and value.bit_length() > MAX_BITS:
            raise InputError(f"the param '{name}' has more than {MAX_BITS} bits")
        params[name] = value
    return params


def as_spec(name: str, spec: SpecLike) -> Spec:
    match spec:
        case [str() | DType() as kind, [*shape]] if all(map(_is_extent, shape)):
            extents = tuple(map(int, shape))
            return Spec(Descriptor(dtype(kind), extents).dtype, extents)
    raise InputError(f"the spec of '{name}' must be a type and a shape, such as ('uint8', [1024]), not {spec!r}")


def named_inputs(
    definition: Definition,
    paths: Sequence[str | os.PathLike[str]],
    given: Mapping[str, Any] | None = None,
    names: Collection[str] | None = None,
) -> dict[str, Any]:
    """Gives each input of `names`, by default all, the tensor of its name in one of these containers.

    An input that is `given` by name keeps that.
    """
    wanted = list(definition.inputs if names is None else names)
    inputs = dict(_mapping("inputs", {} if given is None else given))
    found: dict[str, sources.Keyed] = {}
    for path in paths:
        # What is no container may be data that lacks its NAME=, and secret.
        if not containers.is_container(Path(path)):
            kinds = ", ".join(containers.CONTAINERS)
            raise InputError(f"an input needs its name, as in NAME=SOURCE, unless it is a file of tensors ({kinds})")
        with sources.labelled(os.fspath(path)):
            container = containers.open_container(user_path(path))
            held = [name for name in wanted if name in container.names]
            if not held:
                some = list(container.names)[:5]
                raise InputError(
                    f"none of its tensors, such as {some}, has the name of an input to give ({', '.join(wanted)}); "
                    f"choose one with NAME={os.fspath(path)}:KEY"
                )
        for name in held:
            if name in found and name not in inputs:
                raise InputError(f"input '{name}' is in both {found[name].container.path} and {container.path}")
            found[name] = sources.Keyed(container, name)
    return found | inputs


def _as_input(tensor: Tensor, source: object, loaded: sources.Loaded) -> Tensor:
    """With the files that it came from, and marked as decoded unless its bytes lie in one or were the caller's."""
    if tensor is source or isinstance(tensor, DeviceTensor):
        return tensor
    if not isinstance(tensor, ConvertedTensor) and file_of(tensor.data) is None:
        is_callers = isinstance(loaded.data, np.ndarray) and not isinstance(source, _READ_BY_US)
        if not (is_callers and np.may_share_memory(loaded.data, tensor.data)):
            tensor = DecodedTensor(tensor.dtype, tensor.shape, tensor.data, tensor.form, tensor.quantization)
    tensor._files = loaded.files
    if isinstance(loaded.data, Circuit):
        tensor._circuit_bytes = loaded.data.held_bytes
    return tensor


def load_input(declared: InputDefinition, source: object) -> sources.Loaded:
    label = f"input '{declared.name}'"
    if declared.circuit:
        return circuits.load(label, source, declared.circuit)
    if declared.archive:
        return archive.load(label, source)
    if frameworks.device_type_of(source):
        return sources.Loaded(label, source, interpret.device_array)
    return sources.load(label, source, raw=declared.raw)


def _witnesses(definition: Definition, circuit: str) -> Iterator[str]:
    """The inputs that a statement takes beside this one."""
    for step in definition.steps:
        first, *others = [operand.name for operand in step.operands] or [""]
        if step.protocol.takes_circuit and first == circuit:
            yield from (name for name in others if name in definition.inputs)


class Binding:
    """What is known so far of the inputs' types and of the dimensions. A disagreement is an InputError."""

    def __init__(self, definition: Definition, dims: Mapping[str, int], specs: Mapping[str, SpecLike]) -> None:
        self._definition = definition
        self._solver = Solver()
        self._bound_by: dict[str, str] = {}
        self.specs: dict[str, Spec] = {}
        self.circuits: dict[str, Circuit] = {}
        # For each input that is a circuit's witness, the name of that circuit.
        self._witness_of: dict[str, str] = {}
        for name, value in _mapping("dims", dims).items():
            if name not in definition.dims:
                raise unknown_name("dimension", name, definition.dims)
            if not _is_extent(value):
                raise InputError(f"the dimension '{name}' must be a whole number from 0 up to 2^64 - 1, not {value!r}")
            self._solver.solved[name], self._bound_by[name] = int(value), "as given"
        for name, spec in _mapping("specs", specs).items():
            self.add(name, as_spec(name, spec))

    @property
    def dims(self) -> dict[str, int]:
        solved = self._solver.solved
        return {name: value for name in self._definition.dims if isinstance(value := solved.get(name), int)}

    @property
    def descriptors(self) -> dict[str, Descriptor]:
        inputs = self._definition.inputs
        return {name: inputs[name].descriptor(*spec, self.circuits.get(name)) for name, spec in self.specs.items()}

    def add_circuit(self, name: str, circuit: Circuit) -> None:
        """It gives its sizes, and may give the type and the shape of the input that a node reads beside it."""
        if self.circuits.setdefault(name, circuit).digest != circuit.digest:
            raise InputError(f"input '{name}' was fixed by `compile`, and this one differs; leave it out")
        self.add(name, Spec(circuit.tensor.dtype, circuit.tensor.shape))
        self._solver.solved |= {size_name(name, key): size for key, size in circuit.sizes.items()}
        if circuit.witness:
            for witness in _witnesses(self._definition, name):
                with sources.labelled(f"for the circuit '{name}'"):
                    self.add(witness, Spec(*circuit.witness))
                self._witness_of[witness] = name

    def add(self, name: str, spec: Spec) -> None:
        if name not in self._definition.inputs:
            raise unknown_name("input", name, self._definition.inputs)
        declared = self._definition.inputs[name]
        if self.specs.setdefault(name, spec) != spec:
            raise InputError(f"input '{name}': expected {self.specs[name]}, found {spec}")
        extents = spec.shape if declared.extents is None else declared.extents
        used = sorted({dim for extent in extents for dim in symbolic.names(extent)})
        try:
            if spec.dtype not in declared.dtypes or len(extents) != len(spec.shape):
                raise Fault("")
            for wanted, found in zip(extents, spec.shape, strict=True):
                self._solver.require_equal(wanted, found, Fault(""))
        except Fault:
            known = [
                f"{dim} = {self.dims[dim]} ({self._bound_by.get(dim, 'from this input')})"
                for dim in used
                if dim in self.dims
            ]
            where = f", where {' and '.join(known)}" if known else ""
            raise InputError(f"input '{name}': expected {declared}{where}; found {spec}") from None
        for dim in used:
            self._bound_by.setdefault(dim, f"from input '{name}'")

    def read(
        self, inputs: Mapping[str, Any], names: Collection[str], memory_limit: int | str | None = None
    ) -> dict[str, Tensor]:
        """The inputs of these names, which must be exactly those given."""
        with spool.within(memory_limit):
            return self._read(inputs, names)

    def _read(self, inputs: Mapping[str, Any], names: Collection[str]) -> dict[str, Tensor]:
        definition = self._definition
        for name in _mapping("inputs", inputs).keys() - names:
            if name in definition.inputs:
                raise InputError(f"input '{name}' is secret, so the verifier does not take it")
            raise unknown_name("input", name, names)
        if missing := [f"'{name}' ({definition.inputs[name]})" for name in names if name not in inputs]:
            how = "-i NAME=SOURCE" if len(missing) == 1 else "-i NAME=SOURCE for each, or -i FILE that has them by name"
            more = f" and {len(missing) - _MOST_NAMED} more" if len(missing) > _MOST_NAMED else ""
            raise InputError(f"missing input {', '.join(missing[:_MOST_NAMED])}{more}; give {how} (in Python, inputs)")
        tensors = {}
        if sum(isinstance(source, str) and source == "-" for source in inputs.values()) > 1:
            raise InputError("only one input can come from standard input")
        loaded = {name: load_input(definition.inputs[name], inputs[name]) for name in names}
        for name in names:
            if definition.inputs[name].circuit:
                self.add_circuit(name, loaded[name].data)
        for name in self._reading_order({name: source.is_shapeless for name, source in loaded.items()}):
            tensor = tensors[name] = _as_input(loaded[name].tensor(self._wanted(name)), inputs[name], loaded[name])
            if tensor.form == "ntt" != definition.inputs[name].form:
                raise InputError(
                    f"input '{name}': the tensor is in ntt form; declare the input `form: ntt`, or apply intt"
                )
            if name in self._witness_of:
                self._require_witness(name, Spec(tensor.dtype, tensor.shape), loaded[name].label)
            self.add(name, Spec(tensor.dtype, tensor.shape))
        return tensors

    def _require_witness(self, name: str, found: Spec, label: str) -> None:
        if not found.shape:
            raise InputError(f"{label}: it is one number, and a witness has one for each wire; compute that first")
        if found != (wanted := self.specs[name]):
            other = "circuit" if found.dtype is wanted.dtype else "prime"
            problem = f"the witness is of another {other}: it is {found}, and '{self._witness_of[name]}' has {wanted}"
            raise InputError(f"{label}: {problem}")

    def _reading_order(self, is_shapeless: Mapping[str, bool]) -> Iterator[str]:
        """Data with no shape of its own comes after the inputs that can tell it its dimensions."""
        yield from (name for name in is_shapeless if not is_shapeless[name])
        pending = [name for name in is_shapeless if is_shapeless[name]]
        while pending:
            name = next((name for name in pending if not self._unknowns(name)), None) or min(
                pending, key=self._unknowns
            )
            pending.remove(name)
            yield name

    def has_shape_of(self, name: str, solved: Mapping[str, Dim]) -> bool:
        """Whether the input's shape is known already, with the dimensions that the pipeline `solved`."""
        extents = self._definition.inputs[name].extents
        if name in self.specs or extents is None:
            return name in self.specs
        dims = {dim for extent in self._resolved(name, extents) for dim in symbolic.names(extent)}
        return all(dim in solved and isinstance(self._solver.resolve(solved[dim]), int) for dim in dims)

    def _unknowns(self, name: str) -> int:
        return len({dim for extent in self._wanted(name).extents or () for dim in symbolic.names(extent)})

    def _wanted(self, name: str) -> Wanted:
        declared = self._definition.inputs[name]
        if name in self.specs:
            return Wanted([self.specs[name].dtype], self.specs[name].shape)
        return Wanted(declared.dtypes, declared.extents and self._resolved(name, declared.extents))

    def _resolved(self, name: str, extents: Sequence[Dim]) -> list[Dim]:
        try:
            return [self._solver.resolve(extent) for extent in extents]
        except Fault as fault:
            raise InputError(f"input '{name}': {fault}") from None

    def complete(self, solved: Mapping[str, Dim]) -> None:
        """Give each remaining input the spec that its declaration leaves, with the dimensions that the pipeline
        `solved`.
        """
        for name, declared in self._definition.inputs.items():
            if declared.circuit and name not in self.circuits:
                raise InputError(f"input '{name}' is a circuit, which decides the plan: give its file")
        for dim, value in solved.items():
            # Where the two disagree, the type check names the node.
            with suppress(Fault):
                self._solver.require_equal(symbolic.symbol(dim), value, Fault(""))
        for name, declared in self._definition.inputs.items():
            if name in self.specs:
                continue
            if declared.extents is None or len(declared.dtypes) > 1:
                raise InputError(
                    f"input '{name}' is {declared}: give its data, or a spec such as {name}={declared.dtypes[0]}[8]"
                )
            extents = self._resolved(name, declared.extents)
            if unknown := sorted({dim for extent in extents for dim in symbolic.names(extent)}):
                raise InputError(
                    f"input '{name}' is {declared}: give its data, or the dimension, such as {unknown[0]}=1024"
                )
            self.add(name, as_spec(name, (declared.dtypes[0], [e for e in extents if isinstance(e, int)])))
        # An extent such as 2 ** k could be compared only once another input had bound k.
        for name, spec in self.specs.items():
            self.add(name, spec)
