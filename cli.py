"""The command line: its commands, and the exit code for each way that one can end."""

# ruff: noqa: E402
from .engine.report import process

_start_up = process.StartUp()  # until the end of this file, since the imports below take a while

import json
import sys
from functools import partial
from typing import Annotated, Any

import typer

from . import Error, InputError, ResourceError, __version__
from .commands import describing, models, planning, proving
from .commands.own_process import take_over
from .engine.report import data, terminal, text

app = typer.Typer(
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
    epilog="To begin: proofloom run hash-preimages -i messages=hex:616263 -d n=1",
)
# Typer does not export the base of its errors of usage.
_UsageError: Any = typer.BadParameter.__mro__[1]


@app.callback(invoke_without_command=True)
def _top(
    context: typer.Context, version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False
) -> None:
    """Prove and verify workflows that are written as YAML."""
    if version or context.invoked_subcommand is None:
        print(f"proofloom {__version__}" if version else context.get_help())
        raise typer.Exit


# In the order of the help.
for _command in (
    *(proving.run, proving.commit, proving.verify, models.import_, models.generate_),
    *(planning.check, planning.plan, planning.graph),
    *(describing.ops, describing.pipelines, describing.backends, describing.inspect, describing.schema),
):
    app.command(_command.__name__.rstrip("_"))(_command)


def _misuse(usage: Any) -> InputError:
    problem = usage.format_message()
    if problem.startswith("No such command 'prove'"):
        problem = "No such command 'prove'. `run` makes the proof."
    if problem.startswith("Got unexpected extra argument"):  # which it repeats, and which may be part of a secret
        problem = "Got unexpected extra arguments. Give an input as -i NAME=SOURCE, in quotes if it has spaces."
    if not problem.endswith((".", "?", "?)")):
        problem += "."
    return InputError(f"{problem} See `{usage.ctx.command_path if usage.ctx else 'proofloom'} --help`.")


def execute(words: list[str]) -> int:
    """Run one command, and give its exit code."""
    try:
        code = int(app(words, prog_name="proofloom", standalone_mode=False) or 0)
        sys.stdout.flush()
        return code
    except OSError as error:  # every other file has its own message
        terminal.complain("error", f"cannot write to standard output: {error.strerror}")
        return ResourceError.exit_code
    except _UsageError as usage:
        failure: Error = _misuse(usage)
    except MemoryError:
        failure = ResourceError("the system ran out of memory")
    except Error as error:
        failure = error
    return _failed(words, failure)


def _failed(words: list[str], failure: Error) -> int:
    if "--json" in words:
        print(json.dumps(data.error(failure)), flush=True)
    else:
        text.error(failure)
    return failure.exit_code


def _in_own_process(words: list[str]) -> int:
    take_over(partial(_failed, words))
    return execute(words)


def main() -> None:
    sys.exit(process.run(_in_own_process))


_start_up.finish()
