"""Fuzz targets for the project's own parsers. `make fuzz` runs them under atheris.

A target takes bytes, and raises only for a finding. Its seeds are made on the spot, so there is no corpus to keep.
"""

import sys
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import NamedTuple

# Some seeds come from those tests, whose folders only pytest knows.
sys.path += [str(Path(__file__).parent.parent / folder) for folder in ("engine/files", "models")]

from . import (
    bristol,
    checkpoints,
    circom,
    formulas,
    hurray_data,
    kept,
    manifests,
    onnx_models,
    pipelines,
    plans,
    proofs,
)


class Target(NamedTuple):
    function: Callable[[bytes], object]
    seeds: Callable[[], Iterable[bytes]]


def _of_proofs(function, seeds, cases):
    return Target(partial(function, cases), partial(seeds, cases))


TARGETS = {
    "pipeline-text": Target(pipelines.text, pipelines.text_seeds),
    "pipeline-edits": Target(pipelines.edited, pipelines.edit_seeds),
    "expression": Target(pipelines.expression, pipelines.expression_seeds),
    "formula": Target(formulas.formula, formulas.seeds),
    "proof-header": _of_proofs(proofs.header, proofs.header_seeds, proofs.PLAIN),
    "proof-edits": _of_proofs(proofs.edited, proofs.edit_seeds, proofs.PLAIN),
    "statement-header": _of_proofs(proofs.header, proofs.header_seeds, proofs.STATEMENTS),
    "statement-edits": _of_proofs(proofs.edited, proofs.edit_seeds, proofs.STATEMENTS),
    "bristol": Target(bristol.circuit, bristol.seeds),
    "r1cs": Target(circom.circuit, circom.circuit_seeds),
    "wtns": Target(circom.witness, circom.witness_seeds),
    "json-witness": Target(circom.json_witness, circom.json_witness_seeds),
    "sym": Target(circom.symbols, circom.symbols_seeds),
    "kept-state": Target(kept.state, kept.state_seeds),
    "kept-ledger": Target(kept.ledger, kept.ledger_seeds),
    "stored-plan": Target(plans.plan, plans.seeds),
    "manifest": Target(manifests.manifest, manifests.seeds),
    "hurray-descriptor": Target(hurray_data.descriptor, hurray_data.descriptor_seeds),
    "hurray-container": Target(hurray_data.container, hurray_data.container_seeds),
    "onnx-graph": Target(onnx_models.traced, onnx_models.seeds),
    "onnx-import": Target(onnx_models.imported, onnx_models.import_seeds),
    "checkpoint": Target(checkpoints.traced, checkpoints.seeds),
    "checkpoint-import": Target(checkpoints.imported, checkpoints.import_seeds),
}
