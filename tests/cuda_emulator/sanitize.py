"""Runs cases under sanitizers, in a process of their own, since a sanitizer's library must be the first to load."""

import ctypes
import os
import subprocess
import sys
from contextlib import nullcontext
from pathlib import Path

from kernel_cases import CASES, TRANSCRIPT_CASES
from kernel_cases.running import run_node

from proofloom.backends.cupy import CupyBackend
from proofloom.backends.cupy.memory import DeviceMemory
from proofloom.backends.reference import ReferenceBackend

from . import toolchain
from .cases import BRANCHES
from .driver import EmulatedDriver
from .prime_cases import PRIME_BRANCHES, TILED, small_tiles

ADDRESS, THREAD = "address,undefined", "thread"
_LIBRARIES = {ADDRESS: "libasan.so", THREAD: "libtsan.so"}


def run_sanitized(sanitizers, names=(), old="", new=""):
    """Run the named cases, or else all, with `old` changed to `new` in the source of the kernels."""
    environment = {
        **os.environ,
        "LD_PRELOAD": toolchain.ask_compiler(f"-print-file-name={_LIBRARIES[sanitizers]}"),
        "ASAN_OPTIONS": "detect_leaks=0",
        "TSAN_OPTIONS": "halt_on_error=1",
        "OPENBLAS_NUM_THREADS": "1",
    }
    command = [sys.executable, "-m", "cuda_emulator.sanitize", sanitizers, old, new, *names]
    return subprocess.run(command, cwd=Path(__file__).parents[1], env=environment, capture_output=True, text=True)


class _FencedMemory(DeviceMemory):
    """ASan takes the arena for one object, so tell it that only the words of planned buffers may be touched."""

    def __init__(self, plan, device):
        super().__init__(plan, device)
        self._mark("poison", self._arena.ptr, plan.arena_bytes)
        for buffer in plan.all_buffers:
            self._mark("unpoison", self._arena.ptr + buffer.offset, -(-buffer.nbytes // 4) * 4)

    def __del__(self):
        self._mark("unpoison", self._arena.ptr, self.plan.arena_bytes)

    @staticmethod
    def _mark(how, address, nbytes):
        getattr(ctypes.CDLL(None), f"__asan_{how}_memory_region")(ctypes.c_void_p(address), ctypes.c_size_t(nbytes))


class _FencedBackend(CupyBackend):
    def allocate(self, plan):
        return _FencedMemory(plan, self._gpu)


def _main(sanitizers, old, new, *names):
    os.environ.pop("LD_PRELOAD")  # the compiler needs no checking
    driver = EmulatedDriver(sanitizers=sanitizers, fault=(old, new))
    backend = (_FencedBackend if sanitizers == ADDRESS else CupyBackend)(1, driver)
    cases = CASES | BRANCHES | PRIME_BRANCHES | TILED
    # A grind reads a volatile word that others set atomically. CUDA allows that, and ThreadSanitizer does not.
    cases |= {name: node for name, node in TRANSCRIPT_CASES.items() if sanitizers == ADDRESS or "grind" not in name}
    for name in names or cases:
        print(name, flush=True)
        with small_tiles() if name in TILED else nullcontext():
            assert run_node(backend, cases[name]) == run_node(ReferenceBackend(1), cases[name]), name


if __name__ == "__main__":
    _main(*sys.argv[1:])
