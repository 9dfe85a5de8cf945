"""Checks and times each part, and keeps its figures in out/bench. Exits with 1 on a miss or a wrong result."""

import argparse
import compileall
import importlib
import json
import os
import platform
import re
import sys
import traceback
from concurrent.futures import ProcessPoolExecutor
from dataclasses import asdict
from datetime import date
from pathlib import Path

from comparison import matches
from peers.recorded import yardstick
from rows import Row
from tables import against_peers, amount, curves, lines, tables

from proofloom.backends.cpu import CpuBackend

# A part is a module of parts/ with a function `rows`. docs/measurements.md has a pair of markers for each.
PARTS = (
    "statements",
    "models",
    "gpt",
    "gpt_long",
    "gpt_hiding",
    "hashes",
    "file_opening",
    "fields",
    "committing",
    "audits",
    "small",
    "circom",
    "hiding",
    "kernels",
    "msm",
    "weights",
    "model",
    "limits",
    "refusals",
    "reading",
    "containers",
    "ring",
    "gates",
    "bristol",
    "executor",
    "growth",
    "planning",
    "repetition",
    "relations",
    "each_backend",
)

ROOT = Path(__file__).resolve().parent.parent
FIGURES, PAGE, SUMMARY = ROOT / "out/bench", ROOT / "docs/measurements.md", ROOT / "docs/performance.md"


def processor() -> str:
    """Only Linux on x86 gives its name."""
    info = Path("/proc/cpuinfo")
    name = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    return name[1] if name else platform.machine()


def measure(part: str) -> list[Row]:
    setting = (
        f"Measured on {date.today()}: {processor()}, {platform.system()}, Python {platform.python_version()}; "
        f"{CpuBackend(os.cpu_count() or 1).describe()}. Yardstick: {amount(yardstick())}."
    )
    print(f"\n== {part}. {setting}", flush=True)
    rows = []
    for row in importlib.import_module(f"parts.{part}").rows():
        rows.append(row)
        for work, result, cold, memory, near, ratio, target in lines(row):
            notes = [
                cold and f"cold {cold}",
                memory,
                near and f"{near} near the floor",
                ratio and f"speed-up {ratio}",
                target,
            ]
            title = f"{work}: {row.size}" if row.size and work == row.work else work
            print(f"{title:56} {result:20} {'; '.join(filter(None, notes))}".rstrip(), flush=True)
    if rows:  # a part that skips keeps its table
        figures = {"setting": setting, "rows": list(map(asdict, rows))}
        (FIGURES / f"{part}.json").write_text(json.dumps(figures, indent=1))
    return rows


def compile_bytecode() -> None:
    """pip does so for a wheel, and not for an editable install, whose every command might then compile the source."""
    compileall.compile_dir(ROOT, maxlevels=0, quiet=1)
    for package in ("engine", "ops", "backends", "pipelines", "models"):
        compileall.compile_dir(ROOT / package, quiet=1)


def run(parts: list[str]) -> list[str]:
    """What failed or missed. Each part has a new process, and runs whatever became of the others."""
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    compile_bytecode()
    FIGURES.mkdir(parents=True, exist_ok=True)
    faults = []
    for part in parts:
        (FIGURES / f"{part}.json").unlink(missing_ok=True)
        try:
            with ProcessPoolExecutor(1, max_tasks_per_child=1) as process:
                faults += [
                    f"missed: {part}: {row.work}" for row in process.submit(measure, part).result() if row.misses
                ]
        except Exception as error:
            traceback.print_exception(error)
            faults.append(f"failed: {part}: {error}")
    return faults


def _place(name: str, text: str) -> re.Match[str] | None:
    return re.search(rf"(?<=<!-- {name} -->\n).*?(?=<!-- /{name} -->)", text, re.DOTALL)


def _filled(place: re.Match[str], blocks: list[str]) -> str:
    return place.string[: place.start()] + "\n" + "\n\n".join(blocks) + "\n\n" + place.string[place.end() :]


def render(parts: list[str], figures: Path = FIGURES, page: Path = PAGE) -> list[str]:
    """Puts the parts' kept figures between their markers, and leaves the rest of the page alone."""
    text, faults = page.read_text(encoding="utf-8"), []
    for part in parts:
        if not (place := _place(part, text)):
            faults.append(f"{page.name} lacks the lines <!-- {part} --> and <!-- /{part} -->")
        elif not (figures / f"{part}.json").exists():
            faults.append(f"{part} has no figures, and keeps its table: run `make bench ONLY={part}`")
        else:
            data = json.loads((figures / f"{part}.json").read_text())
            rows = list(map(Row.from_dict, data["rows"]))
            blocks = [tables(rows), data["setting"]]
            if curves(rows):
                from plot import plot_curves  # matplotlib is slow to import

                plot_curves(curves(rows), page.with_name(f"{part}.svg"))
                blocks.insert(0, f"![Warm time against size, as in the tables below]({part}.svg)")
            text = _filled(place, blocks)
    page.write_text(text, encoding="utf-8")
    return faults


def summarize() -> list[str]:
    """Writes the comparison with the peers, and its plot, from the page of measurements."""
    from plot import plot_speed_ups

    if not (place := _place("peers", SUMMARY.read_text(encoding="utf-8"))):
        return [f"{SUMMARY.name} lacks the lines <!-- peers --> and <!-- /peers -->"]
    found = list(matches(PAGE.read_text(encoding="utf-8")))
    plot_speed_ups(found, SUMMARY.with_name("peers.svg"))
    blocks = [against_peers(found, PAGE.name), "![The speed-ups of the table above](peers.svg)"]
    SUMMARY.write_text(_filled(place, blocks), encoding="utf-8")
    return []


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}; all by default")
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--render", action="store_true", help="time nothing: write the kept figures to the docs")
    mode.add_argument("--on-gpu", action="store_true", help="run the part for a machine with an NVIDIA GPU instead")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"there is no part {min(unknown)!r}; choose from {', '.join(PARTS)}")
    parts = ["on_gpu"] if options.on_gpu else options.parts or list(PARTS)
    faults = render(parts) + summarize() if options.render else run(parts)
    sys.exit("\n".join(faults) or 0)


if __name__ == "__main__":
    main()
