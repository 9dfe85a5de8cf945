"""A cheating prover for each condition that a shipped pipeline's own file states. Each breaks that condition alone.

`bristol` has its own, in ops/test_bristol.py.
"""

from pathlib import Path

import numpy as np
import pytest
from statement_cases import statement
from tampering import Tampering

import proofloom
from proofloom.engine.graph.loops import elementwise
from proofloom.engine.graph.node import current_origin
from proofloom.ops import integers

AUCTION = Path(__file__).parents[1] / "examples/auction.yaml"
PLAIN = {"zero_knowledge": False, "security": 80}


def assert_rejected(verdict, check):
    assert isinstance(verdict, proofloom.Rejected), "DID NOT RAISE"
    assert f"check '{check}'" in str(verdict)


def typed(**inputs):
    return {name: proofloom.read(data, dtype) for name, (dtype, data) in inputs.items()}


def test_a_merkle_index_beyond_the_tree(monkeypatch):
    inputs = typed(leaves=("uint8", [[1] * 32]), siblings=("uint8", [[[2] * 32]]), indices=("uint32", [1]))
    cheat = Tampering(monkeypatch, proofloom.load("merkle-member"), inputs, {}, PLAIN | {"depth": 1})
    assert cheat.verdict()["roots"].shape == (1, 32)
    for bit in (1, 31):
        assert_rejected(cheat.verdict(inputs=inputs | typed(indices=("uint32", [1 | 1 << bit]))), "constraints")


def test_an_auction_that_only_reaches_its_reserve(monkeypatch):
    public = typed(reserve=("uint32", 9))
    cheat = Tampering(monkeypatch, proofloom.load(AUCTION), typed(bids=("uint32", [5, 9, 8])) | public, public)
    assert cheat.verdict(inputs=public | typed(bids=("uint32", [5, 10, 8])))["winner"].tolist() == 1
    assert_rejected(cheat.verdict(), "hidden checks")
    is_passed = next(key for key, (_, _, path) in cheat.targets.items() if path == "passed/2")
    assert_rejected(cheat.verdict((is_passed, 0, 1)), "hidden checks")


def layer(name, secret, proven="layer", **params):
    return statement({"layer": {"uses": name, "inputs": list(secret), "with": params}, "y": f"prove({proven})"}, secret)


ZERO, ZEROS, ONE = ("int8", [[[0]]]), ("int8", [[[0]], [[0]]]), ("int8", [[1]])
# Values that are just too large for one `narrow` of a layer, and for no other.
TOO_LARGE = {
    "attention's values": ("attention", {"q": ZEROS, "k": ZEROS, "v": ("int32", [[[0]], [[1 << 15]]])}, {}),
    "attention's scores": (
        "attention",
        {"q": ("int32", [[[1 << 18]]]), "k": ("int16", [[[64]]]), "v": ZERO},
        {"score_bits": 11},
    ),
    "gelu's input": ("gelu", {"x": ("int32", [1 << 15])}, {}),
    "layer-norm's input": ("layer-norm", {"x": ("int32", [[1 << 23]])}, {}),
    "rms-norm's length": ("rms-norm", {"x": ("int32", [[1 << 23] * 8])}, {}),
    "rms-norm's result": ("rms-norm", {"x": ("int8", [[100]])}, {"bits": 9}),
    "rotary's result": ("rotary", {"x": ("int8", [[[16, 0]]]), "cos": ONE, "sin": ONE}, {"shift": 1, "bits": 4}),
    "softmax's input": ("softmax", {"x": ("int32", [[1 << 25]])}, {}),
    "swiglu's gate": ("swiglu", {"gate": ("int32", [[1 << 15]]), "up": ONE}, {}),
    "swiglu's result": ("swiglu", {"gate": ("int16", [[1 << 13]]), "up": ONE}, {"bits": 6}),
}


@pytest.mark.parametrize("name", [n if "rotary" in n else pytest.param(n, marks=pytest.mark.full) for n in TOO_LARGE])
def test_a_value_beyond_a_layers_range(monkeypatch, name):
    """The result stays undisclosed, or the verifier would see for itself that it is too large."""
    used, secret, params = TOO_LARGE[name]
    assert_rejected(Tampering(monkeypatch, *layer(used, secret, "layer * 0", **params)).verdict(), "lookup")


def test_attention_to_a_later_position(monkeypatch):
    """The prover works with a mask of zeros, so its first row is the mean of both values."""

    def without_mask(expanding, a, b, original=integers.less.expand):
        is_later = original(expanding, a, b)
        assert current_origin().path.startswith("layer/masked/")
        return elementwise("and", is_later.dtype, is_later, 0)

    case = layer("attention", {"q": ZEROS, "k": ZEROS, "v": ("int8", [[[10]], [[30]]])})
    with monkeypatch.context() as patch:
        patch.setattr(integers.less, "expand", without_mask)
        cheat = Tampering(monkeypatch, *case)
    assert cheat.program.run(cheat.inputs).outputs["y"].tolist() == [[20], [20]]
    assert isinstance(cheat.verdict(), proofloom.Rejected), "DID NOT RAISE"


def test_the_mask_outweighs_the_widest_gap_between_scores():
    """Row 0 has the lowest score for its own position, and the highest for the later one."""
    q, k, v = np.int32([1 << 17, 0]), np.int32([-(1 << 16), (1 << 16) - 1]), np.int32([-(1 << 15), (1 << 15) - 1])
    inputs = {"q": q.reshape(2, 1, 1), "k": k.reshape(2, 1, 1), "v": v.reshape(2, 1, 1)}
    assert proofloom.load("attention").run(inputs, backend="cpu").outputs["y"].tolist()[0] == [-(1 << 15)]
