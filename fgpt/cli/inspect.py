"""`fgpt inspect`"""

from __future__ import annotations

import click

from fgpt.cli.shared import source_options
from fgpt.config import Config
from fgpt.options import Options


@click.command()
@source_options
@click.option("--all", is_flag=True, help="List every procedure, even if fgpt.toml names entries.")
@click.option("--json", is_flag=True, help="Print the report as JSON.")
def command(options: Options, targets: tuple[str, ...], config: Config, all: bool, json: bool) -> None:
    """Show what entries reach and what blocks them. Without an entry, list which procedures translate."""
    from fgpt.tools.inspect.run import inspect

    report = inspect(options, targets[0], all)
    click.echo(report.to_json() if json else report)
