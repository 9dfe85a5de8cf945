"""A run over all items: skipping those that are complete, storing the others, and writing the manifest last."""

import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import nullcontext
from dataclasses import dataclass, field
from pathlib import Path

from ..base.errors import Error, InputError, ResourceError
from ..base.file_state import FileState
from ..base.memory_sizes import available_memory, format_size, parse_size
from ..files.changes import require_unchanged, unchanged
from ..language.binding import Binding
from ..language.typecheck import Typed
from ..planning.allowance import MemoryLimit
from ..planning.plan import Plan
from ..running.executor import Progress
from ..running.instances import concrete
from ..running.seeds import derived
from ..types.tensor import ConvertedTensor, Tensor
from . import manifest
from .commitments import ItemInstance, uncovered_secrets
from .empty import empty_entry, has_elements
from .folder import Folder, Record
from .items import Items
from .proving import Done, Job, Prover, catching

# Runs jobs, and gives each back with its outcome, in any order.
Runner = Callable[[Iterable[Job]], Iterator[tuple[Job, Done | Error]]]

# For the progress bar: what any item costs, as the bytes that take as long.
_ITEM_BYTES = 1 << 16


@dataclass(frozen=True)
class EachResult:
    """`digest` is the value to publish: None if an item has failed, or the pipeline commits to nothing."""

    digest: bytes | None
    # By name, as the manifest has them.
    items: Mapping[str, manifest.Entry] = field(repr=False)
    failed: Mapping[str, Error]
    skipped: tuple[str, ...]
    seconds: float
    # Of the item that took the most memory; None if none ran.
    plan: Plan | None = field(repr=False)
    notes: tuple[str, ...]


class EachRun:
    def __init__(
        self,
        symbolic: Typed,
        binding: Callable[[], Binding],
        items: Items,
        memory_limit: MemoryLimit,
        progress: Progress | None,
        seed: bytes | None,
    ) -> None:
        self._symbolic, self._binding, self._items, self._seed = symbolic, binding, items, seed
        self._allowed = available_memory() if memory_limit is None else parse_size(memory_limit)
        self._memory_limit, self._progress = memory_limit, progress
        self._total = sum(map(self._weight, items.names))
        self._ended = 0
        self._records: dict[str, Record] = {}
        self._failed: dict[str, Error] = {}
        self._skipped: set[str] = set()
        # The files from which each item was read.
        self._files: dict[str, list[FileState]] = {}
        self._plan: Plan | None = None

    def here(self, prover: Prover) -> Runner:
        def outcome(job: Job) -> Done | Error:
            failed: dict[str, Error] = {}
            with catching(failed, job.name):
                return prover.run(job, lambda share, _: self._show(job.name, share))
            return failed[job.name]

        def run(jobs: Iterable[Job]) -> Iterator[tuple[Job, Done | Error]]:
            for job in jobs:
                yield job, outcome(job)
                del job  # before the next one is loaded

        return run

    def run(self, runner: Runner, out: Path | None, suffix: str) -> EachResult:
        definition, names, start = self._symbolic.definition, self._items.names, time.perf_counter()
        folder = Folder(out, names, suffix) if out else None
        with folder.claimed() if folder else nullcontext(list[str]()) as notes:
            for job, outcome in runner(self._jobs(folder)):
                self._keep(job, outcome, folder)
                self._end(job.name)
                del job, outcome
            self._require_one_state()
            failed = {name: self._failed[name] for name in names if name in self._failed}
            entries = {n: {"error": str(failed[n])} if n in failed else self._records[n].entry for n in names}
            digest = manifest.digest_of(entries)
            if folder:
                notes += folder.set_aside_results_of([name for name in names if "empty" in entries[name]])
            if out:
                in_hex = digest.hex() if digest else None
                manifest.write(out, manifest.Manifest(definition.name, definition.params, in_hex, entries))
        notes += [*self._items.notes, *uncovered_secrets(definition)]
        notes += dict.fromkeys(note for record in self._records.values() for note in record.notes)
        seconds = time.perf_counter() - start
        skipped = tuple(sorted(self._skipped - failed.keys()))
        return EachResult(digest, entries, failed, skipped, seconds, self._plan, tuple(notes))

    def _jobs(self, folder: Folder | None) -> Iterator[Job]:
        """The items that are still to run, each loaded only when it is asked for."""
        return filter(None, (self._job(name, folder) for name in self._items.by_shape()))

    def _job(self, name: str, folder: Folder | None) -> Job | None:
        self._show(name)
        with catching(self._failed, name):
            binding = self._binding()
            tensors = binding.read(self._items.inputs(name), self._symbolic.definition.inputs, self._memory_limit)
            self._files[name] = [state for tensor in tensors.values() for state in tensor._files]
            with unchanged(tensors):
                if job := self._unless_settled(name, binding, tensors, folder):
                    return job
        self._end(name)
        return None

    def _unless_settled(
        self, name: str, binding: Binding, tensors: Mapping[str, Tensor], folder: Folder | None
    ) -> Job | None:
        """The item's job, or None if it is empty or complete already."""
        self._require_room(tensors)
        # An empty input that all items share is a mistake, and no property of an item.
        is_hollow = not all(has_elements(tensors[own].shape) for own in self._items.own_inputs)
        if is_hollow and (entry := empty_entry(self._symbolic, binding, tensors)):
            self._records[name] = Record(entry, ())
            return None
        # With one seed, equal items would have equal commitments.
        seed = self._seed and derived(self._seed, "item", name.encode(errors="surrogatepass"))
        job = Job(name, ItemInstance(concrete(self._symbolic, binding)), tensors, seed)
        if folder and (record := folder.finished(job)):
            self._records[name] = record
            self._skipped.add(name)
            return None
        for tensor in tensors.values():
            _ = tensor.data  # a value that does not convert is this item's error, wherever it runs
        return job

    def _require_one_state(self) -> None:
        """A file that changed after its own turn would leave a digest of data that never existed all at once."""
        changes: dict[FileState, Error] = {}
        for state in {state for states in self._files.values() for state in states}:
            try:
                state.require_unchanged()
            except InputError as error:
                changes[state] = InputError(*error.args)
        for name, states in self._files.items():
            for state in filter(changes.__contains__, states):
                self._failed.setdefault(name, changes[state])

    def _require_room(self, tensors: Mapping[str, Tensor]) -> None:
        """Hashing or sending an input makes it dense, before any plan could refuse that."""
        needed = sum(x.nbytes + x.working_bytes for x in tensors.values() if isinstance(x, ConvertedTensor))
        if needed > self._allowed:
            sizes = f"{format_size(needed)} when dense, and the memory allowed is {format_size(self._allowed)}"
            raise ResourceError(f"the inputs take {sizes}")

    def _keep(self, job: Job, outcome: Done | Error, folder: Folder | None) -> None:
        if isinstance(outcome, Error):
            self._failed[job.name] = outcome
            return
        result, instance = outcome.result, job.instance
        commitments = instance.commitments(result.outputs, outcome.contents)
        listed = instance.own(result.outputs)
        if result.zero_knowledge:  # the manifest goes to the verifier, and an unproven output may tell a secret
            listed = {name: tensor for name, tensor in listed.items() if name in result.proven}
        record = Record(manifest.entry(commitments, listed, result.proven), result.notes)
        if self._plan is None or result.plan.peak_bytes > self._plan.peak_bytes:
            self._plan = result.plan
        try:
            require_unchanged(job.tensors)  # a worker saw only a copy
            if folder:
                folder.store(job, outcome, record)
        except InputError as error:  # this item's own, while a full disk ends the run
            self._failed[job.name] = InputError(*error.args)
        else:
            self._records[job.name] = record

    def _weight(self, name: str) -> int:
        return self._items.size(name) + _ITEM_BYTES

    def _end(self, name: str) -> None:
        self._ended += self._weight(name)
        self._show(name)

    def _show(self, name: str, share: float = 0.0) -> None:
        if self._progress:
            self._progress((self._ended + share * self._weight(name)) / self._total, name)
