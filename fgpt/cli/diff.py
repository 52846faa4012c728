"""`fgpt diff`"""

from __future__ import annotations

from pathlib import Path
from typing import Any

import click

from fgpt.cli.shared import config_options
from fgpt.cli.verify import PATH, finish, report_options, tolerance_options
from fgpt.config import Config


@click.command()
@click.argument("expected", type=PATH)
@click.argument("actual", type=PATH)
@config_options
@tolerance_options
@report_options
def command(expected: Path, actual: Path, config: Config, **settings: Any) -> None:
    """Compare two .npz files, netCDF files or snapshots, or two folders of them."""
    from fgpt.replay.settings import Settings
    from fgpt.tools.diff.run import diff

    finish(diff(expected, actual, config, Settings(**settings)))
