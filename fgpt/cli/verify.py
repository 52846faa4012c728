"""`fgpt verify`, and the flags that it shares with `fgpt diff` and `fgpt bench`."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from fgpt.cli.shared import Command, source_options
from fgpt.config import Config
from fgpt.options import Options
from fgpt.replay.reports.report import Report
from fgpt.replay.settings import Settings

PATH = click.Path(path_type=Path)


def _together(*options: Callable[[Command], Command]) -> Callable[[Command], Command]:
    def decorate(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def input_options(size: int = Settings.size) -> Callable[[Command], Command]:
    return _together(
        click.option(
            "--call",
            multiple=True,
            metavar="NAME",
            help="The entries to call, in order; else each, thrice if it has state.",
        ),
        click.option("--inputs", type=PATH, metavar="FILE.npz", help="Arguments and module variables, by name."),
        click.option("--snapshots", type=PATH, metavar="DIR", help="Replay calls that `fgpt capture` recorded."),
        click.option("--seed", type=click.IntRange(0), default=Settings.seed, help="Of the random inputs."),
        click.option("--size", type=click.IntRange(0), default=size, help="Any size that nothing else fixes."),
        click.option(
            "--reference",
            type=click.Choice(["original", "isolated"]),
            default=Settings.reference,
            help="The Fortran to build.",
        ),
        click.option("--fflags", default="", metavar="FLAGS", help="More flags and libraries for gfortran."),
        click.option(
            "--timeout", type=float, default=Settings.timeout, metavar="SECONDS", help="For each Fortran call."
        ),
    )


tolerance_options = _together(
    click.option(
        "--rtol", type=float, help="Relative tolerance: 1e-12 for 8-byte reals and 1e-5 for 4-byte ones by default."
    ),
    click.option("--atol", type=float, help="Absolute tolerance; 0 by default."),
    click.option(
        "--skip",
        multiple=True,
        metavar="NAME",
        help="Do not compare a variable, or an entry with none. Glob patterns are allowed.",
    ),
)
report_options = _together(
    click.option("--junit", type=PATH, metavar="FILE", help="Also write the report as JUnit XML."),
    click.option("--json", type=PATH, metavar="FILE", help="Also write the report as JSON."),
    click.option("--html", type=PATH, metavar="FILE", help="Also write the report as one HTML page."),
)


def finish(report: Report) -> None:
    click.echo(report)
    raise SystemExit(report.status)


@click.command()
@source_options
@input_options()
@click.option("--samples", type=click.IntRange(1), default=Settings.samples, help="How many sets of random inputs.")
@click.option(
    "--package", type=PATH, metavar="DIR", help="Check this generated folder as it is, not a fresh translation."
)
@click.option("--gradients", is_flag=True, help="Also check derivatives against finite differences of the Fortran.")
@tolerance_options
@report_options
@click.option("--save", type=PATH, metavar="DIR", help="Keep the reference's calls as snapshots.")
def command(options: Options, targets: tuple[str, ...], config: Config, **settings: Any) -> None:
    """Check translations against the original, built with gfortran or captured in a real run."""
    from fgpt.tools.verify.run import verify

    finish(verify(options, targets, config, Settings(**settings)))
