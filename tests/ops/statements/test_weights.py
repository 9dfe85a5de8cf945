"""The verifier's weights on a long table."""

import numpy as np
import pytest
from graphs import compiled, given

import proofloom
from proofloom.engine.graph import layout
from proofloom.engine.graph.graph import Graph
from proofloom.engine.proof import file
from proofloom.engine.running.executor import Executor
from proofloom.engine.types.dtypes import GOLDILOCKS, UINT8
from proofloom.ops.statements.weights import Run

P, VARIABLES = GOLDILOCKS.modulus, 13


@pytest.mark.parametrize(
    ("first", "stop", "offset"),
    [(0, 1, 0), (0, 64, 8128), (0, 64, 100), (3, 70, 4090), (5, 9, -5), (0, 2048, 2047), (0, 4097, 1), (0, 1, 8191)],
)
def test_a_run_has_the_entries_of_the_whole_eq_table(rng, first, stop, offset):
    point, table = np.array([rng.randrange(P) for _ in range(VARIABLES)], np.uint64), [1]
    for coordinate in point.tolist():
        table = [entry * factor % P for factor in (1 - coordinate, coordinate) for entry in table]
    vector = Run(GOLDILOCKS, given("point", GOLDILOCKS, VARIABLES), stop, first, offset).vector()
    plan = compiled(Graph({"out": layout.to_bytes(vector)}))
    found = Executor(plan.schedule, plan.estimates).run({"point": point.view(np.uint8)})["out"]
    assert found.view(np.uint64).tolist() == [0] * first + table[first + offset : stop + offset]


def test_the_padding_of_a_long_message_takes_no_table_of_its_length():
    """The proof is forged, and has the length that goes with its 16 MiB. The table alone would take 512 MiB."""
    pipeline, header = proofloom.load("file-hash"), file.write_header({"data": file.Spec(UINT8, (1 << 24,))}, 2)
    with pytest.raises(proofloom.Rejected, match="and sizes has") as caught:
        pipeline.verify(header)
    length = int(str(caught.value).partition("and sizes has ")[2].partition(";")[0])
    with pytest.raises(proofloom.Rejected, match="check 'statement' failed"):
        pipeline.verify(header.ljust(length, b"\0"), backend="cpu")
    (verifier,) = pipeline._verifiers._verifiers.values()
    assert verifier.peak_bytes < 32 << 20
