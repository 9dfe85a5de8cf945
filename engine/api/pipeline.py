"""The Pipeline class, less the ops and backends that the package wires into it.

What only some calls need is imported inside them, so that a command pays for no other.
"""

import copy
import os
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

from ..base import collector
from ..base.errors import Diagnostic, InputError, PipelineError, Place, unknown_name
from ..base.mapped import file_of
from ..base.paths import user_path
from ..devices.catalog import BackendChoice, Selection
from ..files import archive, writable
from ..files.outputs import PROOF_FILE
from ..files.writers import OUTPUT_FORMATS
from ..language.binding import Binding, checked_params
from ..language.definition import Definition
from ..planning.allowance import MemoryLimit
from ..proof.file import Param, read_header
from ..running.caveats import proof_warnings
from ..running.executor import Progress
from ..running.instances import Inputs, Instance, WithoutProof, as_declared, by_name, concrete, read_inputs
from ..running.kept import STATE_FILE, Committed, Kept, KeptState, pipeline_identity, require_replaceable
from ..running.program import Program, Result
from ..running.seeds import Seed, checked_seed
from ..running.verifier import Proven, load_expectations, proof_bytes, require_expected
from ..running.verifier_cache import VerifierCache
from ..types.tensor import DecodedTensor, DeviceTensor, Tensor
from .loaded import Dims, LoadedPipeline, Params, Specs, safe_to_fork

if TYPE_CHECKING:
    from ..each.running import EachResult

# A scheduler's address, local:N or a distributed.Client; None for this process alone.
ClusterChoice = object


class PipelineBase(LoadedPipeline):
    @cached_property
    def _verifiers(self) -> VerifierCache:
        return VerifierCache()

    def _bound(
        self,
        inputs: Inputs,
        params: Params,
        dims: Dims,
        specs: Specs,
        *,
        partial: bool = False,
        kept: KeptState | None = None,
        memory_limit: MemoryLimit = None,
        kind: type[Instance] = Instance,
    ) -> tuple[Instance, Mapping[str, Any]]:
        """With `partial`, dimensions and specs stand in for the inputs that are not given."""
        symbolic = self._with(params)
        if not partial:
            symbolic.definition.check_required()
        binding = Binding(symbolic.definition, dims or {}, specs or {})
        given = by_name(symbolic.definition, inputs)
        at_hand = kept.inputs_beside(given) if kept else {}
        tensors = read_inputs(symbolic.definition, binding, given, at_hand, memory_limit, partial=partial)
        return kind(concrete(symbolic, binding)), tensors

    def _kept(self, committed: Committed) -> KeptState | None:
        return None if committed is None else KeptState.of(committed, pipeline_identity(self._default.definition))

    @contextmanager
    def _selected(
        self,
        backend: BackendChoice,
        threads: int | None,
        limit: MemoryLimit,
        cluster: ClusterChoice,
        *,
        keep: bool = False,
    ) -> Iterator[Selection]:
        selection = Selection(self._backends, backend, threads)
        if cluster is None:
            yield selection
            return
        from ..cluster import use

        with use.for_tiles(cluster, selection, threads, limit, keep=keep) as spreading:
            yield spreading

    @safe_to_fork
    @collector.paused()
    def compile(
        self,
        dims: Dims = None,
        *,
        specs: Specs = None,
        params: Params = None,
        backend: BackendChoice = "auto",
        threads: int | None = None,
        memory_limit: MemoryLimit = None,
        cluster: ClusterChoice = None,
        trace: bool = False,
        inputs: Inputs = None,
        committed: Committed = None,
        prove: bool = True,
    ) -> Program:
        """Plan for these sizes, once. With `trace`, each step is launched and timed on its own.

        `inputs`, and those that `committed` keeps, are fixed for all of the program's runs.
        """
        kept, kind = self._kept(committed), Instance if prove else WithoutProof
        instance, tensors = self._bound(
            inputs, params, dims, specs, partial=True, kept=kept, memory_limit=memory_limit, kind=kind
        )
        fixed = {name: _fixed(tensor) for name, tensor in tensors.items()}
        with_params = partial(self._with_params, instance)
        with self._selected(backend, threads, memory_limit, cluster, keep=True) as selection:
            return Program(
                instance, selection, memory_limit, {}, trace=trace, fixed=fixed, kept=kept, with_params=with_params
            )

    def _with_params(self, instance: Instance, params: Mapping[str, Param]) -> Instance:
        changed = {**instance.typed.definition.params, **checked_params(self.params, params)}
        return self._bound(instance.circuits, changed, None, instance.specs, partial=True, kind=type(instance))[0]

    @safe_to_fork
    def run(
        self,
        inputs: Inputs = None,
        *,
        params: Params = None,
        dims: Dims = None,
        specs: Specs = None,
        backend: BackendChoice = "auto",
        threads: int | None = None,
        memory_limit: MemoryLimit = None,
        cluster: ClusterChoice = None,
        trace: bool = False,
        progress: Progress | None = None,
        committed: Committed = None,
        prove: bool = True,
        seed: Seed = None,
    ) -> Result:
        """Compile for these inputs, and run once. `committed` is what `commit` gave, or its folder.

        With `prove=False` it computes the outputs alone. With zero knowledge, a secret `seed` of 32 bytes takes the
        place of the operating system's randomness.
        """
        seed = checked_seed(seed)
        kept, kind = self._kept(committed), Instance if prove else WithoutProof
        instance, tensors = self._bound(inputs, params, dims, specs, kept=kept, memory_limit=memory_limit, kind=kind)
        with self._selected(backend, threads, memory_limit, cluster) as selection:
            program = Program(instance, selection, memory_limit, tensors, trace=trace, kept=kept)
            return program._run(tensors, progress, seed=seed)

    @safe_to_fork
    def commit(
        self,
        inputs: Inputs,
        out: str | os.PathLike[str] | None = None,
        *,
        format: str = "npy",
        params: Params = None,
        dims: Dims = None,
        specs: Specs = None,
        backend: BackendChoice = "auto",
        threads: int | None = None,
        memory_limit: MemoryLimit = None,
        cluster: ClusterChoice = None,
        progress: Progress | None = None,
        seed: Seed = None,
        replace: bool = False,
    ) -> Kept:
        """Run the `commit` nodes that these inputs allow, and keep what later proofs need, the inputs included.

        The folder `out` gets the outputs that follow, and the state in `out/private`. A hiding commitment there that
        still allows proofs cannot be made again, so it is given up only with `replace`.
        """
        seed = checked_seed(seed)
        from ..running.budget import REPEATED_BY_SEED
        from ..running.committing import Commitments

        symbolic, folder = self._with(params), None if out is None else user_path(out)
        if format not in OUTPUT_FORMATS:
            raise unknown_name("format", format, OUTPUT_FORMATS)
        given = by_name(symbolic.definition, inputs)
        if folder:
            for name in given.keys() & self.inputs.keys():
                if symbolic.definition.inputs[name].archive:
                    archive.require_outside(given[name], folder)
            writable.require_folder(folder, [f"{name}.{format}" for name in symbolic.proven])
            writable.require_file(folder / STATE_FILE)
            if not replace:
                require_replaceable(folder)
        binding = Binding(symbolic.definition, dims or {}, specs or {})
        tensors = read_inputs(symbolic.definition, binding, given, {}, memory_limit, partial=True)
        commitments = Commitments(symbolic, binding, tensors)
        read = {name: tensors[name] for name in commitments.specs}
        with self._selected(backend, threads, memory_limit, cluster) as selection:
            result = Program(commitments, selection, memory_limit, read)._run(read, progress, seed=seed)
        kept = commitments.keep(result, tensors, self._default, folder, format)
        if seed and kept.openings_left is not None:
            kept.notes += (f"warning: {REPEATED_BY_SEED}",)
            if not folder:  # then nothing at all remembers its openings, and a note is too easily missed
                warnings.warn(REPEATED_BY_SEED, stacklevel=3)
        return kept

    @safe_to_fork
    def run_each(
        self,
        each: Mapping[str, Any],
        inputs: Inputs = None,
        *,
        out: str | os.PathLike[str] | None = None,
        format: str = "npy",
        params: Params = None,
        dims: Dims = None,
        specs: Specs = None,
        backend: BackendChoice = "auto",
        threads: int | None = None,
        memory_limit: MemoryLimit = None,
        cluster: ClusterChoice = None,
        progress: Progress | None = None,
        hidden: bool = False,
        seed: Seed = None,
    ) -> "EachResult":
        """Run once for each item, into the folder `out`. An item's error is not raised, but listed in `failed`.

        `each` gives an input a container, a glob or a mapping of items, and `inputs` are the same for all items.
        With `hidden`, a glob's wildcards match hidden files and folders too.
        """
        from ..each.items import Items
        from ..each.proving import Prover
        from ..each.running import EachRun

        selection, symbolic = Selection(self._backends, backend, threads), self._with(params)
        definition, folder = symbolic.definition, None if out is None else user_path(out)
        definition.check_required()
        if not each:
            raise InputError("each names no input; give one its items, such as {'weights': 'model.safetensors'}")
        if format not in OUTPUT_FORMATS:
            raise unknown_name("format", format, OUTPUT_FORMATS)
        binding = _binder(definition, dims, specs)
        shared = by_name(definition, inputs, [name for name in definition.inputs if name not in each])
        items = Items(definition, definition.inputs, each, shared, folder, hidden=hidden, memory_limit=memory_limit)
        run = EachRun(symbolic, binding, items, memory_limit, progress, checked_seed(seed))
        here = run.here(Prover(selection, memory_limit))
        if cluster is not None:
            from ..cluster import use

            with use.for_items(cluster, selection, threads, memory_limit, here) as runner:
                return run.run(runner, folder, format)
        if selection.preferred:
            selection.first_usable()  # fails once, and not for each item
        return run.run(here, folder, format)

    @safe_to_fork
    def verify(
        self,
        proof: bytes | bytearray | memoryview | str | os.PathLike[str] | None,
        inputs: Inputs = None,
        *,
        params: Params = None,
        expect: Mapping[str, Any] | None = None,
        dims: Dims = None,
        specs: Specs = None,
        backend: BackendChoice = "auto",
        threads: int | None = None,
        memory_limit: MemoryLimit = None,
        each: Mapping[str, Any] | None = None,
        progress: Progress | None = None,
        hidden: bool = False,
    ) -> Proven:
        """The proven outputs, or Rejected. `inputs` are the public ones; `expect`, `dims` and `specs` are pins.

        `proof` may be the folder of `run_each`. Then `each` has the public inputs that differ between its items.
        None is always an error, and is in the type so that a `Result.proof` can be passed as it is.
        """
        selection = Selection(self._backends, backend, threads)
        symbolic = self._with(params)
        definition = symbolic.definition
        if not definition.steps:
            message = "the pipeline has no protocol steps, so it makes no proof and verifies none"
            raise PipelineError([Diagnostic(Place(self._tree.place.file), message)])
        definition.check_required()
        names = [name for name in definition.inputs if name not in definition.secrets]
        given = by_name(definition, inputs, [name for name in names if name not in (each or {})])
        for name in given.keys() & set(symbolic.proven) - definition.inputs.keys():
            raise InputError(f"'{name}' is an output; pin it with --expect {name}=SOURCE (in Python, expect)")
        if not isinstance(expect, Mapping | None):
            raise InputError(f"expect must be a mapping from the outputs' names, not {type(expect).__name__}")
        if isinstance(proof, str | os.PathLike) and os.path.isdir(user_path(proof)):
            from ..each.checking import FolderVerifier

            # A pinned digest would then be that of many commitments, and not of one.
            if definition.version >= 2 and user_path(proof).name == PROOF_FILE:
                raise InputError(f"{os.fspath(proof)} is a folder, and not one proof; rename it if `--each` wrote it")
            checker = FolderVerifier(symbolic, _binder(definition, dims, specs), expect or {}, selection, memory_limit)
            return checker.verify(user_path(proof), each or {}, given, progress, hidden=hidden)
        if each:
            raise InputError("inputs for each item go with a folder, and this proof is not one")
        binding = Binding(definition, dims or {}, specs or {})
        public = binding.read(given, names, memory_limit)
        expected = load_expectations(expect or {}, definition.outputs, symbolic.proven)
        data = proof_bytes(proof)
        instance = Instance(
            as_declared(symbolic, binding, read_header(data.data, definition.secrets, definition.version))
        )

        verifier = self._verifiers.serving(instance, selection, memory_limit, data, public)
        proven = verifier.verify(instance, data, public)
        require_expected(proven, expected)
        proven.warnings += proof_warnings(instance.typed, expected)
        return proven


def _fixed(tensor: Tensor) -> Tensor:
    """It keeps its value if the caller changes the array, or removes the file, that it came from."""
    if type(tensor) in (Tensor, DeviceTensor) and file_of(tensor.data) is None:
        return DecodedTensor(tensor.dtype, tensor.shape, tensor.data.copy(), tensor.form, tensor.quantization)
    detached = copy.copy(tensor)
    detached._files = ()
    return detached


def _binder(definition: Definition, dims: Dims, specs: Specs) -> Callable[[], Binding]:
    """Makes a fresh binding for each item. Wrong dimensions or specs fail here, once."""
    binder = partial(Binding, definition, dims or {}, specs or {})
    binder()
    return binder
