"""The commands that make and check proofs."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from .. import Error, InputError, load
from ..engine.report import data, options, saving, terminal, text
from ..engine.report.options import (
    Cluster,
    Committed,
    Dims,
    Each,
    Format,
    Hidden,
    Inputs,
    Json,
    Limit,
    Params,
    SeedFile,
    Specs,
    Threads,
)
from .common import Backend, Name, print_report


def run(
    name: Name,
    inputs: Inputs = None,
    items: Each = None,
    hidden: Hidden = False,
    committed: Committed = None,
    out: Annotated[
        str | None, typer.Option("-o", "--out", metavar="DIR", help="Write the outputs and the proof.")
    ] = None,
    suffix: Format = "npy",
    params: Params = None,
    dims: Dims = None,
    specs: Specs = None,
    backend: Backend = "auto",
    threads: Threads = None,
    memory_limit: Limit = None,
    cluster: Cluster = None,
    trace: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write each step's time, in Chrome's format.")
    ] = None,
    no_proof: Annotated[bool, typer.Option("--no-proof", help="Compute the outputs alone.")] = False,
    seed_file: SeedFile = None,
    as_json: Json = False,
) -> None:
    """Prove: run a pipeline, and make its proof if it has one."""
    pipeline, out, shared = load(name), options.folder("-o", out), options.inputs(inputs)
    keywords = options.sizes(pipeline.params, params, dims, specs)
    keywords |= {"backend": backend, "threads": threads, "memory_limit": memory_limit, "cluster": cluster}
    keywords |= {"seed": options.seed(seed_file)}
    if sources := options.each(items, hidden=hidden):
        from ..engine.report import each

        for flag, is_given in (("--trace", trace), ("--committed", committed is not None), ("--no-proof", no_proof)):
            if is_given:
                raise InputError(f"{flag} is for one run, so it does not go with --each")
        saving.OutputFolder(out, suffix, ())
        with text.resumable(out), terminal.progress_bar() as progress:
            ran = pipeline.run_each(
                sources, shared, out=out, format=suffix, progress=progress, hidden=hidden, **keywords
            )
        report = each.run(pipeline.name, ran, out)
        print_report(report, as_json, each.show_run)
        raise typer.Exit(report.get("exit_code", 0))

    archives = [name for name, declared in pipeline.inputs.items() if declared.format == "archive"]
    saving.require_outside(shared, archives, [out, trace])
    folder = saving.OutputFolder(out, suffix, pipeline.outputs, with_proof=pipeline.makes_proof)
    trace_file = saving.TextFile(trace, folder.paths) if trace else None
    keywords |= {"committed": options.folder("--committed", committed), "trace": as_json or trace is not None}
    with terminal.progress_bar() as progress:
        result = pipeline.run(shared, progress=progress, prove=not no_proof, **keywords)
    report = data.run(pipeline.name, result, folder.write(result.outputs, result.proof))
    report["notes"] += saving.notes_on(out)
    if trace_file:
        try:
            trace_file.write_trace(result)
        except Error as error:  # the result stands, and is reported beside the error
            report |= data.error(error)
    print_report(report, as_json, partial(text.run, with_times=trace is not None))
    raise typer.Exit(report.get("exit_code", 0))


def commit(
    name: Name,
    out: Annotated[
        str, typer.Option("-o", "--out", metavar="DIR", help="Gets the outputs, and the state in DIR/private.")
    ],
    inputs: Inputs = None,
    suffix: Format = "npy",
    params: Params = None,
    dims: Dims = None,
    specs: Specs = None,
    backend: Backend = "auto",
    threads: Threads = None,
    memory_limit: Limit = None,
    cluster: Cluster = None,
    seed_file: SeedFile = None,
    replace: Annotated[bool, typer.Option("--replace", help="Give up a hiding commitment that DIR holds.")] = False,
    as_json: Json = False,
) -> None:
    """Commit to some inputs once, for many later runs."""
    pipeline = load(name)
    keywords = options.sizes(pipeline.params, params, dims, specs)
    keywords |= {"backend": backend, "threads": threads, "memory_limit": memory_limit, "cluster": cluster}
    keywords |= {"seed": options.seed(seed_file), "replace": replace}
    with terminal.progress_bar() as progress:
        kept = pipeline.commit(
            options.inputs(inputs), options.folder("-o", out), format=suffix, progress=progress, **keywords
        )
    print_report(data.commit(pipeline.name, kept, out), as_json, text.commit)


def verify(
    name: Name,
    proof: Annotated[
        Path, typer.Argument(metavar="PROOF", help="The proof.bin that `run` wrote, or the folder of --each.")
    ],
    inputs: Inputs = None,
    items: Each = None,
    hidden: Hidden = False,
    expect: Annotated[list[str] | None, typer.Option(metavar="NAME=SOURCE", help="Pin a proven output.")] = None,
    prompt: Annotated[
        str | None, typer.Option(metavar="TEXT", help="Check that the tokens are a language model's answer to this.")
    ] = None,
    out: Annotated[str | None, typer.Option("-o", "--out", metavar="DIR", help="Write the proven outputs.")] = None,
    suffix: Format = "npy",
    params: Params = None,
    dims: Dims = None,
    specs: Specs = None,
    backend: Backend = "auto",
    threads: Threads = None,
    memory_limit: Limit = None,
    as_json: Json = False,
) -> None:
    """Check a proof, and say what it establishes."""
    pipeline, pins, public = load(name), options.pairs("--expect", expect), options.inputs(inputs)
    folder = saving.OutputFolder(options.folder("-o", out), suffix, pipeline.outputs)
    keywords = options.sizes(pipeline.params, params, dims, specs)
    keywords |= {"backend": backend, "threads": threads, "memory_limit": memory_limit}
    keywords |= {"each": options.each(items, hidden=hidden), "hidden": hidden}
    with terminal.progress_bar() as progress:
        keywords |= {"expect": pins, "progress": progress}
        if prompt is None:
            proven = pipeline.verify(proof, public, **keywords)
        else:
            from ..models import verify_continuation

            answer, proven = verify_continuation(name, proof, prompt, public, **keywords)
    describe = data.verify
    show: Callable[[data.Data], None] = text.verify
    if proven.each:
        from ..engine.report import each

        describe, show = each.verify, each.show_verify
    report = describe(pipeline.name, pipeline.doc, proven, pins) | {"files": [*map(str, folder.write(proven))]}
    if prompt is not None:
        from ..engine.report import models

        report, show = report | models.continuation(answer), models.show_verified
    print_report(report, as_json, show)
    if report["files"] and not as_json:
        text.wrote(report["files"])
