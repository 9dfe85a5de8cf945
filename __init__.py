"""A declarative engine for proving workflows: one YAML file is the prover and its verifier.

The names are defined in `pipelines/public.py`, which is imported at the first use of one. That takes a while, and the
command line must be ready for Ctrl-C before it.
"""

import os
import sys

if os.name != "posix" or sys.byteorder != "little" or sys.maxsize < 1 << 32:
    raise ImportError(
        "proofloom needs a 64-bit, little-endian Linux or macOS; on Windows, run it under WSL. "
        f"This system is {sys.platform}, {sys.maxsize.bit_length() + 1}-bit and {sys.byteorder}-endian."
    )

__version__ = "0.1.0"
__all__ = [
    "Builder",
    "Checked",
    "DType",
    "DeclaredInput",
    "Descriptor",
    "EachResult",
    "Error",
    "InputError",
    "Kept",
    "Pipeline",
    "PipelineError",
    "Plan",
    "Program",
    "Proven",
    "Rejected",
    "ResourceError",
    "Result",
    "Tensor",
    "dtype",
    "load",
    "loads",
    "read",
    "register_op",
    "write",
]

TYPE_CHECKING = False  # type checkers know it by its name, and `typing` is slow to import

if TYPE_CHECKING:
    from .engine.each.running import EachResult
    from .pipelines.public import (
        Builder,
        Checked,
        DeclaredInput,
        Descriptor,
        DType,
        Error,
        InputError,
        Kept,
        Pipeline,
        PipelineError,
        Plan,
        Program,
        Proven,
        Rejected,
        ResourceError,
        Result,
        Tensor,
        dtype,
        load,
        loads,
        read,
        register_op,
        write,
    )
else:

    def __getattr__(name):
        if name not in (*__all__, "pipelines"):  # importing a submodule binds its name here
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from .engine.base import forks

        with forks.postponed():
            from .pipelines import public

            if name == "EachResult":  # which a single run does not need
                from .engine.each.running import EachResult

                globals()[name] = EachResult
        globals().update({key: getattr(public, key) for key in public.__all__})
        return globals()[name]

    def __dir__():
        return sorted({*globals(), *__all__})
