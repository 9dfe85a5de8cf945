"""The op `circuit` and the pipeline `bristol`."""

import gzip
import hashlib
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest
from bristol_files import HALF_ADDER, TRUTH, evaluated, random_circuit, sample
from gpu_cases import full
from support import BACKENDS, usable_backend
from tampering import Tampering

import proofloom
from proofloom.ops import bristol

BRISTOL, PLAIN = proofloom.load("bristol"), {"zero_knowledge": False}
BIT = "binary_field_t0"
# FIPS 197, appendices B and C.1: key, plaintext and ciphertext.
AES_VECTORS = [
    ("2b7e151628aed2a6abf7158809cf4f3c", "3243f6a8885a308d313198a2e0370734", "3925841d02dc09fbdc118597196a0b32"),
    ("000102030405060708090a0b0c0d0e0f", "00112233445566778899aabbccddeeff", "69c4e0d86a7b0430d8cdb78070b4c55a"),
]
# FIPS 180-4, section 5.3.3.
SHA256_START = bytes.fromhex("6a09e667bb67ae853c6ef372a54ff53a510e527f9b05688c1f83d9ab5be0cd19")


def rows(*each):
    return np.array([list(row) for row in each], np.uint8).reshape(len(each), len(each[0]))


def on_bits(node, shape="any"):
    return proofloom.loads(f"""
        version: 2
        inputs: {{c: {{format: bristol}}, x: {{dtype: {BIT}, shape: {shape}, secret: true}}}}
        nodes: {{y: "{node}"}}
        outputs: [y]
    """)


COMPUTED, PROVEN = on_bits("circuit(c, x)"), on_bits("prove(circuit(c, x))")


def random_bits(rng, *shape):
    return np.array(rng.choices([0, 1], k=int(np.prod(shape))), np.uint8).reshape(shape)


def proven(circuit, secret, public, params=PLAIN, **options):
    """The rows that the verifier gives."""
    shown = {"circuit": circuit, "public": public}
    proof = BRISTOL.run(shown | {"secret": secret}, params=params, **options).proof
    return [bytes(row) for row in BRISTOL.verify(proof, shown, params=params, **options)["outputs"].tolist()]


@pytest.mark.parametrize("name", [*TRUTH, "EQ", "MAND"])
def test_each_gate(rng, name):
    text, x = random_circuit(rng, 3, 6, 6, [name]), rows(*([n & 1, n >> 1 & 1, n >> 2] for n in range(8)))
    result = COMPUTED.run({"c": text.encode(), "x": x})
    assert result.outputs["y"].tolist() == [evaluated(text, row) for row in x.tolist()]


def test_mand_pairs_its_operands_as_the_format_describes():
    """Its own example: `4 2 0 2 1 3 4 5 MAND` is `2 1 0 1 4 AND` and `2 1 2 3 5 AND`."""
    inputs = {"c": b"1 6\n1 4\n1 2\n4 2 0 2 1 3 4 5 MAND", "x": [[1, 1, 0, 0], [1, 0, 1, 0], [0, 0, 1, 1]]}
    assert COMPUTED.run(inputs).outputs["y"].tolist() == [[1, 0], [0, 0], [0, 1]]


@pytest.mark.parametrize("batch", [(), (0,), (1,), (130,), (3, 5), (2, 0)], ids=str)
def test_a_random_circuit_is_proven_over_any_batch(rng, batch):
    text, x = random_circuit(rng, 11, 13, 400), random_bits(rng, *batch, 11)
    proof = PROVEN.run({"c": text.encode(), "x": x}).proof
    y = PROVEN.verify(proof, {"c": text.encode()})["y"]
    assert y.shape == (*batch, 13)
    assert np.reshape(y.tolist(), (-1, 13)).tolist() == [evaluated(text, row) for row in x.reshape(-1, 11).tolist()]


@pytest.mark.parametrize(
    "text",
    [
        "0 2\n1 2\n1 2\n",
        "2 4\n1 2\n1 2\n1 1 0 2 EQ\n1 1 1 3 EQ\n",
        "1 3\n1 2\n1 1\n1 1 0 2 EQ\n",
        "1 3\n1 2\n1 2\n1 1 0 2 INV\n",
    ],
    ids=["no gates", "constants", "zero", "an input as an output"],
)
def test_a_circuit_without_an_and_gate(text):
    x = [[0, 0], [1, 0], [0, 1], [1, 1]]
    proof = PROVEN.run({"c": text.encode(), "x": x}).proof
    assert PROVEN.verify(proof, {"c": text.encode()})["y"].tolist() == [evaluated(text, row) for row in x]


def test_two_uses_of_a_circuit_share_a_pool_whatever_is_cached(monkeypatch):
    inputs, twice = {"c": HALF_ADDER.encode(), "x": [1, 1]}, on_bits("prove(circuit(c, circuit(c, x)))")
    proof = twice.run(inputs).proof
    monkeypatch.setattr(bristol, "_built", bristol._built.__wrapped__)
    assert twice.run(inputs).proof == proof


def test_a_circuit_composes_with_itself_words_and_a_commitment(rng):
    pipeline = proofloom.loads("""
        version: 2
        inputs: {c: {format: bristol}, x: {dtype: uint8, shape: [n], secret: true}}
        nodes:
          held:  commit(x)
          start: unpack(~x)
          steps:
            repeat: 3
            inputs: {c: c, bits: start}
            uses:
              inputs: {c: {format: bristol}, bits: {dtype: binary_field_t0, shape: [n, 8]}}
              nodes: {next: "circuit(c, bits)[:, :c.inputs]"}
              outputs: {bits: next}
          y: prove(pack(steps.bits, dtype=uint8) ^ x)
        outputs: [held.digest, y]
    """)
    text, x, wanted = random_circuit(rng, 8, 10, 60, ("XOR", "XOR", "AND", "INV")), list(rng.randbytes(5)), []
    for byte in x:
        bits = [~byte >> place & 1 for place in range(8)]
        for _ in range(3):
            bits = evaluated(text, bits)[:8]
        wanted.append(sum(bit << place for place, bit in enumerate(bits)) ^ byte)
    proof = pipeline.run({"c": text.encode(), "x": x}).proof
    assert pipeline.verify(proof, {"c": text.encode()})["y"].tolist() == wanted


@pytest.mark.parametrize(
    ("name", "width", "operands", "function"),
    [
        ("adder64.txt", 8, 2, lambda a, b: ((a + b) % 2**64).to_bytes(8, "little")),
        ("mult64.txt.gz", 8, 2, lambda a, b: (a * b % 2**64).to_bytes(8, "little")),
        ("neg64.txt", 8, 1, lambda a: (-a % 2**64).to_bytes(8, "little")),
        ("zero_equal.txt", 8, 1, lambda a: bytes([a == 0])),
        ("old/adder_32bit.txt", 4, 2, lambda a, b: (a + b).to_bytes(5, "little")),
    ],
    ids=["add", "multiply", "negate", "is zero", "old add"],
)
def test_an_arithmetic_sample(rng, name, width, operands, function):
    """The first operand is secret, and a second one public."""
    values = [0, 1, 256**width - 1, 256**width // 2, *(rng.getrandbits(8 * width) for _ in range(3))]
    cases = [(a, b)[:operands] for a in values for b in values]
    data = rows(*(b"".join(value.to_bytes(width, "little") for value in case) for case in cases))
    assert proven(sample(name), data[:, :width], data[:, width:]) == [function(*case) for case in cases]


def test_the_aes_sample_proves_the_standards_vectors():
    keys, plain, cipher = ([bytes.fromhex(text)[::-1] for text in column] for column in zip(*AES_VECTORS, strict=True))
    assert proven(sample("aes_128.txt.gz"), rows(*keys), rows(*plain), params={}) == cipher


def test_the_old_aes_sample_proves_the_standards_vectors():
    """It takes the plaintext first, and each byte from its highest bit."""

    def mirrored(text):
        return np.packbits(np.unpackbits(np.frombuffer(bytes.fromhex(text), np.uint8)), bitorder="little").tobytes()

    keys, plain, cipher = ([*map(mirrored, column)] for column in zip(*AES_VECTORS, strict=True))
    assert proven(sample("old/AES-non-expanded.txt.gz"), rows(*plain), rows(*keys)) == cipher


def test_the_sha256_sample_proves_the_standards_vector(rng):
    messages = [b"abc", b"", rng.randbytes(55)]
    blocks = [(m + b"\x80").ljust(56, b"\0") + (8 * len(m)).to_bytes(8, "big") for m in messages]
    digests = proven(sample("sha256.txt.gz"), rows(*(b[::-1] for b in blocks)), rows(*[SHA256_START[::-1]] * 3))
    assert digests[0][::-1].hex() == "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"
    assert [digest[::-1] for digest in digests] == [hashlib.sha256(m).digest() for m in messages]


@pytest.fixture
def case(rng):
    """A circuit of 21 inputs and 11 outputs, so both have spare bits. Two bytes of a row are secret."""
    text = random_circuit(rng, 21, 11, 150, ("XOR", "XOR", "AND", "INV"))
    bits = random_bits(rng, 3, 21)
    data = np.packbits(bits, axis=1, bitorder="little")
    outputs = np.packbits([evaluated(text, row) for row in bits.tolist()], axis=1, bitorder="little")
    shown = {"circuit": text.encode(), "public": data[:, 2:].copy()}
    return SimpleNamespace(text=text, data=data, outputs=outputs, shown=shown, inputs=shown | {"secret": data[:, :2]})


@pytest.mark.parametrize("secret_bytes", [0, 1, 3])
def test_any_share_of_a_row_may_be_secret(case, secret_bytes):
    secret, public = np.split(case.data, [secret_bytes], axis=1)
    assert proven(case.text.encode(), secret, public) == [*map(bytes, case.outputs)]


@pytest.mark.parametrize("name", BACKENDS)
def test_every_backend_computes_a_circuit(rng, name):
    text, x = random_circuit(rng, 11, 13, 400), random_bits(rng, 70, 11)
    result = COMPUTED.run({"c": text.encode(), "x": x}, backend=usable_backend(name))
    assert result.outputs["y"].tolist() == [evaluated(text, row) for row in x.tolist()]


@pytest.mark.parametrize("name", [name if name == "cpu" else full(name) for name in BACKENDS])
def test_every_backend_gives_the_same_proof(case, name):
    backend, run = usable_backend(name), partial(BRISTOL.run, case.inputs, params=PLAIN)
    proof = run(backend=backend).proof
    assert proof == run(backend="cpu", threads=1).proof
    BRISTOL.verify(proof, case.shown, params=PLAIN, backend=backend, expect={"outputs": case.outputs})


def test_a_proof_binds_the_gates_the_public_input_and_the_outputs_and_not_the_spacing(case):
    proof = BRISTOL.run(case.inputs, params=PLAIN).proof
    verify = partial(BRISTOL.verify, params=PLAIN)
    respelt = case.text.replace(" ", "  ").replace("INV", "NOT").replace("\n", "\r\n")
    verify(proof, case.shown | {"circuit": gzip.compress(respelt.encode())}, expect={"outputs": case.outputs})

    head, _, tail = case.text.rpartition("AND")
    at = proof.index(case.outputs.tobytes())
    for changed_proof, change in [
        (proof, {"circuit": case.text.replace("XOR", "AND", 1).encode()}),
        (proof, {"circuit": f"{head}OR{tail}".encode()}),
        (proof, {"public": case.shown["public"] ^ rows([0], [0], [16])}),
        (proof[:at] + bytes([proof[at] ^ 1]) + proof[at + 1 :], {}),
    ]:
        with pytest.raises(proofloom.Rejected):
            verify(changed_proof, case.shown | change)


def test_the_circuit_and_the_public_bytes_fix_the_number_of_secret_ones(case):
    params = PLAIN | {"nonce": "fresh"}
    accepted = BRISTOL.verify(BRISTOL.run(case.inputs, params=params).proof, case.shown, params=params)
    assert (accepted.dims, accepted.warnings) == ({}, [])


def test_even_a_gate_that_no_output_needs_is_bound():
    text, shown = "2 4\n1 2\n1 1\n2 1 0 1 2 XOR\n2 1 0 1 3 AND\n", {"public": rows([])}
    proof = BRISTOL.run(shown | {"circuit": text.encode(), "secret": [[3]]}).proof
    with pytest.raises(proofloom.Rejected):
        BRISTOL.verify(proof, shown | {"circuit": text.replace("XOR", "OR").encode()})


def cheating(monkeypatch, circuit, secret, public):
    fixed = {"circuit": circuit}
    pipeline = SimpleNamespace(compile=partial(BRISTOL.compile, inputs=fixed), verify=BRISTOL.verify)
    inputs = {"secret": proofloom.read(secret), "public": proofloom.read(public)}
    return Tampering(monkeypatch, pipeline, inputs, fixed | {"public": public}, PLAIN)


def test_a_prover_cannot_change_a_gate_or_an_output_bit(monkeypatch):
    """Each of the half adder's wires matters where both inputs are set."""
    cheat = cheating(monkeypatch, HALF_ADDER.encode(), rows([3]), rows([]))
    assert cheat.verdict()["outputs"].tolist() == [[2]]
    (sent,), (outputs, gates) = (
        [key for key in cheat.of_node(node) if key.startswith(kind)]
        for node, kind in (("outputs", "#output"), ("results", "#advice"))
    )
    cheats = [[(gates, 0, 1)], [(outputs, 0, 1)], *([(sent, 0, 1 << bit)] for bit in range(8))]
    # The same lie, told in each place at once.
    cheats += [[(outputs, 0, 1), (sent, 0, 1)], [(gates, 0, 1), (outputs, 1, 1), (sent, 0, 2)]]
    for changes in cheats:
        assert isinstance(cheat.verdict(*changes), proofloom.Rejected), changes


@pytest.mark.parametrize("holder", ["secret", "public"])
def test_a_spare_bit_that_is_set_is_a_false_statement(holder):
    given = {"secret": rows([], []), "public": rows([], [])} | {holder: rows([1], [0x83])}
    with pytest.raises(proofloom.Rejected, match=r"node 'spare_bits'.*\[1, 5\]"):
        BRISTOL.run(given | {"circuit": HALF_ADDER.encode()})


@pytest.mark.parametrize("holder", ["secret", "public"])
def test_a_prover_cannot_set_a_spare_bit(monkeypatch, holder):
    given = {"secret": rows([], []), "public": rows([], [])} | {holder: rows([1], [0x83])}
    verdict = cheating(monkeypatch, HALF_ADDER.encode(), **given).verdict()
    assert isinstance(verdict, proofloom.Rejected), "DID NOT RAISE"


@pytest.mark.parametrize(("s", "p"), [(0, 0), (1, 1), (2, 2), (4, 0)])
def test_inputs_of_the_wrong_width_say_how_many_bits_the_circuit_takes(case, s, p):
    inputs = case.shown | {"secret": np.zeros((3, s), np.uint8), "public": np.zeros((3, p), np.uint8)}
    with pytest.raises(proofloom.InputError, match=r"(?s)the circuit takes 21 bits.*they fill 3 bytes"):
        BRISTOL.run(inputs)


def test_check_needs_no_circuit_and_refuses_other_operands():
    report = BRISTOL.check()
    assert report.established and not report.warnings
    for node, wanted in [("circuit(x, x)", "format: bristol"), ("circuit(c, c)", "binary_field_t0")]:
        with pytest.raises(proofloom.PipelineError, match=wanted):
            on_bits(node, "[n]").check()
    with pytest.raises(proofloom.InputError, match="the circuit has no size 'size'"):
        on_bits("x[:c.size]", "[n]").run({"c": HALF_ADDER.encode(), "x": [1]})
