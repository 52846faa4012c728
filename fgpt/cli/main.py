"""The `fgpt` program: finds the command, and turns whatever goes wrong into a message and an exit status."""

from __future__ import annotations

import os
import sys
import traceback
from collections.abc import Sequence
from importlib import import_module

import click

from fgpt import progress
from fgpt.config import COMMANDS
from fgpt.ir.errors import Refusal, internal_error
from fgpt.stack import with_deep_stack

INTERRUPTED = 130


class _Commands(click.Group):
    """Imports only the command that runs."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = import_module(f"fgpt.cli.{cmd_name}").command
        command.name = cmd_name  # also the name of its table in fgpt.toml
        return command


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="fgpt", message="fgpt %(version)s")
def cli() -> None:
    """Translate scientific Fortran to JAX, NumPy and GPU Fortran, and check the result against gfortran.

    Exit status: 0 done or equal, 1 results differ, 2 the input cannot be used.
    """


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command line, and return its exit status."""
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
