"""The commands that take no pipeline: they describe the installation, or a file."""

import json
from functools import partial
from typing import Annotated

import typer

from .. import ResourceError, load, loads
from ..backends import CATALOG
from ..engine.report import data, options, terminal, text
from ..engine.report.options import (
    Json,
    Threads,
)
from ..pipelines import SHIPPED
from ..pipelines.public import OP_TABLE
from .common import completing, print_report


def ops(
    name: Annotated[str | None, typer.Argument(autocompletion=completing(OP_TABLE))] = None, as_json: Json = False
) -> None:
    """List the ops, or describe one."""
    from ..engine.report import reference

    table = OP_TABLE.with_users_first()
    if name is None:
        rows = [(op.signature, reference.first_sentence(op.doc)) for op in table.values()]
        report = {"ok": True, "ops": [reference.op_data(op) for op in table.values()]}
        print_report(report, as_json, lambda _: terminal.table(["op", "meaning"], rows))
    else:
        op = options.one_of("op", name, table)
        print_report({"ok": True, **reference.op_data(op)}, as_json, lambda _: terminal.say(reference.op_help(op)))


def pipelines(
    name: Annotated[str | None, typer.Argument(autocompletion=completing(SHIPPED))] = None, as_json: Json = False
) -> None:
    """List the shipped pipelines, or print one's YAML."""
    from ..engine.report import reference

    if name is None:
        docs = {shipped: load(path).doc for shipped, path in SHIPPED.items()}
        report = {"ok": True, "pipelines": [{"name": shipped, "doc": doc} for shipped, doc in docs.items()]}
        rows = [(shipped, reference.first_sentence(doc)) for shipped, doc in docs.items()]
        print_report(report, as_json, lambda _: terminal.table(["pipeline", "job"], rows))
    else:
        yaml = options.one_of("pipeline", name, SHIPPED).read_text(encoding="utf-8")
        print_report({"ok": True, "name": name, "yaml": yaml}, as_json, lambda _: print(yaml, end=""))


def backends(
    test: Annotated[bool, typer.Option("--self-test", help="Check known answers on each.")] = False,
    backend: Annotated[str, typer.Option(metavar="NAMES", help="Only these, which must then be usable.")] = "auto",
    threads: Threads = None,
    as_json: Json = False,
) -> None:
    """Show which backends are usable, and how to get the others."""
    from ..engine.report import devices
    from ..pipelines import self_test

    known_answers = partial(self_test.known_answers, loads, threads=threads) if test else None
    report = devices.survey(CATALOG, backend, threads, known_answers)
    print_report(report, as_json, devices.show)
    raise typer.Exit(0 if report["ok"] else ResourceError.exit_code)


def inspect(
    file: Annotated[
        str, typer.Argument(metavar="FILE", help="A proof, a folder of --each, a circuit, or a tensor file[:KEY].")
    ],
    as_json: Json = False,
) -> None:
    """Describe a tensor file, a circuit, a proof or a manifest. Needs no pipeline, and prints no values."""
    from ..engine.report import each, listing

    if manifest := listing.manifest_at(file):
        print_report(each.inspect(manifest), as_json, each.show_inspect)
    else:
        print_report(data.inspect(listing.describe(file)), as_json, text.inspect)


def schema(as_json: Json = False) -> None:
    """Print a JSON Schema of pipeline files, for editors."""
    from ..engine.report import reference

    print(json.dumps(reference.schema(OP_TABLE.with_users_first(), CATALOG), indent=None if as_json else 2))
