"""What the command line shows: reports, listings, drawings and advice."""

import itertools
import json
import os
import pty
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import networkx
import numpy as np
import pytest
from command_line import COMMAND, PROVE

from proofloom import PipelineError, load, read, write
from proofloom.engine.files.hurray.quantization import Quantization
from proofloom.engine.report import terminal
from proofloom.engine.types.hurray.schemes import Scheme


def test_reports_say_what_is_not_established(proofloom):
    assert "Nothing was saved" in proofloom(*PROVE[:-2])
    proofloom(*PROVE)
    report = proofloom("verify", "file-opening", "out/proof.bin")
    assert all(words in report for words in ("Nothing was pinned", "prover chose the data", "data: uint8[225]"))
    assert "not zero-knowledge" in proofloom("check", "file-opening")


def test_plan_and_run_agree(proofloom):
    planned, ran = proofloom("plan", "file-opening", "-d", "n=225", "--json"), proofloom(*PROVE, "--json")
    assert planned["steps"] == [
        {key: value for key, value in step.items() if key != "seconds"} for step in ran["steps"]
    ]
    assert {"node", "op", "backend", "dtype", "shape", "bytes", "seconds"} <= set(ran["steps"][0])
    assert {step["node"] for step in ran["steps"]} == {"data", "commitment", "point", "value"}
    assert (planned["peak_bytes"], planned["proof_bytes"]) == (ran["peak_bytes"], os.path.getsize("out/proof.bin"))
    assert proofloom("plan", "file-opening", "--spec", "data=uint8[225]", "--json") == planned
    assert all(words in proofloom("plan", *PROVE[1:4]) for words in ("Peak memory", "100 bits", "commitment/encode"))


def test_a_trace_sets_planned_against_measured(proofloom):
    assert "measured" in proofloom(*PROVE, "--trace", "trace.json")
    events = [event for event in json.loads(Path("trace.json").read_text())["traceEvents"] if event["ph"] == "X"]
    measured, planned = ([event["name"] for event in events if event["pid"] == row] for row in (0, 1))
    assert measured == planned and "commitment/encode butterfly" in measured


def test_a_weak_challenge_draws_a_warning_only_where_it_carries_a_check(proofloom):
    text = """
        nodes:
          weak: {op: challenge, with: {dtype: binary_field_t5}}
          strong: {op: challenge, with: {dtype: binary_field_t7}}
          k: {op: check, inputs: [NAME, NAME]}
        outputs: [weak]
    """
    for name, count in (("weak", 1), ("strong", 0)):
        Path("p.yaml").write_text(text.replace("NAME", name))
        assert len(proofloom("check", "p.yaml", "--json")["warnings"]) == count


def test_a_printed_pipeline_runs_and_its_text_stays_text(proofloom):
    text = proofloom("pipelines", "file-opening").replace("name: file-opening", 'name: "[bold]:smile:\\e[2J"')
    Path("mine.yaml").write_text(text)
    assert "[bold]:smile:\\x1b[2J" in proofloom("run", "mine.yaml", "-i", "data=hex:00")


def test_inspect_describes_a_proof_whatever_its_name(proofloom):
    proofloom(*PROVE)
    Path("audit.2024").write_bytes(proof := Path("out/proof.bin").read_bytes())
    report = proofloom("inspect", "audit.2024", "--json")
    assert (report["format"], report["version"], report["bytes"]) == ("proof", 1, len(proof))
    assert report["secret_inputs"] == [{"dtype": "uint8", "shape": [225]}]
    assert "uint8[225]" in proofloom("inspect", "out/proof.bin")
    assert proofloom("inspect", "out") == proofloom("inspect", "out/proof.bin")
    Path("cut.bin").write_bytes(proof[:15])
    assert "cut.bin: the proof ends inside its header" in proofloom("inspect", "cut.bin", code=1)


@pytest.mark.parametrize("suffix", ["npy", "npz", "safetensors", "hrry", "json", "csv", "tsv", "txt", "bin"])
def test_inspect_describes_a_tensor_file_without_its_values(proofloom, suffix):
    write(name := f"x.{suffix}", {"w": np.full((2, 3), 98765, np.int32)})
    (tensor,) = proofloom("inspect", name, "--json")["tensors"]
    assert tensor["name"] == ("w" if suffix in ("npz", "safetensors", "hrry", "json") else None)
    assert tensor["dtype"] == ("int32" if suffix in ("npy", "npz", "safetensors", "hrry") else None)
    assert (tensor["bytes"] == 24) if suffix == "bin" else (tensor["shape"] == [2, 3])
    assert "98765" not in proofloom("inspect", name)


def test_run_notes_that_a_commitment_leaves_out_the_scales(proofloom):
    codes = read([[1, -2], [3, 4]], "int8")
    codes.quantization = Quantization(Scheme("per_tensor", scale=0.5), read([0.5], "float32"), read([0], "int32"))
    write("w.hrry", {"w": codes})
    assert proofloom("inspect", "w.hrry", "--json")["tensors"][0]["quantization"] == "per_tensor"
    words = ["run", "linear-layer", "-i", "w=w.hrry", "-i", "x=[[1, 2]]"]
    (note,) = proofloom(*words, "--json")["notes"]
    assert "scales" in note and note in proofloom(*words)


def test_inspect_takes_a_key(proofloom):
    np.savez("x.npz", a=np.zeros(2), b=np.zeros((2, 3), order="F"))
    (tensor,) = proofloom("inspect", "x.npz:b", "--json")["tensors"]
    assert (tensor["name"], tensor["layout"], tensor["bytes"]) == ("b", "column_major", 48)


def test_graphs(proofloom):
    assert "value = open(commitment, point)" in proofloom("graph", "select-commit-open")
    for suffix in ("svg", "dot", "mmd"):
        proofloom("graph", "select-commit-open", "-d", "n=8", "-o", f"g.{suffix}")
    labels = [element.text for element in ElementTree.parse("g.svg").iter("{http://www.w3.org/2000/svg}text")]
    assert {"folded = bit_select_xor_reduce", "binary_field_t0[8, 128]", "on cpu", "no kernel (secret)"} <= set(labels)
    assert Path("g.dot").read_text().count(" -> ") == Path("g.mmd").read_text().count("-> ") == 7
    assert Path("g.dot").read_text().count("dashed") == Path("g.mmd").read_text().count("-.->") == 1


@pytest.mark.parametrize("name", ["linear-layer", "and-gates"])
def test_a_drawing_keeps_its_boxes_apart_and_each_challenge_below_the_messages(proofloom, name):
    assert ".point)" in proofloom("graph", name)
    nodes = proofloom("graph", name, "-o", "g.svg", "--json")["nodes"]
    page = ElementTree.parse("g.svg").getroot()
    boxes = [[int(box.get(key)) for key in ("x", "y", "width")] for box in page.iterfind("{*}rect[@x]")]
    assert all(0 <= x < x + width <= int(page.get("width")) for x, _, width in boxes)
    assert all(y != y2 or abs(x - x2) > width for (x, y, width), (x2, y2, _) in itertools.combinations(boxes, 2))
    tops = [(node["op"], y) for node, (_, y, _) in zip(nodes, boxes, strict=True)]
    assert min(y for op, y in tops if op == "challenge") > max(y for op, y in tops if op in ("send", "commit"))


@pytest.mark.parametrize("columns", [60, 80, 100, 120])
def test_a_table_fits_the_terminal_and_breaks_no_type(proofloom, monkeypatch, columns):
    monkeypatch.setattr(terminal, "_UNBOUNDED_WIDTH", columns)
    shown = proofloom("plan", "file-opening", "-d", "n=2**20")
    assert "binary_field_t0[1048576, 8]" in shown and max(map(len, shown.splitlines())) <= columns
    assert "1.0 MiB" in shown and "a view, or fused into its reader" in " ".join(shown.split())


def test_help_cuts_no_command_short(proofloom):
    assert "..." not in proofloom("--help").partition("Commands:")[2]


def test_plan_says_that_an_input_is_streamed(proofloom):
    (data, *_) = proofloom("plan", "file-opening", "-d", "n=2**23", "--memory-limit", "12MiB", "--json")["nodes"]
    assert data["reason"] == "input, read a tile at a time"


def test_small_elements_of_a_prime_field_are_shown_as_typed(proofloom):
    Path("p.yaml").write_text("{inputs: {x: {dtype: bls12_381_fr, shape: any}}, nodes: {}, outputs: [x]}")
    assert "\n  [[3, -4], [0, 169]]\n" in proofloom("run", "p.yaml", "-i", "x=[[3, -4], [0, 169]]")
    assert f"\n  0x{2**200:064x}\n" in proofloom("run", "p.yaml", "-i", f"x={2**200}")


@pytest.mark.parametrize(
    ("node", "advice"),
    [
        ("{op: sum, inputs: [a], axis: 0}", "hint: attributes go under `with`"),
        ("{op: add, inputs: [a, 1]}", "hint: a `constant` node"),
        ("{op: dot, inputs: [a, a]}", "`proofloom ops` lists"),
        ("{op: cast, inputs: [a], with: {dtype: bn254}}", "or a type such as uint8"),
        ("{op: sumcheck, inputs: {claim: a, x: a}, with: {summand: a * a}}", "by its key in `inputs`: x"),
        ("\n\top: neg", "hint: indent with spaces"),
    ],
)
def test_a_common_mistake_gets_its_remedy(proofloom, node, advice):
    Path("p.yaml").write_text(f"inputs: {{a: {{dtype: bls12_381_fr, shape: []}}}}\noutputs: [y]\nnodes:\n  y: {node}")
    assert advice in proofloom("check", "p.yaml", code=2)


def test_listings(proofloom):
    assert "bit_select_xor_reduce(selectors, values; reduce)" in proofloom("ops")
    assert "Default: `100`" in proofloom("ops", "commit")
    assert "select-commit-open" in proofloom("pipelines")
    assert "nodes" in json.loads(proofloom("schema"))["properties"]
    assert proofloom("--version").startswith("proofloom 0.")


def test_long_work_shows_progress_on_a_terminal_only(proofloom):
    Path("long").write_bytes(bytes(range(256)) * 100)
    words = [*COMMAND, "run", "file-opening", "-i", "data=long", "--backend", "reference", "--json"]
    assert subprocess.run(words, check=True, capture_output=True).stderr == b""
    screen, terminal = pty.openpty()
    with subprocess.Popen(
        words, stdout=subprocess.PIPE, stderr=terminal, env={**os.environ, "TERM": "xterm"}
    ) as process:
        os.close(terminal)
        shown = b""
        try:
            while chunk := os.read(screen, 4096):
                shown += chunk
        except OSError:  # how Linux says that the terminal's other end has closed
            pass
        assert json.loads(process.stdout.read())["ok"]
    os.close(screen)
    assert b"%" in shown


def test_the_graph_of_primitives_and_graphml(proofloom):
    words = ["plan", "file-opening", "-d", "n=8", "--primitives"]
    lines = proofloom(*words, "--json")["primitives"]
    assert proofloom(*words).startswith("\n".join(lines)) and any("commitment/encode" in line for line in lines)
    proofloom("graph", "linear-layer", "-o", "g.graphml")
    assert set(networkx.read_graphml("g.graphml").edges) >= set(load("linear-layer").to_networkx().edges)


@pytest.mark.parametrize(
    "node",
    [
        "{op: sumcheck, inputs: {claim: claim, t: table}, with: {summand: t}}}\noutputs: [result.t]",
        "'open(commitment, point)'}\noutputs: [result]",
    ],
    ids=["a claim", "a commitment"],
)
def test_a_part_is_checked_alone_and_does_not_run(proofloom, node):
    Path("part.yaml").write_text(f"""inputs:
  table: {{dtype: binary_field_ghash, shape: [2], secret: true}}
  claim: {{dtype: binary_field_ghash, shape: []}}
  commitment: {{dtype: uint8, shape: [32]}}
  point: {{dtype: binary_field_ghash, shape: [n]}}
nodes: {{result: {node}""")
    report = proofloom("check", "part.yaml", "-d", "n=1", "--json")
    assert report["part"] and not report["established"] and report["warnings"]
    assert "no errors as a part" in proofloom("check", "part.yaml")
    assert "node 'result'" in proofloom("plan", "part.yaml", "-d", "n=1", code=2)
    with pytest.raises(PipelineError):
        load("part.yaml", as_part=True).compile({"n": 1})
