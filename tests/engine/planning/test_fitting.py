"""Under a memory limit, every run gives the bytes that it gives without one."""

import errno
import gc
import os
import random
import re
import shutil
import signal
import stat
import subprocess
import sys
from math import prod
from pathlib import Path

import numpy as np
import pytest
from kernel_cases import CASES, expected
from kernel_cases.running import run_node
from random_pipelines import random_pipeline
from support import usable_backend
from test_tiling import random_kernel, splits_at

import proofloom
from proofloom.backends import CATALOG
from proofloom.backends.cpu import CpuBackend
from proofloom.cli import execute
from proofloom.engine.base import mapped
from proofloom.engine.devices import spill_file
from proofloom.engine.devices.catalog import Selection
from proofloom.engine.graph.graph import Graph
from proofloom.engine.planning import fitting
from proofloom.engine.planning.compiler import described, placed
from proofloom.engine.planning.passes import schedule
from proofloom.engine.planning.passes.locality import depth_first
from proofloom.engine.planning.passes.tiling import tile
from proofloom.engine.running.executor import Executor
from proofloom.engine.types.tensor import DecodedTensor

KIB, MIB = 1 << 10, 1 << 20
GHASH = "binary_field_ghash"
FILE_OPENING = proofloom.load("file-opening")


class Card(CpuBackend):
    """Has memory of its own, so that its buffers leave for the host's."""

    device, is_accelerator = "card", True

    def __init__(self, free=None):
        super().__init__(1)
        self.free_bytes = lambda: free


@pytest.fixture
def free_steps(monkeypatch):
    """Small inputs then fit in tiles too, where the steps would otherwise outweigh them."""
    monkeypatch.setattr(fitting, "_STEP_BYTES", 200)
    monkeypatch.setattr(fitting, "_OPERAND_BYTES", 0)


def smallest_limit(pipeline, inputs, **options):
    with pytest.raises(proofloom.ResourceError, match="no plan fits") as refusal:
        pipeline.run(inputs, memory_limit=1, **options)
    return int(re.search(r"smallest limit that works is .* \((\d+) bytes", str(refusal.value))[1])


def random_file(folder, size, name="data.bin"):
    (folder / name).write_bytes(random.Random(size).randbytes(size))
    return folder / name


def saved(folder, **specs):
    """A file of random data for each `(dtype, shape)`."""
    for seed, (name, (dtype, shape)) in enumerate(specs.items()):
        data = np.random.default_rng(seed).normal(size=shape).astype("f4") if dtype == "float32" else f"random:{seed}"
        proofloom.write(folder / f"{name}.npy", {name: proofloom.read(data, dtype, shape)})
    return {name: folder / f"{name}.npy" for name in specs}


def within_budget(node, backend, tile_bytes, budget):
    selection = Selection(CATALOG, backend, 1)
    graph = depth_first(tile(Graph({"out": node.view}), tile_bytes, spills=True), tile_bytes)
    budgets = schedule.Budget(tile_bytes, dict.fromkeys(["host", backend.device], budget))
    compiled = described(schedule.schedule(*placed(graph, selection), ["out"], budgets), selection)
    executor = Executor(compiled.schedule, compiled.estimates)
    executor.poison()
    return executor.run({})["out"].tobytes()


@pytest.mark.full
def test_kernel_cases_with_nothing_kept_in_memory(monkeypatch):
    monkeypatch.setattr(schedule, "_WORTH_MOVING", 1)
    for name, node in CASES.items():
        if splits_at(node, 512):
            assert within_budget(node, CpuBackend(1), 512, 0) == expected(name), name


@pytest.mark.parametrize("seed", [*range(3), *(pytest.param(seed, marks=pytest.mark.full) for seed in range(3, 40))])
def test_random_kernels_in_random_budgets(seed, monkeypatch):
    monkeypatch.setattr(schedule, "_WORTH_MOVING", 1)
    monkeypatch.setattr("proofloom.engine.planning.passes.tiling.tables._SEEK_BYTES", 1)
    rng = random.Random(seed)
    for number in range(50):
        node, backend, size = random_kernel(rng), rng.choice([CpuBackend(1), Card()]), rng.choice([128, 256, 1024])
        budget = rng.choice([0, 2, 5, 20]) * size
        assert within_budget(node, backend, size, budget) == run_node(CpuBackend(1), node), number


@pytest.mark.parametrize("seeds", [range(25), pytest.param(range(25, 600), marks=pytest.mark.full)])
def test_random_pipelines_at_their_smallest_limit(seeds, monkeypatch):
    for module, name, value in ((schedule, "_WORTH_MOVING", 1), (fitting, "_LEAST_TILE_BYTES", 256)):
        monkeypatch.setattr(module, name, value)
    monkeypatch.setattr(fitting, "_STEP_BYTES", 1)
    monkeypatch.setattr(fitting, "_OPERAND_BYTES", 0)
    fitted = 0
    for seed in seeds:
        document, inputs = random_pipeline(seed)
        pipeline, backend = proofloom.Pipeline.from_dict(document), Card() if seed % 2 else "cpu"
        whole = pipeline.run(inputs, backend=backend)
        if whole.plan.peak_bytes > 1 and any(x.nbytes for x in whole.outputs.values()):  # or else any limit may do
            result = pipeline.run(
                inputs, backend=backend, memory_limit=smallest_limit(pipeline, inputs, backend=backend)
            )
            assert result.outputs == whole.outputs, seed
            fitted += result.plan.fitting is not None
    assert fitted > len(seeds) // 4


SHIPPED = {
    "select-commit-open": {"witness": (GHASH, [200_001]), "weights": (GHASH, [128])},
    "select-pedersen-open": {"witness": (GHASH, [1 << 15]), "weights": (GHASH, [128])},
    "weights-opening": {"weights": ("float32", [1000, 501])},
    "linear-layer": {"w": ("int32", [512, 700]), "x": ("int32", [3, 512])},
    "ring-mul": {"a": ("goldilocks", [999, 256]), "b": ("goldilocks", [999, 256])},
    "lattice-commit": {"message": ("goldilocks", [100, 256])},
}


@pytest.mark.parametrize("name", [*SHIPPED, "and-gates"])
def test_shipped_pipelines(name, tmp_path, free_steps):
    pipeline = proofloom.load(name)
    inputs = saved(tmp_path, **SHIPPED.get(name, dict.fromkeys("ab", ("uint64", [3000]))))
    if name == "and-gates":
        inputs["c"] = np.load(inputs["a"]) & np.load(inputs["b"])
    whole = pipeline.run(inputs, backend="cpu", threads=1)
    limit = whole.plan.peak_bytes * 4 // 5
    result = pipeline.run(inputs, backend="cpu", threads=1, memory_limit=limit)
    assert result.plan.fitting and result.plan.peak_bytes <= limit
    assert (result.proof, result.outputs) == (whole.proof, whole.outputs)


@pytest.mark.parametrize(("field", "point_field"), [("koalabear", "koalabear_ext4"), ("goldilocks", "goldilocks_ext2")])
def test_ligerito_over_a_prime_field(field, point_field, tmp_path, free_steps):
    pipeline = proofloom.loads(f"""
    inputs: {{table: {{dtype: {field}, shape: [n], secret: true}}}}
    nodes:
      commitment: {{op: commit, inputs: [table], with: {{scheme: ligerito}}}}
      point: {{op: challenge, with: {{dtype: {point_field}, shape: [20]}}}}
      value: {{op: open, inputs: [commitment, point]}}
    outputs: [commitment, value]
    """)
    inputs = saved(tmp_path, table=(field, [1_000_001]))
    whole = pipeline.run(inputs, backend="cpu")
    result = pipeline.run(inputs, backend="cpu", memory_limit=whole.plan.peak_bytes // 3)
    assert result.plan.fitting.spilled and result.proof == whole.proof


@pytest.mark.parametrize("size", [4 * MIB, 4 * MIB + 1, 3_333_333])
def test_a_file_larger_than_the_limit(size, tmp_path, free_steps):
    path = random_file(tmp_path, size)
    program = FILE_OPENING.compile({"n": size}, memory_limit="3MiB")
    plan = program.plan
    assert plan.peak_bytes <= 3 * MIB < size
    assert plan.fitting.streamed == ("data",) and plan.fitting.spilled[0].path == "commitment/encode"
    assert size < plan.disk_bytes < 8 * size
    # The second run finds the first one's bytes in memory and on disk.
    for data in (path, random.Random(0).randbytes(size), path):
        assert program.run({"data": data}).proof == FILE_OPENING.run({"data": data}).proof


def test_a_mapped_input_is_never_touched_and_large_transfers_go_direct(tmp_path, monkeypatch):
    path = random_file(tmp_path, 16 * MIB)
    tensor = proofloom.read(path, "uint8")
    result = FILE_OPENING.run({"data": tensor}, memory_limit="20MiB")
    assert result.plan.fitting.tile_bytes >= MIB
    if sys.platform == "linux":
        assert re.search(rf"(?s){re.escape(str(path))}\n.*?Rss: +(\d+)", Path("/proc/self/smaps").read_text())[1] == "0"
    assert result.proof == FILE_OPENING.run({"data": path}).proof


def test_the_smallest_limit_is_exact(tmp_path, free_steps):
    inputs = {"data": random_file(tmp_path, MIB)}
    limit = smallest_limit(FILE_OPENING, inputs)
    result, whole = FILE_OPENING.run(inputs, memory_limit=limit), FILE_OPENING.run(inputs)
    assert result.plan.peak_bytes <= limit < whole.plan.peak_bytes // 2
    assert result.proof == whole.proof
    with pytest.raises(proofloom.ResourceError, match=rf"works is .* \({limit} bytes"):
        FILE_OPENING.run(inputs, memory_limit=limit - 1)


def test_a_plan_that_fits_is_left_alone_and_one_just_over_spills_little():
    whole = FILE_OPENING.compile({"n": 32 * MIB}).plan
    assert 96 * MIB < whole.peak_bytes < 112 * MIB
    assert FILE_OPENING.compile({"n": 32 * MIB}, memory_limit=whole.peak_bytes).plan == whole
    assert FILE_OPENING.compile({"n": 32 * MIB}, memory_limit=whole.peak_bytes - 1).plan.disk_bytes <= 32 * MIB


def test_without_a_limit_the_plan_fits_what_is_available(monkeypatch):
    monkeypatch.setattr("proofloom.engine.planning.allowance.available_memory", lambda: 80 * MIB)
    assert FILE_OPENING.compile({"n": 32 * MIB}).plan.peak_bytes < 70 * MIB
    monkeypatch.setattr("proofloom.engine.planning.allowance.available_memory", lambda: MIB)
    with pytest.raises(proofloom.ResourceError, match=r"(?s)the memory available is 1.0 MiB.*Alive at the peak"):
        FILE_OPENING.compile({"n": 32 * MIB})


def test_a_small_device_spills_to_the_host_and_not_to_disk(free_steps):
    inputs = {"data": random.Random(0).randbytes(2 * MIB)}
    result = FILE_OPENING.run(inputs, backend=Card(free=2 * MIB))
    host, card = result.plan.devices
    assert card.peak_bytes <= 2 * MIB < host.peak_bytes and result.plan.disk_bytes == 0
    assert result.proof == FILE_OPENING.run(inputs).proof
    with pytest.raises(proofloom.ResourceError, match=r"on card, where the device's free memory is 1.0 KiB"):
        FILE_OPENING.run(inputs, backend=Card(free=KIB))


def test_a_limit_holds_for_each_device(free_steps):
    inputs = {"data": random.Random(0).randbytes(2 * MIB)}
    result = FILE_OPENING.run(inputs, backend=Card(), memory_limit=2 * MIB)
    assert all(device.peak_bytes <= 2 * MIB for device in result.plan.devices) and result.plan.disk_bytes
    assert result.proof == FILE_OPENING.run(inputs).proof


@pytest.mark.full
@pytest.mark.parametrize("name", ["jax", "wgsl", "emulated cupy"])
def test_other_backends(name, free_steps):
    backend, inputs = usable_backend(name), {"data": random.Random(0).randbytes(MIB + 5)}
    limit = smallest_limit(FILE_OPENING, inputs, backend=backend)
    result = FILE_OPENING.run(inputs, backend=backend, memory_limit=limit)
    assert result.plan.disk_bytes and result.proof == FILE_OPENING.run(inputs).proof


PUBLIC_TABLE = """
inputs:
  table: {dtype: goldilocks, shape: [n]}
nodes:
  r:      {op: challenge, with: {dtype: binary_field_ghash, shape: []}}
  square: {op: mul, inputs: [table, table]}
  total:  {op: sum, inputs: [square]}
  said:   {op: send, inputs: [total]}
  same:   {op: check, inputs: [said, total]}
outputs: [r, total]
"""


def test_a_large_public_input_streams_into_the_transcript_of_prover_and_verifier(tmp_path):
    pipeline, inputs = proofloom.loads(PUBLIC_TABLE), saved(tmp_path, table=("goldilocks", [1_000_003]))
    whole, result = pipeline.run(inputs), pipeline.run(inputs, memory_limit="2MiB")
    assert (result.proof, result.outputs, result.plan.disk_bytes) == (whole.proof, whole.outputs, 0)
    assert dict(pipeline.verify(whole.proof, inputs, memory_limit="2MiB")) == whole.outputs


def test_a_bad_element_deep_in_a_streamed_file_is_named(tmp_path):
    table = np.ones(500_000, np.uint64)
    table[400_001] = 2**64 - 1
    np.save(tmp_path / "table.npy", table)
    with pytest.raises(proofloom.InputError, match="400001"):
        proofloom.loads(PUBLIC_TABLE).run({"table": tmp_path / "table.npy"}, memory_limit="2MiB")


def test_a_decoded_input_streams_from_disk_or_counts_whole(tmp_path):
    np.savez(tmp_path / "table.npz", table=np.ones(500_000, np.uint64))
    pipeline, inputs = proofloom.loads(PUBLIC_TABLE), {"table": tmp_path / "table.npz"}
    assert pipeline.run(inputs, memory_limit="2MiB").proof == pipeline.run(inputs).proof
    inputs = {"table": DecodedTensor(proofloom.dtype("goldilocks"), [500_000], np.zeros(4_000_000, np.uint8))}
    assert smallest_limit(pipeline, inputs) > 4_000_000
    with pytest.raises(proofloom.ResourceError, match=r"table \(decoded whole\)"):
        pipeline.compile({"n": 500_000}, memory_limit="2MiB").run(inputs)


@pytest.mark.parametrize("dtype", ["bool", "uint4", "goldilocks", GHASH])
def test_an_output_larger_than_the_limit_lies_on_disk_and_is_written_whole(dtype, tmp_path):
    shape = [3, 8 * MIB // proofloom.dtype(dtype).bit_width + 1]
    nodes = {"y": {"op": "concat", "inputs": ["x", "x"]}}
    document = {"inputs": {"x": {"dtype": dtype, "shape": shape}}, "nodes": nodes, "outputs": {"y": "y", "x2": "x"}}
    pipeline, size = proofloom.Pipeline.from_dict(document), proofloom.dtype(dtype).buffer_size(prod(shape))
    data = proofloom.Tensor(proofloom.dtype(dtype), shape, np.resize(np.arange(251, dtype=np.uint8), size))
    data.data[-1] = 0
    whole, program = pipeline.run({"x": data}), pipeline.compile(memory_limit="4MiB")
    result = program.run({"x": data})
    program.run({"x": proofloom.Tensor(data.dtype, shape, np.zeros(size, np.uint8))})
    assert result.outputs == whole.outputs and mapped.file_of(result.outputs["y"].data) is not None
    for suffix in ("npy", "bin", "hrry"):
        proofloom.write(tmp_path / f"a.{suffix}", {"y": result.outputs["y"]})
        proofloom.write(tmp_path / f"b.{suffix}", {"y": whole.outputs["y"]})
        assert (tmp_path / f"a.{suffix}").read_bytes() == (tmp_path / f"b.{suffix}").read_bytes()
    assert np.array_equal(np.load(tmp_path / "a.npy"), whole.outputs["y"].numpy())


def test_one_long_hash_cannot_be_split_and_sets_the_smallest_limit(tmp_path):
    nodes = {"y": {"op": "sha256", "inputs": ["x"]}}
    document = {"inputs": {"x": {"dtype": "uint8", "shape": ["n"]}}, "nodes": nodes, "outputs": ["y"]}
    assert MIB < smallest_limit(proofloom.Pipeline.from_dict(document), {"x": random_file(tmp_path, MIB)}) < 2 * MIB


def test_plan_shows_what_it_chose(capsys):
    assert execute(["plan", "file-opening", "-d", f"n={128 * MIB}", "--memory-limit", "96MiB"]) == 0
    shown = capsys.readouterr().out
    assert re.search(
        r"tiles of \d+.0 MiB.\nRead a tile at a time: data.\nPeak disk space: [\d.]+ MiB.*\n.*commitment/encode", shown
    )


def test_a_disk_that_is_too_small_is_refused_by_the_plan(monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: shutil._ntuple_diskusage(MIB, 0, MIB))
    with pytest.raises(proofloom.ResourceError, match=r"needs [\d.]+ MiB of disk.*1.0 MiB free; set TMPDIR"):
        FILE_OPENING.compile({"n": 128 * MIB}, memory_limit="96MiB")


def test_a_disk_that_fills_during_a_run_is_named_and_the_program_recovers(tmp_path, monkeypatch, free_steps):
    def full(*_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    inputs, program = (
        {"data": random_file(tmp_path, 2 * MIB)},
        FILE_OPENING.compile({"n": 2 * MIB}, memory_limit=2 * MIB),
    )
    with monkeypatch.context() as patch:
        patch.setattr(os, "pwrite", full)
        with pytest.raises(proofloom.ResourceError, match=r"cannot write to the spill file in .*: No space left"):
            program.run(inputs)
    assert program.run(inputs).proof == FILE_OPENING.run(inputs).proof


def test_a_file_that_shrinks_is_an_error_and_no_crash(tmp_path, free_steps):
    tensor = proofloom.read(path := random_file(tmp_path, 2 * MIB), "uint8")
    os.truncate(path, MIB)
    with pytest.raises(proofloom.InputError, match=r"data.bin became shorter"):
        FILE_OPENING.run({"data": tensor}, memory_limit=2 * MIB)


def test_spills_pass_over_a_folder_in_memory(tmp_path, monkeypatch):
    def mounted(kind, *folders):
        devices = (os.stat(folder).st_dev for folder in folders)
        lines = (f"25 1 {os.major(d)}:{os.minor(d)} / /a\\040b rw shared:1 - {kind} none rw\n" for d in devices)
        (tmp_path / "mounts").write_text("".join(lines))
        return tmp_path / "mounts"

    monkeypatch.setenv("TMPDIR", "/dev")
    assert spill_file.spill_folder(mounted("ext4", "/dev")) == "/dev"
    assert spill_file.spill_folder(mounted("tmpfs", "/dev")) == "/var/tmp"
    with pytest.raises(proofloom.ResourceError, match="set TMPDIR"):
        spill_file.spill_folder(mounted("tmpfs", "/dev", "/var/tmp"))


PAUSED_RUN = """
import proofloom
def pause(share, path):
    if share > 0.5:
        print(flush=True), input()
proofloom.load("file-opening").run({"data": bytes(16 << 20)}, memory_limit="20MiB", progress=pause)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="looks into /proc")
def test_a_spill_file_is_private_and_has_no_name_even_after_a_kill(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    folder, pipes = spill_file.spill_folder(), {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-P", "-c", PAUSED_RUN], **pipes) as process:
        process.stdout.readline()
        opened = Path(f"/proc/{process.pid}/fd").iterdir()
        spills = [link.stat() for link in opened if os.readlink(link).startswith(f"{folder}/#")]
        process.send_signal(signal.SIGKILL)
    assert spills and all((s.st_nlink, stat.S_IMODE(s.st_mode)) == (0, 0o600) and s.st_blocks for s in spills)
    assert not list(tmp_path.iterdir())


FORKED_RUN = """
import os, proofloom
program = proofloom.load("file-opening").compile({"n": 16 << 20}, backend="cpu", memory_limit="20MiB")
mine, other = ({"data": bytes([fill]) * (16 << 20)} for fill in (1, 2))
proofs = [program.run(inputs).proof for inputs in (mine, other)]
wait, go = os.pipe()
if not os.fork():
    os.close(go), os.read(wait, 1)
    os._exit(program.run(other).proof != proofs[1])
statuses = []
def let_the_child_run(share, path):
    if share > 0.6 and not statuses:
        os.close(go), statuses.append(os.wait()[1])
assert program.run(mine, progress=let_the_child_run).proof == proofs[0] and statuses == [0]
"""


def test_a_forked_child_leaves_its_parents_spills_alone():
    subprocess.run([sys.executable, "-P", "-c", FORKED_RUN], check=True)


def open_files():
    gc.collect()
    return len(os.listdir("/dev/fd"))


def test_many_outputs_on_disk_keep_few_files_open():
    rows = np.random.default_rng(0).integers(0, 256, (40, 100_001), np.uint8)
    nodes = {f"y{n}": {"op": "slice", "inputs": ["x"], "with": {"start": n, "stop": n + 1}} for n in range(40)}
    document = {"inputs": {"x": {"dtype": "uint8", "shape": ["n", "m"]}}, "nodes": nodes, "outputs": list(nodes)}
    before, outputs = open_files(), proofloom.Pipeline.from_dict(document).run({"x": rows}, memory_limit="2MiB").outputs
    assert open_files() <= before + 3 and all(mapped.file_of(y.data) is not None for y in outputs.values())
    assert [y.tobytes() for y in outputs.values()] == [row.tobytes() for row in rows]


def test_the_tensors_of_one_file_keep_it_open_once(tmp_path):
    path, before = tmp_path / "model.safetensors", open_files()
    proofloom.write(path, {f"t{n}": np.full(1000, n, np.int32) for n in range(40)})
    tensors = [proofloom.read(f"{path}:t{n}") for n in range(40)]
    assert open_files() <= before + 2
    proofloom.write(path, {f"t{n}": np.full(1000, -n, np.int32) for n in range(40)})
    assert (tensors[7].tolist()[0], proofloom.read(f"{path}:t7").tolist()[0]) == (7, -7)


def test_an_array_that_must_be_converted_streams_too():
    pipeline, table = proofloom.loads(PUBLIC_TABLE), np.ones(500_000, np.uint64)
    proof = pipeline.run({"table": table}).proof
    for converted in (table.astype(np.int32), proofloom.read(table.astype(np.int32)), np.repeat(table, 2)[::2]):
        result = pipeline.run({"table": converted}, memory_limit="2MiB")
        assert result.plan.fitting.streamed == ("table",) and result.proof == proof


def test_a_plan_is_not_reused_for_inputs_that_leave_it_no_room(tmp_path):
    """The tiles of a large output fill whatever memory a streamed input leaves."""
    pipeline = proofloom.loads(PUBLIC_TABLE.replace("[r, total]", "[square]"))
    table, limit = np.arange(1_000_000, dtype=np.uint64), "12MiB"
    np.save(tmp_path / "a.npy", table)
    np.savez(tmp_path / "b.npz", table=table)
    items = {"a": tmp_path / "a.npy", "b": tmp_path / "b.npz"}
    assert not pipeline.run_each({"table": items}, out=tmp_path / "out", memory_limit=limit).failed
    assert pipeline.verify(tmp_path / "out", each={"table": items}, memory_limit=limit).each.keys() == items.keys()
    for source in items.values():
        pipeline.verify(tmp_path / "out/a/proof.bin", {"table": source}, memory_limit=limit)
