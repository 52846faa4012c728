"""`fgpt translate`"""

from __future__ import annotations

from pathlib import Path

import click
from click.core import ParameterSource

from fgpt.cli.shared import source_options
from fgpt.config import Config
from fgpt.options import Options
from fgpt.translation import destination, translate


@click.command()
@source_options
@click.option(
    "-o", "--output", type=click.Path(path_type=Path), metavar="DIR", help="The folder; ENTRY_TARGET by default."
)
@click.option("--check", is_flag=True, help="Write nothing; exit 1 if DIR differs from what would be generated.")
@click.option("--force", is_flag=True, help="Replace files in DIR that were edited, or that fgpt did not write.")
def command(
    options: Options, targets: tuple[str, ...], config: Config, output: Path | None, check: bool, force: bool
) -> None:
    """Translate entries, and all that they need, into a folder."""
    given = click.get_current_context().get_parameter_source("output") is not ParameterSource.DEFAULT
    target, folder = destination(options, targets, config, output if given else None)
    result = translate(options, target, folder, check, force)
    if result.differences:
        click.echo("\n".join(result.differences))
        click.echo(f"{folder} is out of date. Run this command without --check to write it again.")
        raise SystemExit(1)
    click.echo(f"{folder} is up to date." if check else f"Wrote {folder} ({target}, {len(result.files)} files).")
