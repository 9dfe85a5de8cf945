"""What a backend provides. It sees primitives and buffers, and never an op or a protocol."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar, Generic, Literal, TypeVar

from ..graph.node import Node
from ..graph.primitives import Kernel
from ..types.dtypes import ALIGNMENT, Bytes

HOST = "host"
# From this size on, a buffer takes whole pages, so that it can move to and from the disk directly.
PAGED_BYTES = 1 << 20

Launch = Callable[[], None]


@dataclass(frozen=True, eq=False)
class Buffer:
    """Planned bytes on one device.

    A buffer of the region `arena` is `offset` bytes into the device's one allocation, and is alive from step `first` to
    step `last`; other buffers use its bytes before and after. A `lasting` one is there too, but keeps its bytes between
    runs. `input` and `output` buffers are the caller's, on the host only, and have a new address in each run.
    One that is `on_disk` takes no memory: the spill file is its arena, and only host steps that stream reach it.
    """

    slot: int
    nbytes: int
    region: Literal["arena", "lasting", "input", "output"]
    first: int
    last: int
    offset: int = 0
    on_disk: bool = False


@dataclass(frozen=True)
class MemoryPlan:
    """Where each node's output and scratch lie on one device. Slots count the buffers from 0."""

    device: str
    buffers: Mapping[Node, Buffer]
    scratch: Mapping[Node, Buffer]
    arena_bytes: int
    spill_bytes: int = 0

    @property
    def all_buffers(self) -> list[Buffer]:
        return [*self.buffers.values(), *self.scratch.values()]

    @property
    def peak_bytes(self) -> int:
        callers = (b for b in self.buffers.values() if b.region in ("input", "output") and not b.on_disk)
        return self.arena_bytes + sum(buffer.nbytes for buffer in callers)

    @property
    def disk_bytes(self) -> int:
        return self.spill_bytes + sum(b.nbytes for b in self.buffers.values() if b.region == "output" and b.on_disk)


class Memory(ABC):
    """One program's buffers on one device."""

    def __init__(self, plan: MemoryPlan) -> None:
        self.plan = plan

    @abstractmethod
    def upload(self, node: Node, data: Bytes) -> None:
        """Set the node's buffer to the host's `data`, which the caller may change once this returns."""

    @abstractmethod
    def download(self, node: Node, out: Bytes) -> None:
        """Wait for earlier launches, and copy the node's buffer to the host's `out`."""

    def download_all(self, copies: Sequence[tuple[Node, Bytes]]) -> None:
        """As `download` of each. A device that can queue copies waits only once."""
        for node, out in copies:
            self.download(node, out)

    def borrow(self, node: Node, array: object) -> bool:
        """In place of `upload`, for an input that is another library's array on a device. False if it is of no use
        where it lies. It stays as it is until `release`.
        """
        return False

    def release(self) -> None:  # noqa: B027
        """Let go of the caller's buffers."""

    def share(self, node: Node) -> Bytes:
        """The node's bytes, without a copy. Only where the backend `shares_host_memory`."""
        raise NotImplementedError

    def adopt(self, node: Node, data: Bytes) -> None:
        """As `upload`, without a copy: `data` stays as it is until the run ends. Only where `share` works."""
        raise NotImplementedError

    @abstractmethod
    def wait(self) -> None:
        """Return when every launch has finished."""

    @abstractmethod
    def poison(self) -> None:
        """Fill the arena with junk, so that a test notices a kernel that reads what was never written."""


MemoryT = TypeVar("MemoryT", bound=Memory)


class Backend(ABC, Generic[MemoryT]):
    """Runs kernels on one device. A constructor that finds no usable device raises ResourceError with the remedy."""

    name: ClassVar[str]
    # Backends with the same `device` share one Memory, and need no copies between them.
    device: str = HOST
    # Each buffer of the arena starts at a multiple of this, and owns the bytes up to the next multiple.
    alignment: int = ALIGNMENT
    # The size past which the engine must split a tensor, if there is one.
    max_buffer_bytes: int | None = None
    # False for a software adapter or a CPU, which `auto` never prefers to the `cpu` backend.
    is_accelerator: bool = False
    # False where the backend's library owns the memory, so that the plan's peak is an estimate.
    follows_memory_plan: bool = True
    # True where the device's memory is this process's, and its Memory can `share` and `adopt`.
    shares_host_memory: bool = False
    # True where compiled kernels stay on disk for later processes.
    keeps_compiled: bool = False
    # Of the kernels in `lower.DEFINITIONS`, those that it runs itself. It gets the others written out.
    own_kernels: ClassVar[tuple[type[Kernel], ...]] = ()

    def __init__(self, threads: int) -> None:
        self.threads = threads

    @abstractmethod
    def describe(self) -> str:
        """The device and the code paths in use, in a line."""

    def scratch_bytes(self, node: Node) -> int:
        """The working memory that the node's kernel needs while it runs, beyond what each thread keeps for a tile."""
        return 0

    def free_bytes(self) -> int | None:
        """What an accelerator has left of its own memory, where it can tell."""
        return None

    def footprint(self, plan: MemoryPlan) -> int:
        """The bytes of the device that `allocate` and a run will take."""
        return plan.peak_bytes

    @abstractmethod
    def allocate(self, plan: MemoryPlan) -> MemoryT: ...

    @abstractmethod
    def compile(self, nodes: Sequence[Node], memory: MemoryT) -> Launch:
        """A function that runs these consecutive kernels in order, on what their operands' buffers hold at that
        time.
        """
