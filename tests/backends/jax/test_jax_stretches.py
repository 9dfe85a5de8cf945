"""Kernels that run again and again become a few executables, with the same bytes."""

import random
import threading
from collections import Counter
from functools import partial

import numpy as np
import pytest
from gpu_cases import only_quick
from kernel_cases import CASES, expected
from kernel_cases.running import run_node

import proofloom
from proofloom.backends.jax import JaxBackend, blocks, stretches, tape
from proofloom.backends.jax.access import capacity
from proofloom.backends.jax.tiles import ACCELERATOR_SIZES
from proofloom.engine.graph.primitives import Kernel


class Eager(JaxBackend):
    def __init__(self):
        super().__init__(1)
        self.seconds_before_stretches = 0


@pytest.fixture
def dispatches(monkeypatch):
    """The calls of executables, as `blocks` and `stretches`."""
    counts = Counter()

    def counting(kind, find, *key):
        executable = find(*key)

        def call(*arrays):
            counts[kind] += 1
            return executable(*arrays)

        call.memory_analysis = executable.memory_analysis
        return call

    monkeypatch.setattr(blocks, "executable", partial(counting, "blocks", blocks.executable))
    monkeypatch.setattr(tape, "compiled", partial(counting, "stretches", tape.compiled))
    return counts


QUICK = ["reduce-dot", "hash-19x131+0", "word_program-edges-uint64"]
ONE_OF_EACH_KIND = list({(node.primitive.name, node.dtype.bit_width): name for name, node in CASES.items()}.values())


def thrice(dispatches):
    """A backend whose launch runs until its stretches are ready, and then once more, which alone is counted."""

    class Thrice(Eager):
        def compile(self, nodes, memory):
            launch = super().compile(nodes, memory)
            return lambda: (launch(), launch(), stretches.wait_for_compiler(), dispatches.clear(), launch())

    return Thrice()


@pytest.mark.parametrize("name", only_quick(list(dict.fromkeys(QUICK + ONE_OF_EACH_KIND)), QUICK))
def test_case_as_a_stretch(name, dispatches):
    assert run_node(thrice(dispatches), CASES[name]) == expected(name)
    assert name not in QUICK or dispatches == {"stretches": 1}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", ["map-boxes-uint8", "select_bits-binary_field_ghash-9x37"])
def test_a_kernel_of_many_blocks_in_pieces(name, dispatches, monkeypatch):
    monkeypatch.setattr(stretches, "MAX_BLOCKS", 7)
    backend = thrice(dispatches)
    backend.tile_sizes, backend.footprint = (4, 32), lambda plan: 1 << 30
    assert run_node(backend, CASES[name]) == expected(name)
    assert dispatches["stretches"] > 2 and not dispatches["blocks"]


def chain(backend):
    """A function that runs a few kernels on new data, and checks them against `cpu`."""
    builder, rng = proofloom.Builder(), np.random.default_rng(0)
    x, y = (builder.input(name, "uint32", [40]) for name in "xy")
    both = builder.bitwise_and(x, y)
    builder.output("both", both)
    builder.output("more", builder.bitwise_xor(both, x))
    pipeline = builder.build()
    program = pipeline.compile(backend=backend)

    def run():
        inputs = {name: rng.integers(0, 1 << 32, 40, np.uint32) for name in "xy"}
        assert program.run(inputs).outputs == pipeline.run(inputs, backend="cpu").outputs

    return run


def test_no_run_waits_for_the_compiler(dispatches):
    run, may_compile = chain(Eager()), threading.Event()
    stretches._compiler.submit(may_compile.wait, 60)
    run(), run(), run()
    assert not dispatches["stretches"]
    may_compile.set()
    stretches.wait_for_compiler()
    dispatches.clear()
    run(), run()
    assert dispatches == {"stretches": 2}


@pytest.mark.parametrize(("seconds", "room", "earlier_runs"), [(0, 1 << 30, 1), (3600, 1 << 30, 3), (0, 0, 3)])
def test_no_stretch_for_one_run_few_seconds_or_too_little_room(seconds, room, earlier_runs, dispatches):
    backend = Eager()
    run = chain(backend)
    backend.seconds_before_stretches, backend.footprint = seconds, lambda plan: room
    for _ in range(earlier_runs):
        run()
    stretches.wait_for_compiler()
    may_compile = threading.Event()
    stretches._compiler.submit(may_compile.wait, 60)
    run()
    may_compile.set()
    stretches.wait_for_compiler()
    assert set(dispatches) == {"blocks"}


@pytest.mark.parametrize(
    ("name", "dims", "params"),
    [
        ("file-opening", {"n": 32 << 20}, {}),
        pytest.param("hash-preimages", {"n": 1 << 12, "k": 64}, {"hash": "blake3"}, marks=pytest.mark.full),
    ],
)
def test_a_proof_takes_few_stretches(name, dims, params):
    """With an accelerator's tiles. The kernels are only recorded, since XLA would compile them for minutes."""
    backend = Eager()
    backend.tile_sizes = ACCELERATOR_SIZES
    schedule = proofloom.load(name).compile(dims, params=params, backend=backend)._compiled.schedule
    kernels = [node for node in schedule.order[schedule.set_up :] if isinstance(node.primitive, Kernel)]
    symbols = {node: tape.Symbol((capacity(node.nbytes) // 4,)) for node in schedule.order}
    groups = list(stretches._groups(kernels, backend._kernel, symbols))
    assert [each.node for group in groups for each in group] == kernels
    parts = [tape._cut([call for each in group for call in each.calls], stretches.MAX_BLOCKS) for group in groups]
    assert sum(len(list(each)) for each in parts) <= 200


@pytest.mark.full
def test_a_proof_from_stretches_equals_that_of_cpu(dispatches):
    pipeline, rng = proofloom.load("file-opening"), random.Random(0)
    program, counts = pipeline.compile({"n": 3000}, backend=Eager()), []
    for _ in range(4):
        inputs = {"data": rng.randbytes(3000)}
        dispatches.clear()
        assert program.run(inputs).proof == pipeline.run(inputs, backend="cpu").proof
        counts.append(dispatches.total())
        stretches.wait_for_compiler()
    assert 10 * counts[-1] <= counts[0]
