import os
import random
import signal
import sys
import tempfile

import pytest
from support import BACKENDS, one_op, usable_backend

# A shell's background job starts with SIGINT ignored, and the commands that tests interrupt would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_configure(config):
    """What one worker compiles serves the others, which inherit this environment. Every run starts with nothing."""
    if not hasattr(config, "workerinput"):
        folder = tempfile.TemporaryDirectory(prefix="proofloom-compiled-")
        config.add_cleanup(folder.cleanup)
        os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", os.path.join(folder.name, "jax"))
        os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")
        os.environ.setdefault("MESA_SHADER_CACHE_DIR", os.path.join(folder.name, "mesa"))


@pytest.fixture
def rng(request):
    """Seeded by the test's name, so a failure repeats."""
    return random.Random(request.node.name)


@pytest.fixture(autouse=True, scope="session")
def own_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(autouse=True)
def pythons_own_recursion_limit():
    """Importing py_ecc raises it a hundredfold, which would hide a recursion that fails for users."""
    sys.setrecursionlimit(1000)


@pytest.fixture(params=["reference", *BACKENDS])
def everywhere(request):
    """Runs one op on each backend in turn, and gives its result as lists."""
    backend = usable_backend(request.param)
    return lambda *args, **attributes: one_op(*args, backend=backend, **attributes).tolist()
