"""The kernels on words and packed bits, past the sizes of the shared cases, and under limits."""

from dataclasses import replace

import pytest
from gpu_cases import by_reference, only_quick, unfilled
from kernel_cases import GRID_CASES, expected
from kernel_cases.elements import holding
from kernel_cases.packed import random_word_node, word_program
from kernel_cases.running import run_node
from support import BACKENDS, usable_backend

from proofloom.backends import CATALOG
from proofloom.backends.cupy import word_program as cupy_program
from proofloom.backends.reference import ReferenceBackend
from proofloom.engine.base.errors import ResourceError
from proofloom.engine.devices.catalog import Selection
from proofloom.engine.graph import primitives as p
from proofloom.engine.graph.graph import Graph
from proofloom.engine.graph.node import Node
from proofloom.engine.graph.packed import product_grid
from proofloom.engine.planning.compiler import compile_graph
from proofloom.engine.planning.passes.tiling import largest_buffer, tile
from proofloom.engine.running.executor import Executor
from proofloom.engine.types.dtypes import GHASH, UINT32, UINT64

OP = p.WordOp


@pytest.fixture(params=BACKENDS)
def backend(request):
    return usable_backend(request.param)


def compiled(graph, backend):
    return compile_graph(graph, ["out"], Selection(CATALOG, backend, 1))


def computed(graph, backend):
    executor = Executor(*compiled(graph, backend)[:2])
    executor.poison()
    return executor.run({})["out"].tobytes()


def graph_of(node):
    return Graph({"out": node.view})


def test_the_reference_follows_the_contract_on_a_program_worked_by_hand():
    """Each step adds its input to the carried word, and also gives that sum rotated, masked and flipped."""
    code = [(OP.LOAD, 0, 0, 0), (OP.LOAD, 1, 1, 0), (OP.ADD, 0, 0, 1), (OP.STORE, 0, 0, 0), (OP.ROTATE, 1, 0, 4)]
    code += [(OP.CONSTANT, 0, 0xFF, 0), (OP.AND, 1, 1, 0), (OP.XOR, 1, 1, 0), (OP.STORE, 1, 1, 0)]
    operands = holding(UINT32, [1, 2], [0xF0000000, 1]), holding(UINT32, [2, 1, 2], [1, 2, 0x20000001, 4])
    wanted = holding(UINT32, [8], [0xF0000001, 3, 0xE0, 0xCF, 0x10000002, 7, 0xDE, 0x8F])
    assert by_reference(Node(word_program(code, 2, 2), operands, UINT32, (2, 2, 2))) == wanted.source.primitive.data


def test_a_program_past_the_loop_cap_with_many_registers(backend, rng):
    node = random_word_node(rng, UINT64, 2, 3, 300, 500, 2, registers=2000, length=70_000)
    assert run_node(backend, node) == by_reference(node)


def test_more_steps_than_one_dispatch_holds(backend, rng):
    node = random_word_node(rng, UINT32, 400, 2, 1, 3, 1, length=200)
    assert run_node(backend, node) == by_reference(node)


def test_more_lanes_than_the_scratch_holds_on_wgsl(rng, monkeypatch):
    backend, node = usable_backend("wgsl"), random_word_node(rng, UINT64, 3, 2, 3, 4, 150)
    monkeypatch.setattr(backend, "limits", replace(backend.limits, register_bytes=2800, loop_iterations=30))
    assert backend.scratch_bytes(node) == 2800
    assert run_node(backend, node) == by_reference(node)


def test_more_lanes_than_the_scratch_holds_on_cupy(rng, monkeypatch):
    backend, node = usable_backend("emulated cupy"), random_word_node(rng, UINT64, 3, 2, 3, 4, 150)
    monkeypatch.setattr(cupy_program, "MAX_SCRATCH_BYTES", 2800)
    assert backend.scratch_bytes(node) == 2800
    assert run_node(backend, node) == by_reference(node)


def test_more_rows_and_lanes_than_a_tile_holds_on_jax(rng, monkeypatch):
    backend, node = usable_backend("jax"), random_word_node(rng, UINT64, 2, 11, 19, 21, 10)
    monkeypatch.setattr(backend, "tile_sizes", (4, 16))
    assert run_node(backend, node) == by_reference(node)


@pytest.mark.parametrize("name", only_quick(GRID_CASES, ["product_grid-2x0", "product_grid-3x8", "product_grid-5x19"]))
def test_a_product_grid(backend, name):
    assert computed(graph_of(GRID_CASES[name]), backend) == expected(name)


@pytest.mark.parametrize("variables", [3, 7])
def test_the_definition_of_a_grid_takes_memory_in_proportion_to_its_tables(variables):
    a, b = (unfilled(GHASH, 1 << variables, 1 << 14) for _ in "ab")
    graph = Graph({"out": product_grid(a, b, unfilled(GHASH, 1 << 14))})
    backend = usable_backend("jax")
    memory = compiled(graph, backend).schedule.memory[backend.device]
    assert memory.peak_bytes < 3 * (a.nbytes + b.nbytes)


@pytest.mark.parametrize("spills", [False, True])
@pytest.mark.parametrize("limit", [128, 200, 1024])
def test_tiles_give_the_same_bytes(rng, limit, spills):
    programs = [
        random_word_node(rng, t, *sizes) for t in (UINT32, UINT64) for sizes in [(7, 3, 2, 5, 41), (40, 1, 9, 2, 3)]
    ]
    for node in [*programs, *(node for node in GRID_CASES.values() if node.nbytes < 16 * limit)]:
        tiled = tile(graph_of(node), limit, spills=spills)
        assert all(largest_buffer(each) <= limit for each in tiled.nodes if isinstance(each.primitive, p.Kernel))
        assert computed(tiled, ReferenceBackend(1)) == by_reference(node), node


def test_a_lane_over_a_backends_limit_is_refused_and_one_over_a_tile_stays_whole(rng):
    graph = graph_of(random_word_node(rng, UINT64, 2, 1, 3, 40, 2))
    with pytest.raises(ResourceError, match="runs a program on 320 bytes at once"):
        tile(graph, 256)
    assert tile(graph, 256, spills=True) is graph
