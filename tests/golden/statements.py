"""The golden proofs of each rule and setting, and the stored folders. `python -m golden.statements`, run in `tests`,
writes those that are missing, and never changes one.
"""

import sys
from pathlib import Path

import numpy as np

import proofloom
from proofloom.models import generate, import_model

from .cases import RUNS_2, noise

V2 = Path(__file__).parent / "v2"
STATEMENTS, SEED = V2 / "statements", bytes(range(32))
HIDING, SMALL = {"zero_knowledge": True}, {"profile": "small"}


def _random(*names):
    return {name: f"random:{seed}" for seed, name in enumerate(names)}


def _own(file, inputs, **params):
    return STATEMENTS / f"{file}.yaml", inputs, params


def _shipped(name, **params):
    inputs, own = RUNS_2[name]
    return V2 / name / "pipeline.yaml", inputs, own | params


# For each proof: its pipeline, its inputs, and params.
PROOFS = {
    "integers": _own("integers", _random(*"abw")),
    "integers-hiding-small": _own("integers", _random(*"abw"), **HIDING, **SMALL),
    "goldilocks": _own("primes", _random(*"azp")),
    "koalabear-hiding": _own("primes", _random(*"azp"), field="koalabear", **HIDING),
    "babybear-small": _own("primes", _random(*"azp"), field="babybear", **SMALL),
    "hyrax": _own("primes", _random(*"azp"), field="bls12_381_fr", scheme="hyrax"),
    "hyrax-hiding": _own("primes", _random(*"azp"), field="bls12_381_fr", scheme="hyrax", **HIDING),
    "trees-hiding": _own("trees", {name: noise(name, "u1", 3072) // 2 for name in "ab"}, **HIDING),
    "digits": _own("digits", _random("a") | {"f": [1.5, -2.25]}),
    "bits": _own("bits", _random(*"xsv")),
    "words": _own("words", _random(*"xk")),
    "words-hiding": _own("words", _random(*"xk"), **HIDING),
    "sponges": _own("sponges", _random("x")),
    "blake3-tree-small": (
        V2 / "hash-preimages/pipeline.yaml",
        {"messages": noise("m", "u1", 1, 3000)},
        {"hash": "blake3"} | HIDING | SMALL,
    ),
    "circom-hiding": _shipped("circom", **HIDING),
}

# Each folder under `kept` is what `commit` wrote for these weights.
WEIGHTS = {name: RUNS_2["classifier"][0][name] for name in ("w1", "w2")}
REQUEST = {"x": RUNS_2["classifier"][0]["x"]}
KEPT = {"plain": {"security": 80}, "hiding": {"security": 80} | HIDING}
SAMPLE, PROMPT = {"x": (noise("sample", "i1", 1, 3) / 100).astype("f4")}, [3, 1]


def _write_models(folder):
    sys.path.append(str(V2.parents[1] / "models"))
    import tiny_models
    from test_onnx import saved, small

    source = V2.parents[2] / "build/golden"
    source.mkdir(parents=True, exist_ok=True)
    import_model(saved(small(), source), (noise("calibration", "i1", 20, 3) / 100).astype("f4"), folder / "onnx")
    result = proofloom.load(folder / "onnx").run([folder / "onnx/weights.safetensors", SAMPLE])
    (folder / "onnx/proof.bin").write_bytes(result.proof)
    proofloom.write(folder / "onnx/outputs.hrry", result.outputs)
    tiny_models.write("llama", source / "llama")
    import_model(source / "llama", np.arange(12), folder / "llama")
    generate(folder / "llama", PROMPT, 1, folder / "llama/answer")


def main():
    for name, (file, inputs, params) in PROOFS.items():
        if not (STATEMENTS / f"{name}.bin").exists():
            result = proofloom.load(file).run(inputs, params=params, seed=SEED)
            (STATEMENTS / f"{name}.bin").write_bytes(result.proof)
            proofloom.write(STATEMENTS / f"{name}.hrry", result.outputs)
    for name, params in KEPT.items():
        if not (V2 / "kept" / name).exists():
            proofloom.load("classifier").commit(WEIGHTS, V2 / "kept" / name, params=params, seed=SEED)
    if not (V2 / "models").exists():
        _write_models(V2 / "models")


if __name__ == "__main__":
    main()
