"""Points and their sources, against py_ecc and arkworks. test_hyrax.py has the commitment scheme."""

import hashlib
import json

import ml_dtypes
import numpy as np
import pytest
import safetensors.numpy
from py_arkworks_bls12381 import G1Point, Scalar
from py_ecc.bls.g2_primitives import G1_to_pubkey
from py_ecc.bls.hash_to_curve import hash_to_G1
from py_ecc.optimized_bls12_381 import G1, Z1, curve_order, field_modulus, multiply
from support import BACKENDS, integers, one_op, usable_backend

import proofloom
from proofloom.engine.base import cache
from proofloom.engine.base.cache import cache_folder
from proofloom.engine.base.mapped import MappedFile

FR, POINT = "bls12_381_fr", "bls12_381_g1"
OUTSIDE_SUBGROUP = bytes([0x80]) + bytes(47)  # (0, 2)
BAD_POINTS = {
    "outside the subgroup": OUTSIDE_SUBGROUP,
    "off the curve": bytes([0x80]) + bytes(46) + b"\1",
    "identity with a sign": bytes([0xE0]) + bytes(47),
    "identity with an x": bytes([0xC0]) + bytes(46) + b"\1",
    "uncompressed": bytes(48),
    "x of p or more": (1 << 383 | field_modulus + 4).to_bytes(48),
}


def times_g(multiples):
    """Since all test points are known multiples of the generator, integer arithmetic gives every answer."""
    encode = np.frompyfunc(lambda k: (G1Point() * Scalar(int(k) % curve_order)).to_compressed_bytes(), 1, 1)
    return np.asarray(encode(np.array(multiples, object)), object).tolist()


def test_the_two_libraries_agree():
    assert times_g([0, 5]) == [G1_to_pubkey(Z1), G1_to_pubkey(multiply(G1, 5))]


def test_point_arithmetic(everywhere, rng):
    a, b = np.array([[1, 2, 3, 0], [-5, 0, 7, 7]]), np.array([5, 2, -3, 0])
    first, second = (POINT, times_g(a)), (POINT, times_g(b))
    assert everywhere("add", first, second) == times_g(a + b)
    assert everywhere("sub", first, second) == times_g(a - b)
    assert everywhere("neg", second) == times_g(-b)
    assert everywhere("sum", first, axis=0) == times_g(a.sum(0))
    assert everywhere("sum", first) == times_g(a.sum())
    scalars = integers(rng, FR, 4)
    assert everywhere("mul", (FR, scalars), second) == times_g(scalars * b)
    assert everywhere("mul", (POINT, times_g(3)), ("int4", [-8, 7])) == times_g([-24, 21])


def test_points_move_like_any_other_element(everywhere):
    x = np.arange(6).reshape(2, 3)
    assert everywhere("transpose", (POINT, times_g(x))) == times_g(x.T)
    assert everywhere("pad", (POINT, times_g(x)), shape=[2, 4]) == times_g(np.pad(x, [(0, 0), (0, 1)]))
    assert everywhere("gather", (POINT, times_g(x)), ("int8", [-1])) == times_g(x[[-1]])


@pytest.mark.parametrize("dtype", [FR, "int8", "uint64"])
@pytest.mark.parametrize(
    ("scalars", "bases"),
    [([1, 1], [1, 0]), ([1, 2], [0, 0]), ([0, 0], [1, 2]), ([1, 1], [1, 1]), ([1, 1], [1, -1]), ([], [])],
    ids=["G and O", "all O", "all zero", "G and G", "G and -G", "no terms"],
)
def test_msm_on_the_cases_that_others_got_wrong(everywhere, dtype, scalars, bases):
    expected = sum(scalar * base for scalar, base in zip(scalars, bases, strict=True))
    assert everywhere("msm", (dtype, scalars), (POINT, times_g(bases))) == times_g(expected)


@pytest.mark.parametrize("dtype", [FR, "int64", "uint16", "int2"])
def test_msm_and_pedersen_commit(everywhere, rng, dtype):
    scalars, bases = integers(rng, dtype, 2, 1, 6), integers(rng, FR, 6)
    scalars[0, 0, :2] = proofloom.dtype(dtype).bounds
    assert everywhere("msm", (dtype, scalars), (POINT, times_g(bases))) == times_g(scalars @ bases)
    rows = np.concatenate([scalars.reshape(4, 3), [[-1, 0, 1]]]) @ bases[:3]
    assert everywhere(
        "pedersen_commit", (POINT, times_g(bases[:3])), (dtype, scalars), ("int32", [-1, 0, 1])
    ) == times_g(rows)


def test_rows_must_divide_the_tensor():
    with pytest.raises(proofloom.PipelineError, match="rows do not divide"):
        one_op("pedersen_commit", (POINT, times_g([1, 2])), ("int32", [1, 2, 3]))


def test_me_open_gives_the_same_value_everywhere(everywhere, rng):
    table, point = integers(rng, "int32", 3), integers(rng, FR, 2)
    value = everywhere("me_open", ("int32", table), (POINT, times_g([1, 2, 3])), (FR, point))
    assert value == one_op("mle_eval", ("int32", table), (FR, point)).tolist()


def test_generators_follow_rfc_9380_and_a_damaged_cache_is_rebuilt(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    expected = [
        G1_to_pubkey(hash_to_G1(i.to_bytes(8, "little"), b"PROOFLOOM-V1-GENERATORS", hashlib.sha256)) for i in range(4)
    ]
    assert [one_op("generators", n=n).tolist() for n in (2, 4, 3, 0)] == [expected[:2], expected, expected[:3], []]
    (entry,) = cache_folder().iterdir()
    whole = entry.read_bytes()
    for damaged in (whole[:-96], whole[:99] + bytes([whole[99] ^ 1]) + whole[100:], b""):
        entry.write_bytes(damaged)
        assert one_op("generators", n=4).tolist() == expected
        assert entry.read_bytes() == whole
    assert one_op("generators", n=1, label="other").tolist() == [
        G1_to_pubkey(hash_to_G1(bytes(8), b"other", hashlib.sha256))
    ]
    monkeypatch.setenv("XDG_CACHE_HOME", str(entry))  # a file, so nothing can be cached
    assert one_op("generators", n=4).tolist() == expected


def test_without_a_home_folder_no_cache_is_kept_in_the_working_one(tmp_path, monkeypatch):
    def unknown_user(_):
        raise KeyError

    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("XDG_CACHE_HOME")
    monkeypatch.delenv("HOME", raising=False)
    monkeypatch.setattr("pwd.getpwuid", unknown_user)
    cache.store(b"key", b"data")
    assert cache.load(b"key") == b"" and not list(tmp_path.iterdir())


def test_a_cache_that_others_can_write_to_is_not_read(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    cache.store(b"key", b"planted")
    assert cache.load(b"key") == b"planted"
    cache_folder().chmod(0o777)
    assert cache.load(b"key") == b""


@pytest.mark.parametrize("bad", BAD_POINTS.values(), ids=BAD_POINTS)
def test_a_bad_point_is_refused_on_every_path(bad):
    points = [times_g(1), bad]
    with pytest.raises(proofloom.InputError, match="position 1"):
        proofloom.read(points, POINT)
    pipeline = proofloom.loads("""
        inputs: {unused: {dtype: bls12_381_g1, shape: [2]}, x: {dtype: bls12_381_g1, shape: [2], secret: true}}
        nodes: {sent: {op: send, inputs: [x]}, k: {op: check, inputs: [sent, sent]}}
        outputs: [sent]
    """)
    good = times_g([1, 2])
    for name in ("unused", "x"):
        with pytest.raises(proofloom.InputError, match=rf"'{name}': a point must lie on the curve.* at index \[1\]"):
            pipeline.run({"unused": good, "x": good, name: points})
    proof = pipeline.run({"unused": good, "x": good}).proof
    with pytest.raises(proofloom.InputError, match="a point must lie on the curve"):
        pipeline.verify(proof, {"unused": points})
    with pytest.raises(proofloom.Rejected, match="check 'encoding'"):
        pipeline.verify(proof.replace(good[1], bad), {"unused": good})


def test_check_compares_points():
    pipeline = proofloom.loads("""
        inputs: {a: {dtype: bls12_381_g1, shape: [2]}, b: {dtype: bls12_381_g1, shape: []}}
        nodes: {same: {op: check, inputs: [a, b]}}
        outputs: []
    """)
    assert pipeline.run({"a": times_g([4, 4]), "b": times_g(4)}).proof
    with pytest.raises(proofloom.Rejected, match=r"index \[1\]"):
        pipeline.run({"a": times_g([4, -4]), "b": times_g(4)})


def jacobian(*coordinates):
    return b"".join((int(value) * 2**384 % field_modulus).to_bytes(48, "little") for value in coordinates)


def test_zkllm_points(tmp_path):
    x, y, z = multiply(G1, 9)  # projective, with z other than 1
    good, path = jacobian(x * z, y * z * z, z), tmp_path / "layer-pp.bin"
    path.write_bytes(good + jacobian(1, 1, 0))
    assert proofloom.read(f"zkllm:{path}").tolist() == times_g([9, 0])
    assert proofloom.read(f"zkllm:{path}", shape=[2, 1]).shape == (2, 1)
    wrong = {
        good[:-1]: "144 bytes each",
        jacobian(x * z, y * z * z + 1, z): "point 1 is not",
        b"\xff" * 144: "point 1 is not",
    }
    for data, cause in {**wrong, jacobian(0, 2, 1): "subgroup"}.items():
        path.write_bytes(good + data)
        with pytest.raises(proofloom.InputError, match=cause):
            proofloom.read(f"zkllm:{path}")


@pytest.fixture
def model(tmp_path):
    values = np.array([[0.5, -1.25, 3], [0, 2**-7, -8]])
    tensors = {
        f"h.0.{np.dtype(kind).name}.weight": values.astype(kind)
        for kind in (np.float32, np.float16, ml_dtypes.bfloat16)
    }
    safetensors.numpy.save_file(tensors | {"large": np.zeros(1 << 17, np.int8)}, path := tmp_path / "a:b.safetensors")
    return path, list(tensors), values


def test_safetensors_of_each_float_type_give_one_commitment(model):
    path, names, values = model
    pipeline = proofloom.load("weights-opening")
    expected = pipeline.run({"weights": values}).outputs["digest"]
    for name in names:
        proof = pipeline.run({"weights": f"{path}:{name}"}, params={"nonce": "fresh"}).proof
        assert pipeline.verify(proof, expect={"digest": expected}, params={"nonce": "fresh"}).warnings == []
    owner = proofloom.read(f"{path}:{names[2]}").data
    while isinstance(owner, np.ndarray):
        owner = owner.base
    assert isinstance(owner, MappedFile)


def test_a_wrong_safetensors_name_or_file_is_refused(model):
    path = model[0]
    for source, cause in ((f"{path}:h.0.float32.weigth", "did you mean 'h.0.float32.weight'"), (path, "4 keys")):
        with pytest.raises(proofloom.InputError, match=cause):
            proofloom.read(source)
    header = json.dumps({"w": {"dtype": "F32", "shape": [1 << 40], "data_offsets": [0, 1 << 42]}}).encode()
    for content in (path.read_bytes()[:-1], b"", len(header).to_bytes(8, "little") + header):
        path.write_bytes(content)
        with pytest.raises(proofloom.InputError, match="not a whole safetensors file"):
            proofloom.read(f"{path}:w")


@pytest.mark.parametrize("name", ["reference", *BACKENDS])
@pytest.mark.parametrize("shipped", ["weights-opening", "select-pedersen-open"])
def test_hyrax_gives_the_same_proof_everywhere_and_verifies(rng, name, shipped):
    backend, pipeline = usable_backend(name), proofloom.load(shipped)
    if shipped == "weights-opening":
        secret, public = {"weights": np.random.default_rng(0).normal(0, 0.2, (5, 6)).astype(np.float32)}, {}
    else:
        secret, public = {"witness": rng.randbytes(16 * 5)}, {"weights": rng.randbytes(16 * 128)}
    result = pipeline.run(secret | public, backend=backend)
    assert result.proof == pipeline.run(secret | public, backend="cpu", threads=1).proof
    assert dict(pipeline.verify(result.proof, public, backend=backend)) == result.outputs


def test_weights_stay_integers_and_rows_of_padding_are_not_multiplied():
    program = proofloom.load("weights-opening").compile(specs={"weights": ("float32", [768, 3072])})
    assert max(step.bytes for step in program.plan.steps) == 768 * 4096 * 4
    assert next(step.shape for step in program.plan.steps if step.primitive == "msm") == (1536,)


@pytest.mark.parametrize("row_bits", [0, 1, 3])
def test_any_row_length_opens_twice(rng, row_bits):
    pipeline = proofloom.loads(f"""
        inputs: {{x: {{dtype: int8, shape: [7], secret: true}}, at: {{dtype: bls12_381_fr, shape: [3]}}}}
        nodes:
          c: {{op: commit, inputs: [x], with: {{scheme: hyrax, row_bits: {row_bits}}}}}
          chosen: {{op: open, inputs: [c, at]}}
          point: {{op: challenge, with: {{dtype: bls12_381_fr, shape: [3]}}}}
          drawn: {{op: open, inputs: [c, point]}}
        outputs: [c, chosen, point, drawn]
    """)
    x = integers(rng, "int8", 7)
    proven = pipeline.verify(pipeline.run({"x": x, "at": [1, 0, 1]}).proof, {"at": [1, 0, 1]})
    assert (proven["c"].shape, proven["chosen"].tolist()) == ((8 >> row_bits,), x[5] % curve_order)
    assert proven["drawn"] == one_op("mle_eval", ("int8", x), (FR, proven["point"]))


def test_a_program_decodes_its_points_again_only_when_they_change(monkeypatch):
    inputs = {"scalars": {"dtype": "uint8", "shape": [2]}, "bases": {"dtype": "bls12_381_g1", "shape": [2]}}
    document = {"inputs": inputs, "nodes": {"y": {"op": "msm", "inputs": list(inputs)}}, "outputs": ["y"]}
    program, points = proofloom.Pipeline.from_dict(document).compile(), one_op("generators", n=2).tolist()
    bases, decoded, decompress = bytearray(b"".join(points)), [], proofloom.engine.types.curve.decompress
    monkeypatch.setattr(
        proofloom.engine.types.curve, "decompress", lambda *given: decoded.append(1) or decompress(*given)
    )

    def picked(*scalars):
        return program.run({"scalars": scalars, "bases": bases}).outputs["y"].tolist()

    assert (picked(1, 0), picked(0, 1), len(decoded)) == (*points, 1)
    bases[:] = b"".join(reversed(points))
    assert (picked(1, 0), len(decoded)) == (points[1], 2)
    bases[0] ^= 0x80
    for _ in range(2):
        with pytest.raises(proofloom.InputError, match="subgroup"):
            picked(1, 0)
