"""`fgpt capture`"""

from __future__ import annotations

from pathlib import Path
from typing import Any

import click

from fgpt.cli.shared import source_options
from fgpt.config import Config
from fgpt.options import Options


@click.command()
@source_options
@click.option("-o", "--output", type=click.Path(path_type=Path), default="capture", metavar="DIR", help="The folder.")
@click.option("--first", type=int, metavar="N", help="Record the first N calls of each entry; 10 if nothing is chosen.")
@click.option("--every", type=int, default=0, metavar="N", help="Record every Nth call.")
@click.option(
    "--calls", type=int, multiple=True, metavar="N", help="Record the call with this number. Repeat for more."
)
@click.option("--extent", multiple=True, metavar="NAME=EXPR", help="The last upper bound of an assumed-size argument.")
@click.option("--force", is_flag=True, help="Replace files in DIR that were edited, or that fgpt did not write.")
def command(options: Options, targets: tuple[str, ...], config: Config, output: Path, **settings: Any) -> None:
    """Write copies of a model's sources that record calls of the entries, for `fgpt verify --snapshots`."""
    from fgpt.tools.capture import capture

    files = capture(options, output, **settings)
    click.echo(f"Wrote {output} ({len(files)} files). Build them as you build the model, in the order of sources.txt.")
    click.echo("Run it with FGPT_SNAPSHOTS set to a folder, then pass that folder to `fgpt verify --snapshots`.")
