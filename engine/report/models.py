"""What `import`, `generate` and `verify --prompt` report: as plain data, and for a person to read."""

from dataclasses import asdict
from typing import Any

from . import text
from .data import Data
from .terminal import quote, say

# Beyond these, the pipeline is no good stand-in for the float model.
_MOST_ERROR, _LEAST_AGREEMENT = 0.02, 0.95


def imported(model: str, result: Any) -> Data:
    return {"ok": True, "model": model, **asdict(result), "files": [*map(str, result.files)]}


def show_imported(data: Data) -> None:
    used, worst, cost = data["calibration"], data["worst_layer"], data["cost"]
    say(f"Imported {data['model']}, with {data['weights']:,} weights.", "green")
    for old, new in data["renamed"].items():
        say(f"Renamed {old} to {new}.", "yellow")
    say(
        f"The scales come from {used['calibrated']} of the {used['given']} {used['unit']}. "
        f"On {used['measured']} of those:"
    )
    for name, found in data["outputs"].items():
        if "error" in found:
            line = f"  {name} is within {found['error']:.3%} of the float model's largest value."
        else:
            line = f"  {name} is the float model's {found['agreement']:.1%} of the time."
        is_poor = found.get("error", 0) > _MOST_ERROR or found.get("agreement", 1) < _LEAST_AGREEMENT
        say(line, "yellow" if is_poor else "")
        if "perplexity" in found:
            say(
                f"  The perplexity is {found['perplexity']:.3f}, and the float model's {found['float_perplexity']:.3f}."
            )
    say(f"  {worst['node']} loses most: there the error grows from {worst['before']:.3%} to {worst['error']:.3%}.")
    sizes = ", ".join(f"{name} = {size}" for name, size in cost["dims"].items())
    say(
        f"A proof for {sizes} has {cost['proof_bytes']:,} bytes and {cost['security_bits']} bits of security. "
        f"It commits to {cost['committed']:,} elements and looks up {cost['lookups']:,}. "
        "`plan` estimates its time and memory."
    )
    text.wrote(data["files"])


def continuation(found: Any) -> Data:
    return {"continuation": asdict(found)}


def show_continuation(data: Data, title: str) -> None:
    found = data["continuation"]
    say(f"Prompt: {found['prompt']}")
    say(title.format(count=len(found["tokens"]) - found["prompt_length"]), "green")
    quote(found["text"], "bold")


def show_generated(data: Data) -> None:
    text.run(data, with_times=False)
    show_continuation(data, "The model goes on, for {count} tokens:")


def show_verified(data: Data) -> None:
    text.verify(data)
    show_continuation(data, "This is the model's greedy continuation of that prompt, for {count} tokens:")
