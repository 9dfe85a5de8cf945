"""Hurray descriptors, files and streams, on data that the tests make themselves."""

import itertools
import subprocess
import sys
import tracemalloc
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pytest
from hurray_files import LAYOUTS, X, box, item, per_channel, read, square, written

import proofloom
from proofloom import Descriptor, InputError, Tensor
from proofloom.engine.files import hurray
from proofloom.engine.types.dtypes import DTYPES
from proofloom.engine.types.hurray import layouts
from proofloom.engine.types.hurray.elements import Extension
from proofloom.engine.types.hurray.layouts import Head, Hilbert, Linear, Morton, Paged, Private, Sparse
from proofloom.engine.types.hurray.record import DYNAMIC, Handle, Record, Shard, Statistics
from proofloom.engine.types.hurray.schemes import Scheme
from proofloom.engine.types.tensor import from_numpy

COMMIT = """
inputs: {x: {dtype: %s, shape: any, secret: true}}
nodes:
  f: {op: cast, inputs: [x], with: {dtype: bls12_381_fr}}
  c: {op: commit, inputs: [f], with: {scheme: hyrax}}
outputs: [c]
"""
DEQUANTIZE = """
inputs: {x: {dtype: %s, shape: [2, 2], secret: %s}}
nodes:
  y: {op: dequantize, inputs: [x]}
  again: {op: dequantize, inputs: [x], backend: cpu}
  q: {op: quantize, inputs: [again], with: {scale_bits: 1}}
  f: {op: cast, inputs: [q], with: {dtype: bls12_381_fr}}
  c: {op: commit, inputs: [f], with: {scheme: hyrax}}
outputs: [y, q, c]
"""


@pytest.mark.parametrize("name", LAYOUTS)
def test_every_layout_reads_as_the_dense_tensor(name):
    assert read(LAYOUTS[name]).tobytes() == X.tobytes()
    descriptor = hurray.contents(np.frombuffer(LAYOUTS[name], np.uint8))["0"]
    assert descriptor.layout == name.replace("overlay", "composite")
    assert LAYOUTS[name].startswith(descriptor.to_bytes())


@pytest.mark.parametrize("name", ["bool", "uint2", "int4", "float6_e2m3"])
def test_narrow_elements_are_gathered_across_bytes_and_chunks(name):
    dtype = DTYPES[name]
    codes = np.random.default_rng(0).integers(0, 1 << dtype.bit_width, (203, 171), np.uint8)
    stored = from_numpy(codes.T, dtype)
    assert read(item(name, codes.shape, Linear(layouts.COLUMN_MAJOR), stored)) == from_numpy(codes, dtype)


@pytest.mark.parametrize("name", DTYPES)
def test_every_type_comes_back_from_a_file_without_a_copy(name):
    dtype = DTYPES[name]
    tensor = Tensor(dtype, [2, 4], np.random.default_rng(1).integers(1, 255, dtype.buffer_size(8), np.uint8))
    data = np.frombuffer(written({"é:x": tensor, "empty": Tensor(dtype, [0], tensor.data[:0])}), np.uint8)
    assert hurray.read(data, "é:x") == tensor
    assert np.shares_memory(hurray.read(data, "é:x").data, data)
    assert [(d.dtype, d.shape) for d in hurray.contents(data).values()] == [(dtype, (2, 4)), (dtype, (0,))]
    stream = tensor.descriptor.to_bytes() + tensor.tobytes()
    assert read(stream).tobytes() == tensor.tobytes()


def test_the_ntt_form_and_a_quantization_come_back():
    ring = Tensor(DTYPES["goldilocks"], [1], np.zeros(8, np.uint8), "ntt")
    data = written({"ring": ring, "w": read(per_channel())})
    assert read(data, "ring").form == "ntt"
    assert (read(data, "w.scales").tolist(), read(data, "w.zero_points").tolist()) == ([0.5, 2.0], [1, -1])
    with pytest.raises(InputError, match="not quantized"):
        read(data, "ring.scales")


def test_descriptors_keep_every_field():
    assert Descriptor.from_bytes(Descriptor("int4", [None, 3]).to_bytes()) == Descriptor("int4", [None, 3])
    assert Descriptor.from_bytes(Descriptor("bls12_381_fr", [3]).to_bytes()) == Descriptor("uint64", [3, 4])
    statistics = Statistics(0x3F, 1, 0.5, -1.0, 1.0, 1.0, 0.0, 1.0, 2, 4, 0, 1)
    sections = {"shard": Shard((9,), (3,)), "statistics": statistics, "extension": Extension(255, 1), "role": 1}
    handles = (Handle(64, 4096, 1, 2, 3),)
    record = Record(0xF1, (2,), Private(0xF0, 9, b"own"), handles, minor_version=1, tail=b"later", **sections)
    descriptor = Descriptor.from_bytes(record.encode())
    assert (descriptor.record, descriptor.device, descriptor.to_bytes()) == (record, "cuda", record.encode())


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"type_tag": 0x47}, "element type"),
        ({"type_tag": 0xF0}, "extension section"),
        ({"type_tag": 0xF0, "extension": Extension(3, 2)}, "3 bits"),
        ({"byte_offset": 1}, "outside buffer 0"),
        ({"layout": Linear(layouts.STRIDED, (-4, 1))}, "before the start"),
        ({"layout": Morton((2, 3))}, "outside buffer 0"),
        ({"layout": Hilbert(3, 2)}, "Hilbert"),
        ({"layout": Sparse(layouts.CSR, 1)}, "3 buffers"),
        ({"shape": (), "layout": Linear(layouts.COLUMN_MAJOR)}, "0 axes"),
        ({"handles": (Handle(64, 32),)}, "alignment"),
        ({"handles": (Handle(64, sync_mode=1),)}, "sync mode"),
        ({"handles": (Handle(64, device=5, memory_class=1),)}, "memory class"),
        ({"handles": (Handle(64), Handle(64, device=1))}, "share a device"),
        ({"shard": Shard((4, 4), (0, 1))}, "outside its parent"),
        ({"shape": (DYNAMIC, 4), "shard": Shard((4, 4), (0, 0))}, "dynamic"),
        ({"scheme": Scheme("per_tensor", scale=0.0)}, "scale"),
        ({"scheme": Scheme("nf4", 0, 8, scale_buffer=1)}, "cannot store"),
        ({"scheme": Scheme("per_channel", scale_buffer=0), "handles": (Handle(64),) * 2}, "data buffer"),
        ({"scheme": Scheme("per_channel", scale_buffer=1), "handles": (Handle(64), Handle(12))}, "4 channels"),
        ({"tail": b"\0"}, "after its last field"),
    ],
)
def test_a_descriptor_that_breaks_a_rule_is_refused(change, cause):
    with pytest.raises(InputError, match=cause):
        Descriptor.from_bytes(replace(Record(0x14, (4, 4), Linear(), (Handle(64),)), **change).encode())


REFUSED = {
    "repeated": square(Sparse(layouts.COO, 2), X[0, :2], [1, 1, 1, 1]),
    "not below 4": square(Sparse(layouts.COO, 1), X[0, :1], [1, 2**63]),
    "never decrease": square(Sparse(layouts.CSR, 2), X[0, :2], [0, 1], [0, 2, 1, 2, 2]),
    "overlaps": square(Head(layouts.PARTITION, 0, 2)) + box(X[:2], (0, 0)) + box(X[:2], (1, 0)),
    "uncovered": square(Head(layouts.PARTITION, 0, 1)) + box(X[:2], (0, 0)),
    "ends after 0": square(Head(layouts.GROUP, 0, 1)),
    "8 deep": square(Head(layouts.GROUP, 0, 1)) * 9 + square(Linear(), X),
    "no sequence lengths": item("int32", [2, 2, 2], Paged(2, 2, 0, 2, 2, 0, 1), X, [1, 0], [0, 1, 2]),
    "scale 1": per_channel(scales=(1.0, np.nan)),
    "zero point": per_channel(zeros=(0, 128)),
    "too large: dense": item("int32", [1 << 20, 1 << 20], Sparse(layouts.COO, 0), X[:0], []),
    "4096 times": item("int32", [1 << 29], Linear(layouts.STRIDED, (0,)), X),
    "dynamic": item("int32", [DYNAMIC], Linear(), X),
    "past the last element": item("uint4", [1], Linear(), np.uint8(0xFF)),
}


@pytest.mark.parametrize("cause", REFUSED)
def test_bad_data_is_refused_before_any_large_allocation(cause):
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match=cause):
            read(REFUSED[cause])
        assert tracemalloc.get_traced_memory()[1] < 1 << 20
    finally:
        tracemalloc.stop()


def test_a_cut_file_and_a_bad_crc_are_refused():
    data = written({"x": from_numpy(X, DTYPES["int32"])})
    for length in [*range(1, 160), *range(len(data) - 160, len(data))]:
        with pytest.raises(InputError, match="cut short"):
            read(data[:length], "x")
    with pytest.raises(InputError, match="CRC"):
        read(data[:-41] + b"\1" + data[-40:], "x")


def test_flipped_bits_are_read_or_refused():
    rng = np.random.default_rng(2)
    file = written({"w": read(per_channel()), "f": Tensor(DTYPES["bls12_381_fr"], [], np.zeros(32, np.uint8))})
    for whole, _ in itertools.product([*LAYOUTS.values(), per_channel(), file], range(150)):
        data = np.frombuffer(whole, np.uint8).copy()
        data[rng.integers(-min(data.size, 400), min(data.size, 200))] ^= 1 << rng.integers(8)
        with suppress(InputError):
            for key in hurray.contents(data):
                tensor = hurray.read(data, key)
                assert tensor.nbytes > 1 << 20 or tensor.numpy() is not None


def test_every_layout_gives_one_commitment_and_the_plan_counts_its_conversion():
    program = proofloom.loads(COMMIT % "int32").compile(specs={"x": ("int32", [4, 4])}, backend="cpu", trace=True)
    plain = program.run({"x": X})
    for name in LAYOUTS.keys() - {"csf", "block_paged"}:
        result = program.run({"x": read(LAYOUTS[name])})
        assert (result.proof, result.notes) == (plain.proof, ())
        first = result.plan.steps[0]
        assert (first.node, first.op, first.backend, first.bytes) == ("x", "convert", "host", X.nbytes)
        assert result.plan.peak_bytes > plain.plan.peak_bytes
        assert len(result.timings) == len(result.plan.steps)


def test_a_run_says_what_it_assumed_of_a_block_paged_input():
    pipeline = proofloom.loads("{inputs: {x: {dtype: int32, shape: any}}, nodes: {}, outputs: [x]}")
    (note,) = pipeline.run({"x": read(LAYOUTS["block_paged"])}).notes
    assert "taken to be full" in note


def test_the_memory_limit_comes_before_the_conversion():
    tensor = read(item("int32", [1 << 18], Sparse(layouts.COO, 0), X[:0], []))
    pipeline = proofloom.loads(COMMIT % "int32")
    with pytest.raises(proofloom.ResourceError):
        pipeline.run({"x": tensor}, backend="cpu", memory_limit="1MiB")
    assert "data" not in vars(tensor)


@pytest.mark.parametrize("declared", ["int8", "int32"])
def test_a_public_quantization_is_part_of_the_statement(declared):
    pipeline = proofloom.loads(DEQUANTIZE % (declared, "false"))
    result = pipeline.run({"x": read(per_channel())}, backend="cpu")
    assert result.outputs["y"].tolist() == [[0.0, 0.5], [8.0, 10.0]]
    assert pipeline.verify(result.proof, {"x": read(per_channel())}, backend="cpu")["y"] == result.outputs["y"]
    for other in per_channel(scales=(0.5, 4.0)), per_channel(zeros=(1, 0)):
        with pytest.raises(proofloom.Rejected, match="statement"):
            pipeline.verify(result.proof, {"x": read(other)}, backend="cpu")
    with pytest.raises(InputError, match="carries no quantization"):
        pipeline.run({"x": [[1, 2], [3, 4]]}, backend="cpu")


def test_the_verifier_needs_no_secret_quantization():
    pipeline = proofloom.loads(DEQUANTIZE % ("int8", "true"))
    result = pipeline.run({"x": read(per_channel())}, backend="cpu")
    assert (result.outputs["q"].tolist(), result.notes) == ([[0, 1], [16, 20]], ())
    assert dict(pipeline.verify(result.proof, backend="cpu")) == {"c": result.outputs["c"]}


def test_only_an_input_carries_a_quantization():
    text = DEQUANTIZE.replace(
        "inputs: [x]}\n  again", "inputs: [t]}\n  t: {op: transpose, inputs: [x], with: {axes: [1, 0]}}\n  again"
    )
    with pytest.raises(InputError, match="carries no quantization"):
        proofloom.loads(text % ("int8", "false")).run({"x": read(per_channel())}, backend="cpu")


def test_a_commitment_to_codes_says_that_it_leaves_out_the_scales():
    pipeline = proofloom.loads(COMMIT % "int8")
    result = pipeline.run({"x": read(per_channel())}, backend="cpu")
    assert result.proof == pipeline.run({"x": [[1, 2], [3, 4]]}, backend="cpu").proof
    assert "does not cover its scales" in result.notes[0]


def test_importing_proofloom_leaves_the_format_unloaded():
    code = "import sys, proofloom.cli; assert 'proofloom.engine.files.hurray' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)
