"""The commands for trained models."""

from typing import Annotated

import typer

from .. import load
from ..engine.report import data, options, saving, terminal
from ..engine.report.options import (
    Cluster,
    Committed,
    Json,
    Limit,
    Params,
    Threads,
)
from .common import Backend, print_report


def import_(
    model: Annotated[str, typer.Argument(metavar="MODEL", help="An ONNX file, or a Hugging Face folder.")],
    calibrate: Annotated[
        str, typer.Option(metavar="SOURCE", help="Samples of the inputs; for a language model, text or token numbers.")
    ],
    out: Annotated[str, typer.Option("-o", "--out", metavar="DIR", help="Gets the pipeline and the weights.")],
    secret: Annotated[list[str] | None, typer.Option(metavar="NAME", help="Keep this ONNX input private.")] = None,
    threads: Threads = None,
    memory_limit: Limit = None,
    as_json: Json = False,
) -> None:
    """Write a trained model as a pipeline and its weights."""
    from ..engine.report import models
    from ..models import import_model

    folder = options.folder("-o", out) or out
    imported = import_model(model, calibrate, folder, secret=secret or (), threads=threads, memory_limit=memory_limit)
    print_report(models.imported(model, imported), as_json, models.show_imported)


def generate_(
    model: Annotated[str, typer.Argument(metavar="DIR", help="A language model, as `import` wrote it.")],
    prompt: Annotated[str, typer.Option(metavar="TEXT", help="The text to go on from.")],
    tokens: Annotated[int, typer.Option(metavar="N", help="How many tokens to add.")],
    committed: Committed = None,
    out: Annotated[
        str | None, typer.Option("-o", "--out", metavar="DIR", help="Write the tokens, the outputs and the proof.")
    ] = None,
    params: Params = None,
    backend: Backend = "auto",
    threads: Threads = None,
    memory_limit: Limit = None,
    cluster: Cluster = None,
    as_json: Json = False,
) -> None:
    """Continue a text greedily, and prove it."""
    from ..engine.report import models
    from ..models import generate

    pipeline = load(model)
    keywords = {"params": options.sizes(pipeline.params, params, None, None)["params"]}
    keywords |= {"backend": backend, "threads": threads, "memory_limit": memory_limit, "cluster": cluster}
    keywords |= {"committed": options.folder("--committed", committed)}
    with terminal.progress_bar() as progress:
        done = generate(model, prompt, tokens, options.folder("-o", out), progress=progress, **keywords)
    ran = data.run(pipeline.name, done.result, done.files)
    ran["notes"] += saving.notes_on(options.folder("-o", out))
    print_report(ran | models.continuation(done.continuation), as_json, models.show_generated)
