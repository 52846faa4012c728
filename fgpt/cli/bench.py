"""`fgpt bench`"""

from __future__ import annotations

from typing import Any

import click

from fgpt.cli.shared import source_options
from fgpt.cli.verify import input_options, tolerance_options
from fgpt.config import Config
from fgpt.options import Options
from fgpt.replay.settings import Settings
from fgpt.tools.bench.run import DEFAULT_SIZE, bench


@click.command()
@source_options
@input_options(DEFAULT_SIZE)
@tolerance_options
@click.option("--all-cores", is_flag=True, help="Let JAX use every core. By default everything runs on one.")
@click.option("--forward-only", is_flag=True, help="Do not time the gradient.")
def command(
    options: Options, targets: tuple[str, ...], config: Config, all_cores: bool, forward_only: bool, **settings: Any
) -> None:
    """Time an entry in optimised Fortran, NumPy and JAX, and its gradient."""
    result = bench(options, targets, config, Settings(**settings), all_cores, forward_only)
    click.echo(result)
    raise SystemExit(result.status)
