"""The commands. Each imports its work only when it runs, so that all start fast."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import click

from fgpt.cli.shared import Command, config_options, source_options
from fgpt.config import Config
from fgpt.options import Options
from fgpt.replay.settings import BENCH_SIZE, Settings

PATH = click.Path(path_type=Path)
force_option = click.option(
    "--force", is_flag=True, help="Replace files in DIR that were edited, or that fgpt did not write."
)
extent_option = click.option(
    "--extent", multiple=True, metavar="NAME=EXPR", help="The last upper bound of an assumed-size argument."
)


class Outcome(NamedTuple):
    result: Any  # for a caller in Python
    text: object  # for the terminal
    status: int = 0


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
        click.option("--fflags", default="", metavar="FLAGS", help="More flags and libraries for the compiler."),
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


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="fgpt", message="fgpt %(version)s")
def cli() -> None:
    """Translate scientific Fortran to JAX, NumPy and GPU Fortran, and check the result against gfortran.

    Exit status: 0 done or equal, 1 results differ, 2 the input cannot be used.
    """


@cli.result_callback()
def _finish(outcome: Outcome) -> None:
    click.echo(outcome.text)
    raise SystemExit(outcome.status)


@cli.command()
@source_options
@click.option("-o", "--output", type=PATH, metavar="DIR", help="The folder; ENTRY_TARGET by default.")
@click.option("--check", is_flag=True, help="Write nothing; exit 1 if DIR differs from what would be generated.")
@force_option
def translate(
    options: Options, targets: tuple[str, ...], config: Config, output: Path | None, check: bool, force: bool
) -> Outcome:
    """Translate entries, and all that they need, into a folder."""
    from fgpt import translation

    target, folder = translation.destination(options, targets, config, output)
    result = translation.translate(options, target, folder, check, force)
    if result.differences:
        advice = f"{folder} is out of date. Run this command without --check to write it again."
        return Outcome(result, "\n".join([*result.differences, advice]), 1)
    click.echo(result.files.get("NOTES.txt", ""), err=True, nl=False)
    done = f"{folder} is up to date." if check else f"Wrote {folder} ({target}, {len(result.files)} files)."
    return Outcome(result, done)


@cli.command()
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
def verify(options: Options, targets: tuple[str, ...], config: Config, **settings: Any) -> Outcome:
    """Check translations against the original, built with gfortran or captured in a real run."""
    from fgpt.tools.verify.run import verify

    report = verify(options, targets, config, Settings(**settings))
    return Outcome(report, report, report.status)


@cli.command()
@source_options
@click.option("--all", is_flag=True, help="List every procedure, even if fgpt.toml names entries.")
@click.option("--json", is_flag=True, help="Print the report as JSON.")
def inspect(options: Options, targets: tuple[str, ...], config: Config, all: bool, json: bool) -> Outcome:
    """Show what entries reach and what blocks them. Without an entry, list which procedures translate."""
    from fgpt.tools.inspect import entries, survey

    report = entries.describe(options, targets[0]) if options.entries and not all else survey.survey(options)
    return Outcome(report, report.to_json() if json else report)


@cli.command()
@source_options
@click.option("-o", "--output", type=PATH, default="capture", metavar="DIR", help="The folder.")
@click.option("--first", type=int, metavar="N", help="Record the first N calls of each entry; 10 if nothing is chosen.")
@click.option("--every", type=int, default=0, metavar="N", help="Record every Nth call.")
@click.option(
    "--calls", type=int, multiple=True, metavar="N", help="Record the call with this number. Repeat for more."
)
@extent_option
@force_option
def capture(options: Options, targets: tuple[str, ...], config: Config, output: Path, **settings: Any) -> Outcome:
    """Write copies of a model's sources that record calls of the entries, for `fgpt verify --snapshots`."""
    from fgpt.tools.capture import capture

    files = capture(options, output, **settings)
    text = f"Wrote {output} ({len(files)} files). Build them as you build the model, in the order of sources.txt.\n"
    text += "Run it with FGPT_SNAPSHOTS set to a folder, then pass that folder to `fgpt verify --snapshots`."
    return Outcome(files, text)


@cli.command()
@source_options
@click.option("-o", "--output", type=PATH, default="embed", metavar="DIR", help="The folder.")
@extent_option
@force_option
def embed(options: Options, targets: tuple[str, ...], config: Config, output: Path, **settings: Any) -> Outcome:
    """Write copies of a model's sources in which the entries call their JAX versions."""
    from fgpt.tools.embed.run import embed

    files = embed(options, output, **settings)
    click.echo(files.get("embedded/NOTES.txt", ""), err=True, nl=False)
    text = f"Wrote {output} ({len(files)} files). `make -C {output}` builds the bridge. Then build the files of "
    text += f"sources.txt\nas you build the model, and link with what `make -s -C {output} flags` prints."
    return Outcome(files, text)


@cli.command()
@click.argument("expected", type=PATH)
@click.argument("actual", type=PATH)
@config_options
@tolerance_options
@report_options
def diff(expected: Path, actual: Path, config: Config, **settings: Any) -> Outcome:
    """Compare two .npz files, netCDF files or snapshots, or two folders of them."""
    from fgpt.tools.diff.run import diff

    report = diff(expected, actual, config, Settings(**settings))
    return Outcome(report, report, report.status)


@cli.command()
@source_options
@input_options(BENCH_SIZE)
@tolerance_options
@click.option("--all-cores", is_flag=True, help="Let JAX use every core. By default everything runs on one.")
@click.option("--forward-only", is_flag=True, help="Do not time the gradient.")
def bench(
    options: Options, targets: tuple[str, ...], config: Config, all_cores: bool, forward_only: bool, **settings: Any
) -> Outcome:
    """Time an entry in optimised Fortran, NumPy and JAX, and its gradient."""
    from fgpt.tools.bench.run import bench

    result = bench(options, targets, config, Settings(**settings), all_cores, forward_only)
    return Outcome(result, result, result.status)


@cli.command()
@click.argument("package", type=PATH)
@click.option("--force", is_flag=True, help="Replace files of the run-time support that were edited.")
def complete(package: Path, force: bool) -> Outcome:
    """Give a Python package all of the run-time support, so that your edits can use any name of `ft`."""
    from fgpt.backends.python.support import complete

    complete(package, force)
    return Outcome(None, f"{package} has all of the run-time support.")


@cli.command()
@source_options
@click.option("--state", type=PATH, metavar="FILE", help="The calibrated model, from the package's save_state.")
@click.option("--since", type=PATH, metavar="FILE", help="Write what differs from this state, not from initial values.")
@click.option("--only", multiple=True, metavar="NAME", help="Write these variables. Glob patterns are allowed.")
@click.option("--format", type=click.Choice(["namelist", "patch"]), default="namelist", help="What to write.")
@click.option("--group", default="", metavar="NAME", help="The namelist group, where the entries read none.")
@click.option("--base", type=PATH, metavar="FILE", help="Add the values to a copy of this namelist file.")
@click.option("-o", "--output", type=PATH, metavar="FILE", help="The file; standard output by default.")
@click.option("--force", is_flag=True, help="Replace FILE if it exists.")
def export(options: Options, targets: tuple[str, ...], config: Config, **settings: Any) -> Outcome:
    """Write calibrated values as a namelist, or as a patch to the sources, which are not changed."""
    from fgpt.tools.export.run import export

    result = export(options, **settings)
    click.echo("".join(f"{note}\n" for note in result.notes), err=True, nl=False)
    done = f"Wrote {settings['output']}, with {', '.join(result.names)}."
    return Outcome(result, done if settings["output"] else result.content.removesuffix(b"\n"))
