"""Items and tiles on a real Dask cluster, all of it on loopback, and what happens when the cluster fails."""

import errno
import json
import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import dask
import distributed
import hiding_cases
import numpy as np
import psutil
import pytest
from support import integers

import proofloom
from proofloom import cli
from proofloom.engine.cluster import backend, connection, items, wire
from proofloom.engine.cluster.local import local_cluster
from proofloom.engine.files.hurray.quantization import Quantization
from proofloom.engine.types import dtypes
from proofloom.engine.types.hurray.schemes import Scheme

COMMAND = [sys.executable, "-c", "from proofloom.cli import main; main()"]
WEIGHTS, FILES = proofloom.load("weights-opening"), proofloom.load("file-opening")
MANY = {"data": {f"file{number:02}": bytes([number]) * 100 for number in range(12)}}
MATRIX = {"weights": np.random.default_rng(0).normal(0, 0.1, (200, 64)).astype(np.float32)}


@contextmanager
def running(workers):
    with local_cluster(workers) as address, distributed.Client(address(), set_as_default=False, timeout=60) as client:
        yield client


@pytest.fixture(scope="module")
def client():
    with running(2) as client:
        yield client


@pytest.fixture(autouse=True)
def workspace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(autouse=True)
def patient(monkeypatch):
    """A busy machine may take long to answer, or to restart a worker. Tests of giving up set their own limits."""
    for limit in ("CONNECT_SECONDS", "PATIENCE_SECONDS", "_ANSWER_SECONDS"):
        monkeypatch.setattr(connection, limit, 120.0)


@pytest.fixture
def eager(monkeypatch):
    """Every kernel that can be spread is worth it."""
    monkeypatch.setattr(backend, "LEAST_SECONDS", 0)
    with dask.config.set({"distributed.scheduler.bandwidth": 10**18}):
        yield


def tree(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def spread(result):
    return {step.primitive for step in result.plan.steps if step.backend == "cluster"}


def once_an_item_is_stored(action):
    """A progress callback."""
    pending = [action]
    return lambda *_: pending and any(Path("out/.resume").glob("file*")) and pending.pop()()


def assert_resumes():
    """After a failure: no digest, and the finished items are kept."""
    assert not Path("out/manifest.json").exists()
    finished = tuple(sorted(path.parent.name for path in Path("out").glob("*/proof.bin")))
    result = FILES.run_each(MANY, out="out")
    assert finished and result.skipped == finished and result.digest == FILES.run_each(MANY).digest


def test_items_give_the_same_folder_as_one_machine(client):
    each = {"weights": {"a": np.float32([1, 2]), "bad": np.float32([np.inf]), "m": MATRIX["weights"], "text": "a.md"}}
    here, there = WEIGHTS.run_each(each, out="here"), WEIGHTS.run_each(each, out="there", cluster=client)
    assert tree("here") == tree("there") and list(there.failed) == ["bad", "text"]
    assert isinstance(there.failed["bad"], proofloom.InputError) and str(there.failed["bad"]) == str(here.failed["bad"])
    assert WEIGHTS.run_each(each, out="here", cluster=client).skipped == ("a", "m")
    assert client.status == "running"
    assert not any(client.run(lambda: len(items._provers)).values())


def test_workers_need_no_file_or_op_of_the_clients(client, monkeypatch):
    monkeypatch.setattr(proofloom.Pipeline._ops, "_registered", {})

    @proofloom.register_op
    def fixed(builder, x):
        return builder.quantize(x, scale_bits=4)

    Path("inner.yaml").write_text("""
inputs: {x: {dtype: int32, shape: [n]}}
nodes: {c: {op: commit, inputs: [x], with: {scheme: hyrax}}}
outputs: [c.digest]
""")
    pipeline = proofloom.loads("""
inputs: {w: {dtype: int8, shape: [n], secret: true}}
nodes:
  values: {op: dequantize, inputs: [w]}
  rounded: {op: fixed, inputs: [values]}
  digest: {uses: inner.yaml, inputs: [rounded]}
outputs: [digest]
""")
    os.remove("inner.yaml")
    codes = proofloom.read([1, -2, 3], "int8")
    codes.quantization = Quantization(Scheme("per_tensor"), proofloom.read([0.5], "float32"), None)
    each = {"w": {"w": codes}}
    assert pipeline.run_each(each, cluster=client).digest == pipeline.run_each(each).digest is not None


def test_a_repetition_reaches_the_workers(client):
    pipeline = proofloom.loads("""
inputs: {x: {dtype: goldilocks, shape: [n]}}
nodes:
  power:
    uses: {inputs: {y: {dtype: goldilocks, shape: [n]}}, nodes: {z: y * y}, outputs: {y: z}}
    inputs: {y: x}
    repeat: 3
outputs: [power]
""")
    assert not pipeline.run_each({"x": {"a": [2, 3]}}, out="out", cluster=client).failed
    assert np.load("out/a/power.npy").tolist() == [2**8, 3**8]


def test_a_file_that_changes_while_a_worker_has_its_copy_is_not_recorded(client, rng, monkeypatch):
    Path("a.dat").write_bytes(rng.randbytes(1000))
    pack = wire.pack
    monkeypatch.setattr(wire, "pack", lambda task: (pack(task), Path("a.dat").write_bytes(b"edited"))[0])
    assert "a.dat" in str(FILES.run_each({"data": "*.dat"}, out="out", cluster=client).failed["a.dat"])
    assert not Path("out/a.dat").exists()


def test_an_audit_is_the_same_with_its_tiles_spread(client, eager, rng):
    audit, inputs = proofloom.load("file-audit"), {"data": {"a": rng.randbytes(70_001), "b": b""}}
    result = audit.run(inputs, params={"nonce": "n"}, cluster=client)
    assert spread(result) and result.proof == audit.run(inputs, params={"nonce": "n"}).proof


def test_a_seed_gives_the_same_hiding_proofs_with_tiles_and_items_spread(client, eager, rng):
    pipeline, seed = hiding_cases.bits(4000).load(), rng.randbytes(32)
    items = {name: rng.randbytes(4000) for name in "ab"}
    result = pipeline.run({"x": items["a"]}, seed=seed, cluster=client)
    assert spread(result) and result.proof == pipeline.run({"x": items["a"]}, seed=seed).proof
    here, there = (pipeline.run_each({"x": items}, seed=seed, cluster=choice) for choice in (None, client))
    assert here.digest == there.digest is not None


def test_every_field_reaches_the_workers_even_one_that_only_the_client_declares(client, monkeypatch):
    monkeypatch.setitem(dtypes.DTYPES, "mod_97", dtypes.prime_field("mod_97", 97, generator=5))
    for name, field in dtypes.DTYPES.items():
        if not field.coefficient_type.modulus:
            continue
        builder = proofloom.Builder()
        x = builder.input("x", name, [1])
        builder.output("square", builder.mul(x, x))
        minus_two = (field.characteristic - 2).to_bytes(field.buffer_size(1), "little")
        result = builder.build().run_each({"x": {"a": minus_two}}, out=name, format="bin", cluster=client)
        assert not result.failed
        assert Path(name, "a/square.bin").read_bytes() == (4).to_bytes(field.buffer_size(1), "little")


def test_a_bounded_number_of_items_is_under_way(client):
    loaded = []

    def progress(_, name):
        loaded.append(name)
        assert len(set(loaded)) - len(list(Path("out").glob("*/proof.bin"))) <= 4

    assert FILES.run_each(MANY, out="out", cluster=client, progress=progress).digest


def test_workers_take_the_named_backend(client):
    result = proofloom.load("ring-mul").run_each(
        {"a": {"x": [[1, 2]]}}, {"b": [[3, 4]]}, cluster=client, backend="reference"
    )
    assert {step.backend for step in result.plan.steps} == {"host", "reference"}


def test_a_limit_holds_for_each_task_and_too_large_an_item_stays_here(client, rng):
    for name, size in (("large", 5 << 20), ("medium", 3 << 20)):
        Path(f"{name}.dat").write_bytes(rng.randbytes(size))
    result = FILES.run_each({"data": "*.dat"}, cluster=client, memory_limit="8MiB")
    assert result.digest == FILES.run_each({"data": "*.dat"}).digest is not None
    assert result.plan.peak_bytes <= 8 << 20 and [note.split("'")[1] for note in result.notes] == ["large.dat"]


def test_tiles_spread_under_a_limit(client, eager, rng):
    inputs = {"data": rng.randbytes(3 << 20)}
    result = FILES.run(inputs, cluster=client, memory_limit="6MiB")
    assert result.plan.fitting and "select_elements" in spread(result) and result.proof == FILES.run(inputs).proof


def test_tiles_give_the_same_proofs(client, eager, rng):
    witness = {"witness": rng.randbytes(16 * 1000), "weights": rng.randbytes(16 * 128)}
    cases = [
        (proofloom.load("select-commit-open"), witness, {"select_bits"}),
        (FILES, {"data": rng.randbytes(70_001)}, {"select_bits", "select_elements"}),
        (WEIGHTS, MATRIX, {"msm"}),
    ]
    for pipeline, inputs, kernels in cases:
        result = pipeline.run(inputs, cluster=client)
        assert spread(result) == kernels and result.proof == pipeline.run(inputs).proof


@pytest.mark.parametrize(
    ("scalars", "bases"), [([37], [37]), ([3, 37], [37]), ([301, 5], [5]), ([2, 19], [2, 19]), ([23, 3], [23, 3])]
)
def test_every_way_of_cutting_points_gives_the_same_sums(client, eager, rng, scalars, bases):
    builder = proofloom.Builder()
    points = builder.reshape(builder.generators(n=int(np.prod(bases))), shape=bases)
    x = builder.input("x", "int32", scalars)
    builder.output("sums", builder.msm(x, points) if len(bases) == 1 else builder.sum(points, axis=1))
    pipeline, inputs = builder.build(), {"x": integers(rng, "int32", *scalars).tolist()}
    result = pipeline.run(inputs, cluster=client)
    assert result.outputs == pipeline.run(inputs).outputs
    (step,) = (step for step in result.plan.steps if step.backend == "cluster")
    assert int(step.reason.split()[0]) > 1


@pytest.mark.parametrize("limit", [None, "2MiB"])
def test_matrix_products_are_spread(client, eager, limit):
    pipeline = proofloom.loads(
        """
        inputs: {x: {dtype: int16, shape: any}, w: {dtype: int16, shape: any}}
        nodes: {y: "x[:, 1:] @ transpose(w)[1:]", z: "w[3:] @ transpose(x)"}
        outputs: [y, z]
        """
    )
    x, w = (np.random.default_rng(rows).integers(-(2**15), 2**15, (rows, 400), np.int16) for rows in (19, 3001))
    result = pipeline.run({"x": x, "w": w}, cluster=client, memory_limit=limit)
    assert spread(result) == {"reduce"} and bool(result.plan.fitting) == bool(limit)
    assert np.array_equal(result.outputs["y"].numpy(), x[:, 1:].astype(float) @ w.T[1:])
    assert np.array_equal(result.outputs["z"].numpy(), w[3:].astype(float) @ x.T)


def test_a_statement_is_the_same_with_its_products_spread(client, eager, rng):
    shapes = {"w1": (9, 11), "w2": (11, 8), "x": (10, 9)}
    pipeline, inputs = proofloom.load("classifier"), {k: integers(rng, "int8", *v).tolist() for k, v in shapes.items()}
    result = pipeline.run(inputs, cluster=client)
    assert "reduce" in spread(result) and result.proof == pipeline.run(inputs).proof


def test_a_program_runs_again_on_its_cluster(client, monkeypatch):
    monkeypatch.setattr(backend, "LEAST_SECONDS", 0.003)
    program = WEIGHTS.compile(specs={"weights": ("float32", [200, 64])}, cluster=client.scheduler.address)
    for weights in (MATRIX["weights"], -MATRIX["weights"]):
        result = program.run({"weights": weights})
        assert spread(result) == {"msm"} and result.proof == WEIGHTS.run({"weights": weights}).proof


def test_the_plan_shows_what_is_spread_and_what_would_not_pay(client, capsys):
    def steps(*words):
        assert cli.execute(["plan", *words, "--cluster", client.scheduler.address, "--json"]) == 0
        return json.loads(capsys.readouterr().out)["steps"]

    (step,) = (s for s in steps("weights-opening", "--spec=weights=float32[4096,2048]") if s["backend"] == "cluster")
    assert (step["node"], step["primitive"]) == ("commitment", "msm") and step["reason"].startswith("8 tiles")
    bits = steps("file-opening", "-d", "n=2**30", "--backend=cpu", "--memory-limit=1TiB")
    assert all(s["backend"] != "cluster" for s in bits) and any("not spread" in s["reason"] for s in bits)


def await_both_workers(client):
    """A worker joins before its nanny has seen it start, and the nanny never replaces one that dies in between."""
    client.wait_for_workers(2, timeout=120)
    deadline = time.monotonic() + 120
    while set(client.run(lambda dask_worker: dask_worker.process.status.name, nanny=True).values()) != {"running"}:
        assert time.monotonic() < deadline
        time.sleep(0.1)


def doom_a_worker(client):
    """It is killed inside its next task, and Dask starts another."""

    def doom():
        from proofloom.engine.cluster import wire

        serve = wire.serve

        def die(*arguments):
            if distributed.worker.thread_state.__dict__.get("key"):
                os.kill(os.getpid(), signal.SIGKILL)
            return serve(*arguments)

        wire.serve = die
        return os.getpid()

    await_both_workers(client)
    (pid,) = client.run(doom, workers=[min(client.nthreads())]).values()
    return pid


def test_a_worker_killed_among_items_changes_nothing(client):
    pid = doom_a_worker(client)
    FILES.run_each(MANY, out="there", cluster=client)
    FILES.run_each(MANY, out="here")
    assert tree("there") == tree("here")
    await_both_workers(client)
    assert pid not in client.run(os.getpid).values()


def test_a_worker_killed_among_tiles_changes_nothing(client, monkeypatch):
    monkeypatch.setattr(backend, "LEAST_SECONDS", 0.003)
    pid = doom_a_worker(client)
    assert WEIGHTS.run(MATRIX, cluster=client).proof == WEIGHTS.run(MATRIX).proof
    await_both_workers(client)
    assert pid not in client.run(os.getpid).values()


@pytest.mark.parametrize("is_late", [False, True])
def test_a_worker_of_another_version_ends_the_run(client, is_late):
    def set_version(version):
        client.run(lambda: setattr(sys.modules["proofloom"], "__version__", version), workers=[min(client.nthreads())])

    FILES.run_each({"data": {"file00": MANY["data"]["file00"]}}, out="out", cluster=client)
    before = tree("out")
    try:
        with pytest.raises(proofloom.ResourceError, match=r"has proofloom 0\.0\.1, and this is"):
            if not is_late:
                set_version("0.0.1")
            FILES.run_each(
                MANY, out="out", cluster=client, progress=once_an_item_is_stored(lambda: set_version("0.0.1"))
            )
    finally:
        set_version(proofloom.__version__)
    if is_late:
        assert_resumes()
    else:
        assert tree("out") == before


@pytest.mark.full
def test_a_worker_that_joins_without_the_package_ends_the_run():
    script = """
import asyncio, sys, distributed
sys.modules["proofloom"] = None
async def work():
    async with distributed.Worker(sys.argv[1], host="127.0.0.1", nthreads=1) as worker:
        await worker.finished()
asyncio.run(work())
"""
    joined = []

    def join():
        joined.append(subprocess.Popen([sys.executable, "-c", script, client.scheduler.address]))
        client.wait_for_workers(2, timeout=120)

    with running(1) as client:
        try:
            with pytest.raises(proofloom.ResourceError, match="cannot import proofloom"):
                FILES.run_each(MANY, out="out", cluster=client, progress=once_an_item_is_stored(join))
        finally:
            joined[0].kill()
            joined[0].wait()
    assert_resumes()


def test_a_full_disk_ends_the_run(client, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch, pytest.raises(proofloom.ResourceError, match="No space left"):
        fill = once_an_item_is_stored(lambda: patch.setattr(os, "fsync", full))
        FILES.run_each(MANY, out="out", cluster=client, progress=fill)
    assert_resumes()


def test_a_cluster_without_workers_ends_the_run(monkeypatch):
    with running(1) as client:
        (worker,) = client.nthreads()

        def close():
            client.run_on_scheduler(lambda dask_scheduler: dask_scheduler.close_worker(worker))
            monkeypatch.setattr(connection, "PATIENCE_SECONDS", 1.0)

        lose = once_an_item_is_stored(close)
        with pytest.raises(proofloom.ResourceError, match="has no workers"):
            FILES.run_each(MANY, out="out", cluster=client, progress=lose)
        assert_resumes()
        with pytest.raises(proofloom.ResourceError, match="has no workers"):
            FILES.run({"data": b"x"}, cluster=client)


@pytest.mark.full
@pytest.mark.parametrize("fate", [signal.SIGKILL, signal.SIGSTOP])
def test_a_scheduler_that_dies_or_hangs_ends_the_run(monkeypatch, fate):
    with running(1) as client:
        address, pid = client.scheduler.address, client.run_on_scheduler(os.getpid)
        client.close()

        def strike():
            os.kill(pid, fate)
            monkeypatch.setattr(connection, "PATIENCE_SECONDS", 2.0)
            monkeypatch.setattr(connection, "_ANSWER_SECONDS", 2.0)

        try:
            with pytest.raises(proofloom.ResourceError, match="was lost"):
                FILES.run_each(MANY, out="out", cluster=address, progress=once_an_item_is_stored(strike))
        finally:
            os.kill(pid, signal.SIGCONT)
    assert_resumes()


@pytest.mark.parametrize(("scheme", "is_mute"), [("tcp", False), ("tcp", True), ("tls", False)])
def test_an_unreachable_scheduler_changes_nothing(monkeypatch, capsys, scheme, is_mute):
    monkeypatch.setattr(connection, "CONNECT_SECONDS", 0.3)
    Path("a.txt").write_text("a")
    words = ["run", "file-opening", "--each", "data=*.txt", "-o", "out"]
    assert cli.execute(words) == 0
    before = tree("out")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        if is_mute:
            closed.listen()
        assert cli.execute([*words, "--cluster", f"{scheme}://127.0.0.1:{closed.getsockname()[1]}"]) == 3
    assert "cannot reach the scheduler" in capsys.readouterr().err and tree("out") == before


@pytest.mark.parametrize(
    "choice", ["local", "local:0", "local:two", "local:-1", "", "scheduler", ":1", "x://127.0.0.1:1", "127.0.0.1:x", 2]
)
def test_a_wrong_cluster_is_a_usage_error(choice):
    with pytest.raises(proofloom.InputError, match="local:N"):
        FILES.run({"data": b"x"}, cluster=choice)


def test_dask_is_imported_only_for_a_cluster():
    script = """
import sys, proofloom.cli
files = proofloom.load("file-opening")
files.run_each({"data": {"a": b"a"}})
assert "dask" not in sys.modules
sys.modules["distributed"] = None
try:
    files.run({"data": b"a"}, cluster="local:1")
except proofloom.ResourceError as error:
    print(error)
"""
    assert "[cluster]" in subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@pytest.mark.parametrize("end", [signal.SIGINT, pytest.param(signal.SIGKILL, marks=pytest.mark.full)])
def test_local_workers_listen_on_loopback_and_end_with_the_command(tmp_path, end):
    Path("many.json").write_text(json.dumps({f"file{number}": [number % 256] for number in range(5000)}))
    os.mkdir("scratch")
    words = ["run", "file-opening", "--each", "data=many.json", "-o", "out", "--cluster", "local:2"]
    environment = os.environ | {"TMPDIR": str(tmp_path / "scratch")}
    with psutil.Popen([*COMMAND, *words], env=environment, stderr=subprocess.PIPE) as command:
        try:
            while not any(Path("out").glob("*/proof.bin")):
                assert command.poll() is None, command.stderr.read()
                time.sleep(0.05)
            processes = [command, *command.children(recursive=True)]
            sockets = [own for process in processes for own in process.net_connections()]
        finally:
            command.send_signal(end)
        said = [line.partition(b":")[0] for line in command.stderr]
        assert said == [b"interrupted"] * (end == signal.SIGINT)
    assert sum(own.status == psutil.CONN_LISTEN for own in sockets) >= 3
    assert {address.ip for own in sockets for address in (own.laddr, own.raddr) if address} == {"127.0.0.1"}
    deadline = time.monotonic() + 120
    while any(map(is_alive, processes)) and time.monotonic() < deadline:
        time.sleep(0.05)
    assert len(processes) >= 4 and not any(map(is_alive, processes)) and not os.listdir("scratch")


@pytest.mark.full
def test_local_workers_leave_the_callers_process_as_it_was():
    environment, children = dict(os.environ), psutil.Process().children()
    program = WEIGHTS.compile(specs={"weights": ("float32", [4096, 2048])}, cluster="local:1")
    assert psutil.Process().children() != children
    del program
    assert FILES.run_each(MANY, cluster="local:1").digest
    assert dict(os.environ) == environment and psutil.Process().children() == children
