"""The `fgpt` program: finds the command, and turns whatever goes wrong into a message and an exit status."""

import atexit
import gc
import os
import sys
import traceback
from collections.abc import Sequence

import click

from fgpt import progress
from fgpt.cli.commands import cli
from fgpt.ir.errors import Refusal, internal_error
from fgpt.stack import with_deep_stack

INTERRUPTED = 130


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command line, and return its exit status."""
    atexit.register(gc.freeze)  # Otherwise Python takes seconds to find that a large program is garbage.
    try:
        with progress.shown():
            with_deep_stack(lambda: cli.main(arguments, prog_name="fgpt"))
    except SystemExit as done:
        return INTERRUPTED if isinstance(done.__context__, click.Abort) else int(done.code or 0)
    except KeyboardInterrupt:
        return INTERRUPTED
    except Refusal as refusal:
        click.echo(refusal, err=True)
    except Exception as error:
        if os.environ.get("FGPT_DEBUG") == "1":
            traceback.print_exc(file=sys.stderr)
        click.echo(_describe(error), err=True)
    return 2


def _describe(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: error: {error.strerror}"
    return "fgpt: {}\n  {}".format(*internal_error(error))
