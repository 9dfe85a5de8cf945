"""The process's one WebGPU device: finding it, its compiled shaders, and what its failures mean to the user."""

import os
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import lru_cache
from typing import Any, NamedTuple

import wgpu

from ...engine.base import aborts
from ...engine.base.errors import ResourceError

MAX_BINDING_BYTES = 128 << 20
OFFSET_ALIGNMENT = 256

# WebGPU's defaults. Left alone, wgpu asks for all that the adapter has, and a shader that needs more would pass here.
DEFAULT_LIMITS = {
    "max-bind-groups": 4,
    "max-buffer-size": 256 << 20,
    "max-storage-buffer-binding-size": MAX_BINDING_BYTES,
    "max-storage-buffers-per-shader-stage": 8,
    "max-uniform-buffer-binding-size": 64 << 10,
    "max-uniform-buffers-per-shader-stage": 12,
    "min-storage-buffer-offset-alignment": OFFSET_ALIGNMENT,
    "min-uniform-buffer-offset-alignment": OFFSET_ALIGNMENT,
    "max-compute-workgroup-storage-size": 16 << 10,
    "max-compute-invocations-per-workgroup": 256,
    "max-compute-workgroup-size-x": 256,
    "max-compute-workgroup-size-y": 256,
    "max-compute-workgroup-size-z": 64,
    "max-compute-workgroups-per-dimension": 65_535,
}

_CACHED_PIPELINES = 512
# Without a driver for one of these wgpu turns to OpenGL, where it does not promise all of WebGPU.
_NATIVE_APIS = ("Vulkan", "Metal", "D3D12")
_DRIVER_REMEDY = (
    "install your GPU's Vulkan driver, or Mesa's with `sudo apt install mesa-vulkan-drivers`"
    if sys.platform == "linux"
    else "update the graphics driver, or run with `--backend cpu`"
)


class Pipeline(NamedTuple):
    compiled: Any
    layout: Any


class Device:
    def __init__(self) -> None:
        adapter = _find_adapter()
        info = adapter.info
        self.is_software: bool = info["adapter_type"] == "CPU"
        self.description = f"{info['device']} through {info['backend_type']}"
        self.is_lost = False
        try:
            self.gpu = adapter.request_device_sync(required_limits=dict(DEFAULT_LIMITS))
        except (RuntimeError, wgpu.GPUError) as error:
            raise ResourceError(
                f"wgsl cannot open {self.description} at WebGPU's default limits ({_cause(error)}); {_DRIVER_REMEDY}"
            ) from None
        self.pipeline = lru_cache(_CACHED_PIPELINES)(self._compile)

    def _compile(self, source: str, writes: int, reads: int) -> Pipeline:
        kinds = ["uniform", *["storage"] * writes, *["read-only-storage"] * reads]
        layout = self.gpu.create_bind_group_layout(
            entries=[
                {"binding": binding, "visibility": wgpu.ShaderStage.COMPUTE, "buffer": {"type": kind}}
                for binding, kind in enumerate(kinds)
            ]
        )
        compiled = self.gpu.create_compute_pipeline(
            layout=self.gpu.create_pipeline_layout(bind_group_layouts=[layout]),
            compute={"module": self.gpu.create_shader_module(code=source), "entry_point": "main"},
        )
        return Pipeline(compiled, layout)

    @contextmanager
    def doing(self, task: str) -> Iterator[None]:
        """Turns a lack of memory and the loss of the device into ResourceError. Anything else is a bug, and stays."""
        try:
            # wgpu aborts if the device is lost while work is submitted or awaited.
            with aborts.meaning(self._loss(task, "wgpu aborted")):
                yield
        except (wgpu.GPUError, RuntimeError, MemoryError) as error:
            cause = _cause(error)
            self.is_lost = not self._answers()
            lacks_memory = any(words in cause.lower() for words in ("out of memory", "not enough memory"))
            if lacks_memory or isinstance(error, wgpu.GPUOutOfMemoryError | MemoryError):
                raise ResourceError(
                    f"{self.description} ran out of memory while {task} ({cause}); "
                    "close other programs that use it, or run with `--backend cpu`"
                ) from None
            if self.is_lost:
                aborts.causes.append(self._loss(task, cause))  # it may also abort when it frees the device
                raise self._loss(task, cause) from None
            raise

    def _loss(self, task: str, cause: str) -> ResourceError:
        return ResourceError(
            f"{self.description} was lost while {task} ({cause}); run again, or run with `--backend cpu`"
        )

    def _answers(self) -> bool:
        """wgpu has no error type for a lost device, but fails to make even an empty command buffer on one."""
        try:
            self.gpu.create_command_encoder().finish()
        except wgpu.GPUError:
            return False
        return True


_opening = threading.Lock()
_shared: Device | None = None


def shared_device() -> Device:
    """The device that all programs share, with its compiled shaders. A lost one is replaced."""
    global _shared
    with _opening:
        if _shared is None or _shared.is_lost:
            _shared = Device()
        return _shared


def _find_adapter() -> Any:
    try:
        with _without_display_complaints():
            preferred = wgpu.gpu.request_adapter_sync(power_preference="high-performance")
            adapters = [preferred] if _is_native(preferred) else wgpu.gpu.enumerate_adapters_sync()
    except (RuntimeError, ValueError, OSError) as error:
        raise ResourceError(f"wgsl found no WebGPU adapter ({_cause(error)}); {_DRIVER_REMEDY}") from None
    native = [adapter for adapter in adapters if _is_native(adapter)]
    if not native:
        raise ResourceError(f"wgsl found no WebGPU adapter, only {preferred.summary}; {_DRIVER_REMEDY}")
    return native[0]


def _is_native(adapter: Any) -> bool:
    return adapter.info["backend_type"] in _NATIVE_APIS


@contextmanager
def _without_display_complaints() -> Iterator[None]:
    """Mesa looks for a Wayland display, and where there is no session libwayland says so on file descriptor 2."""
    with ExitStack() as stack:
        if sys.platform == "linux" and not os.environ.get("XDG_RUNTIME_DIR", "").startswith("/"):
            with suppress(OSError):  # a closed stderr or no folder for temporary files must not cost the device
                stack.enter_context(_stderr_without(b"XDG_RUNTIME_DIR"))
        yield


@contextmanager
def _stderr_without(noise: bytes) -> Iterator[None]:
    """Holds back what is written to file descriptor 2, and then passes on the other lines."""
    with open(os.dup(2), "wb") as stderr, tempfile.TemporaryFile() as held:
        os.dup2(held.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(stderr.fileno(), 2)
            held.seek(0)
            stderr.writelines(line for line in held if noise not in line)


def _cause(error: BaseException) -> str:
    """wgpu's messages span many lines, and end in the cause."""
    lines = str(error).strip().splitlines()
    return lines[-1].strip() if lines else type(error).__name__
