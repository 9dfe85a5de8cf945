"""What it costs to refuse an input that is past a limit, or a stranger's proof that declares huge sizes."""

import gzip
import json
import os
import struct
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import onnx.parser
from measuring import COMMAND, MIB, Failure
from rows import Figure, Row

import proofloom
from proofloom.engine.base import limits
from proofloom.engine.proof import file

# A child's peak memory starts at its parent's, so a small process stands between.
_WITH_USAGE = """
import json, resource, subprocess, sys
error = subprocess.run(sys.argv[1:], capture_output=True, text=True).stderr
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(json.dumps([error, used.ru_utime + used.ru_stime, used.ru_maxrss * (1 if sys.platform == "darwin" else 1024)]))
"""
_AND_GATE = b"1 3\n2 1 1\n1 1\n2 1 0 1 2 AND\n"
_GOLDILOCKS = struct.pack("<IQ", 8, 2**64 - 2**32 + 1)
_CIRCOM = "run circom -i circuit=c.r1cs -i witness="


class Case(NamedTuple):
    work: str
    command: str
    files: dict[str, bytes]
    # A part of the error that the command must give.
    cause: str


def sections(magic: bytes, header: bytes, body: bytes, count: int = 2) -> bytes:
    parts = (
        struct.pack("<IQ", number, len(part)) + part for number, part in enumerate([_GOLDILOCKS + header, body], 1)
    )
    return magic + struct.pack("<II", 1, count) + b"".join(parts)


def r1cs(wires: int = 2, constraints: int = 1, count: int = 2) -> bytes:
    """Its one constraint is that wire 1 is 0."""
    header = struct.pack("<IIIIQI", wires, 1, 0, 0, wires, constraints)
    return sections(b"r1cs", header, struct.pack("<IIIIQ", 0, 0, 1, 1, 1), count)


def past_a_limit() -> Iterator[Case]:
    for work, formula, cause in [
        ("length", "x" + " " * limits.MAX_FORMULA_LENGTH + "+ x", "4000 characters"),
        ("depth", "x" + "+x" * 1999, "100 deep"),
    ]:
        text = f"inputs: {{x: {{dtype: goldilocks, shape: [n]}}}}\nnodes: {{y: {formula}}}\noutputs: [y]"
        yield Case(f"A formula's {work}", "check p.yaml", {"p.yaml": text.encode()}, cause)

    for work, data, cause in [
        ("gates", b"%d 3" % (limits.MAX_CIRCUIT_WIRES + 1) + _AND_GATE[3:], "the limit is"),
        ("line", _AND_GATE + b" " * limits.MAX_CIRCUIT_LINE, "the line has"),
        ("lines", _AND_GATE + b"#\n" * 2 * limits.BASE_CIRCUIT_LINES, "lines up to here"),
        ("text", _AND_GATE + (b"# " * 64 + b"\n") * (limits.BASE_CIRCUIT_TEXT // 128), "lines up to here"),
    ]:
        yield Case(f"A Bristol circuit's {work}", "plan bristol -i circuit=c", {"c": gzip.compress(data, 1)}, cause)

    for work, data in [
        ("sections", r1cs(count=limits.MAX_SECTIONS + 1)),
        ("wires", r1cs(wires=2**32 - 1)),
        ("constraints", r1cs(constraints=2**32 - 1)),
    ]:
        yield Case(f"An `.r1cs`'s {work}", "plan circom -i circuit=c.r1cs", {"c.r1cs": data}, work)

    for work, name, data, cause in [
        ("A `.wtns`'s values", "w.wtns", sections(b"wtns", b"\xff" * 4, bytes(16)), "values, and the file holds 2"),
        ("A JSON witness's depth", "w.json", b"[" * MIB, "nests too deeply"),
        ("A JSON witness's digits", "w.json", b"[1, %s]" % (b"9" * MIB), "out of all range"),
        ("A JSON witness's digits, quoted", "w.json", b'["1", "%s"]' % (b"9" * MIB), "w.json"),
    ]:
        yield Case(work, _CIRCOM + name, {"c.r1cs": r1cs(), name: data}, cause)

    files = {"c.r1cs": r1cs(), "c.sym": b"1,1,0," + bytes(256 * MIB)}
    yield Case("A `.sym`'s line", _CIRCOM + "[1,1] --no-proof", files, "Its signals: wire 1")

    state = b"PLOOMKPT" + struct.pack("<II", 1, 2**31) + bytes(256 * MIB)
    yield Case("Kept state's header", "run file-opening --committed .", {"private/state.bin": state}, "header counts")


def onnx_model(body: str, functions: str = "") -> bytes:
    header = '<ir_version: 10, opset_import: ["": 20, "f": 1]>'
    return onnx.parser.parse_model(
        f"{header} g (float[n, 1] x) => (float[] y) {{ {body} }} {functions}"
    ).SerializeToString()


def models_past_a_limit() -> Iterator[Case]:
    constant = f"s = Constant<value_ints=[{limits.MAX_MODEL_VALUE + 1}]>()  c = ConstantOfShape(s)  y = Add(x, c)"
    header = '<domain: "f", opset_import: ["": 20, "f": 1]>'
    doubling = " ".join(f"{header} F{n + 1} (x) => (y) {{ t = f.F{n}(x)  y = f.F{n}(t) }}" for n in range(40))
    for work, data, cause in [
        ("value", onnx_model(constant), "the limit is"),
        ("nodes", onnx_model("y = f.F40(x)", doubling), "nodes, with its functions"),
    ]:
        yield Case(f"An ONNX file's {work}", "import m --calibrate [[1.0]] -o out", {"m": data}, cause)

    for work, config, cause in [
        ("`config.json`", b" " * (limits.MAX_CONFIG + 1), "the limit is"),
        ("context", b'{"model_type": "llama", "max_position_embeddings": 1000000000}', "angles"),
    ]:
        files = {"m/config.json": config, "m/model.safetensors": struct.pack("<Q", 2) + b"{}"}
        yield Case(f"A checkpoint's {work}", "import m --calibrate [0,1] -o out", files, cause)


def forged(pipeline: str, options: str, cause: str, **declared: tuple[str, list[int]]) -> Case:
    specs = {name: file.Spec(proofloom.dtype(dtype), tuple(shape)) for name, (dtype, shape) in declared.items()}
    files = {"proof.bin": file.write_header(specs, 2) + bytes(1000), "c.txt": _AND_GATE, "c.r1cs": r1cs()}
    command = f"verify {pipeline} proof.bin {options}".strip()
    return Case(f"`{command}`, declaring {next(iter(specs.values()))}", command, files, cause)


def huge_sizes() -> Iterator[Case]:
    huge, impossible, unfit = 2**36, "are impossible", "do not fit"
    for name in ("sha256", "blake3", "keccak256", "sha3_256"):
        for shape in ([huge, 64], [1, huge]):
            yield forged("hash-preimages", f"-p hash={name}", impossible, messages=("uint8", shape))
    yield forged("file-hash", "", impossible, data=("uint8", [huge]))
    paths = {"leaves": ("uint8", [huge, 32]), "siblings": ("uint8", [huge, 20, 32]), "indices": ("uint32", [huge])}
    yield forged("merkle-member", "", impossible, **paths)
    yield forged("bristol", "-i circuit=c.txt -i public=[[]]", unfit, secret=("uint8", [1, huge]))
    yield forged("circom", "-i circuit=c.r1cs", unfit, witness=("goldilocks", [huge]))


def measured(case: Case) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        for name, data in case.files.items():
            Path(folder, name).parent.mkdir(exist_ok=True)
            Path(folder, name).write_bytes(data)
        line = [sys.executable, "-c", _WITH_USAGE, *COMMAND, *case.command.split()]
        printed = subprocess.check_output(line, cwd=folder, env=os.environ | {"XDG_CACHE_HOME": folder})
    error, seconds, peak = json.loads(printed)
    if case.cause not in error or "Traceback" in error:
        raise Failure(f"{case.work}: expected an error with {case.cause!r}, and got {error[:500]!r}")
    yield Row(f"{case.work}: time", Figure(seconds), at_most=1)
    yield Row(f"{case.work}: memory", Figure(peak), unit="B", at_most=200 * MIB)


def rows() -> Iterator[Row]:
    for cases in (past_a_limit(), models_past_a_limit(), huge_sizes()):
        for case in cases:
            yield from measured(case)
