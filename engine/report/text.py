"""Each command's report for a person to read."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import filterfalse
from math import isqrt
from typing import Any

import numpy as np

from ..base.errors import Error, PipelineError, Rejected, one_line
from ..base.memory_sizes import format_size
from ..relations.stated import is_definition
from ..types.dtypes import dtype
from . import folding, terminal
from .data import Data
from .terminal import format_seconds, table

_LONGEST_VALUE = 70
_BUFFERS_SHOWN = 5
_DEFINITIONS_AT_EACH_END = 12
_SECRETS_SHOWN = 12
_WIDTHS_SHOWN = 16
_ROWS_SHOWN = 4
_SHORTEST_HEX_ROW = 8
_NOT_HIDING = (
    "The proof is succinct and not zero-knowledge: `secret` means only that the verifier does not need the input."
)
_HIDING = "The proof is zero-knowledge: of the secret inputs, it reveals only what is listed as disclosed."


def say(text: str = "", style: str = "") -> None:
    """One line, so that no name can pass for a line of ours."""
    terminal.say(one_line(text), style)


def _security(data: Data) -> None:
    if (bits := data["security_bits"]) is None:
        return
    if data["established"]:
        say(f"Security: {bits} bits.")
    else:
        say(f"Security: {bits} bits. That covers the openings and sumchecks alone, and not the pipeline's own checks.")


def _listed(title: str, lines: Sequence[str]) -> None:
    say(f"{title}:" if lines else f"{title}: nothing.")
    for line in lines:
        say(f"  {line}")


def _openings_left(data: Data) -> None:
    if (left := data["openings_left"]) is not None:
        say(f"Proofs that the kept commitments still allow: {left}.", "" if left else "yellow")


def _statements(lines: Sequence[str]) -> None:
    """Every claim, and of a long list of definitions both ends."""
    definitions = [line for line in lines if is_definition(line)]
    if (left_out := len(definitions) - 2 * _DEFINITIONS_AT_EACH_END) > 1:
        gap = f"... and {left_out} more nodes as the pipeline has them, which --json lists ..."
        definitions[_DEFINITIONS_AT_EACH_END:-_DEFINITIONS_AT_EACH_END] = [gap]
    for claim in filterfalse(is_definition, lines):
        say(f"  {claim}", "bold")
    for definition in definitions:
        say(f"    {definition}")


def _relation(data: Data) -> None:
    if data["assumed"]:
        say(f"Not established, and assumed sound by its author: {data['assumed']}", "yellow")
    elif not data["established"]:
        say("Not established: the checks may accept a false statement.", "yellow")
    elif data["relation"]:
        say("It establishes:")
        _statements(data["relation"])
    for note in data["notes"]:
        say(note)


def _as_small_integers(value: Any, modulus: int) -> Any:
    """Elements of a prime field as one would type them, if all lie near 0; otherwise as they are."""
    elements = np.array(value, object)
    signed = [(int(str(element), 0) + modulus // 2) % modulus - modulus // 2 for element in elements.flat]
    if any(abs(number) > isqrt(modulus) for number in signed):
        return value
    return np.array(signed, object).reshape(elements.shape).tolist()


def _value(output: Data) -> str:
    value: Any = output.get("value", "")
    if output["dtype"] == "uint8" and len(output["shape"]) == 1 and value:
        value = "hex:" + bytes(value).hex()
    elif "value" in output and (modulus := dtype(output["dtype"]).modulus):
        value = _as_small_integers(value, modulus)
    text = str(value).replace("'", "")
    return text if len(text) <= _LONGEST_VALUE else text[: _LONGEST_VALUE - 3] + "..."


def _value_lines(output: Data) -> list[str]:
    """Rows of bytes are digests, keys or blocks, which people know in hex."""
    shape, rows = output["shape"], output.get("value")
    if rows and output["dtype"] == "uint8" and len(shape) == 2 and shape[1] >= _SHORTEST_HEX_ROW:
        shown = [_value({**output, "shape": shape[1:], "value": row}) for row in rows[:_ROWS_SHOWN]]
        return [*shown, "..."] if len(rows) > _ROWS_SHOWN else shown
    return [value] if (value := _value(output)) else []


def _outputs(outputs: Data, *, has_proof: bool) -> None:
    for name, output in outputs.items():
        standing = ""
        if has_proof:
            standing = ", proven" if output["proven"] else ", unproven"
        say(f"{name}: {output['dtype']}{output['shape']}{standing}", "bold")
        for value in _value_lines(output):
            say(f"  {value}")


def error(failure: Error) -> None:
    for fault in failure.diagnostics if isinstance(failure, PipelineError) else [failure]:
        terminal.complain("rejected" if isinstance(failure, Rejected) else "error", str(fault))


def check(data: Data) -> None:
    rows = [(n["node"], n["op"], n["type"], "secret" if n["secret"] else "") for n in folding.nodes(data["nodes"])]
    table(["node", "op", "type", ""], rows)
    say()
    if data["conditions"]:
        say(f"The data must have {' and '.join(data['conditions'])}.")
    if data["unused"]:
        say(f"Unused, and dropped: {', '.join(data['unused'])}.")
    if data["makes_proof"]:
        _listed("The verifier checks", data["checks"])
        _listed("The proof discloses", data["disclosed"])
        _relation(data)
        for title, proven in (("Proven outputs", True), ("Unproven outputs, which need a secret", False)):
            if names := [name for name, output in data["outputs"].items() if output["proven"] is proven]:
                say(f"{title}: {', '.join(names)}.")
        say(_HIDING if data["zero_knowledge"] else _NOT_HIDING)
    for w in data["warnings"]:
        say(f"warning: {w['file']}:{w['line']}:{w['column']}: node '{w['node']}': {w['message']}", "yellow")
        if w["hint"]:
            say(f"  hint: {w['hint']}", "yellow")
    if data["part"]:
        say(f"{data['pipeline']}: no errors as a part. It runs only inside a pipeline that completes it.", "yellow")
    else:
        say(f"{data['pipeline']}: no errors.", "green")


def plan(data: Data, *, every_step: bool) -> None:
    if "primitives" in data:
        terminal.lines(data["primitives"])
    elif every_step:
        table(
            ["step", "primitive", "type", "backend", ">bytes", "why"],
            (
                (
                    s["path"],
                    s["primitive"],
                    f"{s['dtype']}{list(s['shape'])}",
                    s["backend"],
                    format_size(s["bytes"]),
                    s["reason"],
                )
                for s in data["steps"]
            ),
        )
    else:
        table(
            ["node", "op", "type", "backend", ">bytes", ">steps", "why"],
            (
                (n["node"], n["op"], n["type"], n["backend"], format_size(n["bytes"] or 0), n["steps"], n["reason"])
                for n in folding.nodes(data["nodes"])
            ),
        )
    say()
    if data["costs"]:
        _line_costs(data["costs"])
    on_host = Counter(step["primitive"] for step in data["steps"] if step["backend"] == "host" and step["op"] != "copy")
    say(f"Steps on the host: {', '.join(f'{count} {name}' for name, count in on_host.items()) or 'nothing'}.")
    copies = [step for step in data["steps"] if step["op"] == "copy"]
    for route in dict.fromkeys(step["reason"] for step in copies):
        sizes = [step["bytes"] for step in copies if step["reason"] == route]
        say(f"Copies {route}: {len(sizes)}, of {format_size(sum(sizes))} in all.")
    for device in data["devices"]:
        for name, description in device["backends"].items():
            say(f"Backend {name}: {description}.")
        estimate = " (an estimate, since the backend's library owns it)" if device["is_estimate"] else ""
        say(f"Peak memory on {device['device']}: {format_size(device['peak_bytes'])}{estimate}. Alive at the peak:")
        _largest(device["at_peak"])
    if fitting := data["fitting"]:
        say(f"To fit, the work is cut into tiles of {format_size(fitting['tile_bytes'])}.")
        if fitting["streamed"]:
            say(f"Read a tile at a time: {', '.join(fitting['streamed'])}.")
        written = " Written over a whole run:" if fitting["spilled"] else ""
        say(f"Peak disk space: {format_size(data['disk_bytes'])}.{written}")
        _largest(fitting["spilled"])
    if data["proof_bytes"] is not None:
        say(f"Proof: {data['proof_bytes']} bytes.")
    for budget in data["openings"]:
        carried = ", one of them for its ranges" if budget["proofs"] < budget["total"] else ""
        share = budget["random_elements"] / budget["table_elements"]
        say(
            f"'{budget['node']}' hides from {budget['total']} openings{carried}. That takes "
            f"{budget['random_elements']} random elements, which lengthen its table by {share:.0%}."
        )
    for cost in data["profiles"]:
        figures = cost["problem"] or f"about {format_seconds(cost['estimated_seconds'])}, {cost['proof_bytes']} bytes"
        say(f"Profile {cost['profile']}{' (chosen)' if cost['is_chosen'] else ''}: {figures}.")
    _security(data)
    _warnings(data["warnings"])


def _line_costs(lines: Sequence[Data]) -> None:
    table(
        ["node", ">line", ">committed", ">lookups", ">estimate", ">proof"],
        (
            (
                c["node"],
                c["line"] or "",
                c["committed"],
                c["lookups"],
                f"{1000 * c['estimated_seconds']:.1f} ms",
                format_size(c["proof_bytes"]),
            )
            for c in lines
        ),
    )
    say("The shared work grows with the committed elements and the lookups of all lines.")
    say()


def _warnings(warnings: Sequence[str]) -> None:
    for warning in warnings:
        say(f"warning: {warning}", "yellow")


def _largest(buffers: Sequence[Data]) -> None:
    for buffer in buffers[:_BUFFERS_SHOWN]:
        say(f"  {format_size(buffer['bytes']):>10}  {buffer['path']}")


def wrote(files: Sequence[str]) -> None:
    say(f"Wrote {', '.join(files)}." if files else "Nothing was saved; give -o DIR to keep it.")


@contextmanager
def resumable(out: str | None) -> Iterator[None]:
    """Round a run of many items."""
    try:
        yield
    except KeyboardInterrupt:
        if out:
            terminal.complain("interrupted", "finished items are kept, and the same command goes on from them")
        raise


def run(data: Data, *, with_times: bool) -> None:
    backends = dict.fromkeys(step["backend"] for step in data["steps"] if step["backend"] != "host")
    cost = f"{format_seconds(data['seconds'])} on {', '.join(backends) or 'the host'}"
    disk = f" and {format_size(data['disk_bytes'])} of disk" if data["disk_bytes"] else ""
    say(f"Ran {data['pipeline']} in {cost}, with a planned peak of {format_size(data['peak_bytes'])}{disk}.", "green")
    _outputs(data["outputs"], has_proof=data["proof_bytes"] is not None)
    if data["proof_bytes"] is not None:
        hiding = "zero-knowledge" if data["zero_knowledge"] else "not zero-knowledge: it can reveal secret inputs"
        say(f"Proof: {data['proof_bytes']} bytes, {hiding}.")
    _openings_left(data)
    for note in data["notes"]:
        say(note, "yellow")
    wrote(data["files"])
    if with_times:
        _planned_and_measured(data)
    if not data["ok"]:
        terminal.complain("error", data["message"])


def commit(data: Data) -> None:
    say(f"Ran the commitments of {data['pipeline']} in {format_seconds(data['seconds'])}.", "green")
    _outputs(data["outputs"], has_proof=False)
    _openings_left(data)
    for note in data["notes"]:
        say(note, "yellow")
    wrote(data["files"])
    say(f"Prove with `run --committed {data['folder']}`. Its folder `private` holds the inputs: do not publish that.")


def _bristol(data: Data) -> None:
    form = "Bristol Fashion" if data["fashion"] else "the old Bristol format"
    say(f"{data['file']}: a circuit in {form}, {format_size(data['bytes'])}.")
    for title, widths in (("Input", data["inputs"]), ("Output", data["outputs"])):
        parts = f" ({' + '.join(map(str, widths))})" if 1 < len(widths) <= _WIDTHS_SHOWN else ""
        say(f"{title} bits: {sum(widths)}{parts}.")
    kinds = ", ".join(f"{count} {name}" for name, count in sorted(data["gates_by_name"].items()))
    say(f"Gates: {data['gates']}{f' ({kinds})' if kinds else ''}, on {data['wires']} wires.")
    say(f"AND gates, which a proof's cost grows with: {data['and_gates']}.")
    say(f"digest: hex:{data['digest']}", "bold")


def _r1cs(data: Data) -> None:
    say(f"{data['file']}: an R1CS circuit over {data['field']}, {format_size(data['bytes'])}.")
    say(f"Constraints: {data['constraints']}, with {data['terms']} terms, on {data['wires']} wires.")
    inputs = f"Public inputs: {data['public_inputs']}. Private inputs: {data['private_inputs']}."
    say(f"Outputs: {data['outputs']}. {inputs}")
    say(f"digest: hex:{data['digest']}", "bold")


def inspect(data: Data) -> None:
    if data["format"] == "r1cs":
        _r1cs(data)
        return
    if data["format"] == "bristol":
        _bristol(data)
        return
    if data["format"] == "proof":
        say(f"{data['file']}: a proof of format version {data['version']}, {data['bytes']} bytes.")
        specs = ", ".join(f"{spec['dtype']}{spec['shape']}" for spec in data["secret_inputs"])
        say(f"Secret inputs that it declares, in the order of their names: {specs or 'none'}.")
        say("Only its header was read; `verify` checks it against its pipeline.", "dim")
        return
    tensors = "1 tensor" if len(data["tensors"]) == 1 else f"{len(data['tensors'])} tensors"
    say(f"{data['file']}: {tensors} as .{data['format']}, {format_size(data['bytes'])}.")
    rows = [
        {
            "name": tensor["name"],
            "type": tensor["dtype"] or "not stated",
            "shape": None if tensor["shape"] is None else list(tensor["shape"]),
            ">size": None if tensor["bytes"] is None else format_size(tensor["bytes"]),
            "layout": tensor["layout"],
            "quantization": tensor["quantization"],
        }
        for tensor in data["tensors"]
    ]
    headers = [header for header in (rows[0] if rows else ()) if any(row[header] is not None for row in rows)]
    table(headers, (["" if row[header] is None else row[header] for header in headers] for row in rows))


def _planned_and_measured(data: Data) -> None:
    planned: dict[str, float] = {}
    taken: dict[str, float] = {}
    for step in data["steps"]:
        planned[step["node"]] = planned.get(step["node"], 0) + step["estimated_seconds"]
        taken[step["node"]] = taken.get(step["node"], 0) + step["seconds"]
    table(
        ["node", ">planned", ">measured"], ((n, format_seconds(planned[n]), format_seconds(taken[n])) for n in planned)
    )


def caveats(data: Data) -> None:
    _relation(data)
    for name in data["commitments"]:
        if name in data.get("stated", ()):
            continue
        say(
            f"The prover chose the data behind '{name}'. "
            "Nothing shows its padding, range or origin unless the pipeline checks them."
        )
    if data["disclosed"] or data["zero_knowledge"]:
        _listed("The proof discloses", data["disclosed"])
        say(_HIDING if data["zero_knowledge"] else _NOT_HIDING)
    _security(data)
    _warnings(data["warnings"])


def verify(data: Data) -> None:
    say(f"Accepted: the proof passes every check of {data['pipeline']}.", "green")
    if data["doc"]:
        terminal.say(data["doc"], "dim")
    if len(data["specs"]) > _SECRETS_SHOWN:
        say(f"The proof declares the types and shapes of {len(data['specs'])} secret inputs, which --json lists.")
    else:
        for name, spec in data["specs"].items():
            say(f"The proof declares the secret input {name}: {spec['dtype']}{spec['shape']}.")
    if data["dims"]:
        say(f"The proof alone gives {', '.join(f'{dim} = {size}' for dim, size in data['dims'].items())}.")
    _outputs(data["outputs"], has_proof=True)
    caveats(data)
    if data["pinned"]:
        say(f"As expected: {', '.join(data['pinned'])}.", "green")
    else:
        say(
            "Nothing was pinned, so this may be a proof about any data. Pin an output with --expect NAME=SOURCE.",
            "yellow",
        )
