"""`python -m fuzzing FOLDER SECONDS [TARGET]`: each target in turn. FOLDER keeps the corpora and any findings."""

import gc
import os
import subprocess
import sys
from pathlib import Path
from types import FunctionType

import atheris

from . import TARGETS

_HANG_SECONDS = 20
_LARGEST_MIB = 1024
# Coverage steers the fuzzer through these. Following the passes and the backends too would only slow it.
_FOLLOWED = (
    *(f"proofloom.engine.{part}" for part in ("language", "relations", "types", "proof", "each", "files")),
    *(f"proofloom.engine.running.{part}" for part in ("verifier", "kept", "budget")),
    "proofloom.engine.planning.stored",
    "proofloom.models",
    "proofloom.ops",
)


def fuzz(folder, seconds, name):
    os.environ["XDG_CACHE_HOME"] = str(folder / "cache")
    # An editable install has a loader of its own, which `instrument_imports` does not get past.
    for function in gc.get_objects():
        if type(function) is FunctionType and function.__globals__.get("__name__", "").startswith(_FOLLOWED):
            atheris.instrument_func(function)
    target = TARGETS[name]
    corpus = folder / name
    corpus.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(target.seeds()):
        (corpus / f"seed{number}").write_bytes(seed)
    options = {
        "max_total_time": seconds,
        "timeout": _HANG_SECONDS,
        "rss_limit_mb": _LARGEST_MIB,
        "artifact_prefix": f"{folder}/{name}-",
        "print_final_stats": 1,
        "verbosity": 0,
    }

    def one_input(data):
        target.function(data)

    atheris.Setup([name, str(corpus), *(f"-{key}={value}" for key, value in options.items())], one_input)
    atheris.Fuzz()


folder, seconds, *chosen = sys.argv[1:]
if chosen:
    fuzz(Path(folder).absolute(), seconds, *chosen)
# libFuzzer ends its process, so each target has its own.
failed = []
for name in TARGETS:
    print(f"Fuzzing {name}", flush=True)
    if subprocess.call([sys.executable, "-m", __package__, folder, seconds, name]):
        failed.append(name)
sys.exit(f"Findings in {', '.join(failed)}: see {folder}" if failed else 0)
