"""The options that commands share, and how fgpt.toml supplies any option."""

import functools
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from fgpt.config import SETTINGS, TARGETS, Config, Setting, read_config, resolve
from fgpt.ir.errors import Problem, Refusal

Command = Callable[..., Any]

_config_option = click.option(
    "--config", type=click.Path(path_type=Path), metavar="FILE", help="Read this file in place of ./fgpt.toml."
)


def source_options(command: Command) -> Command:
    """Call `command` with `options`, `targets` and `config`, and its own flags defaulting to its table in the file."""

    @functools.wraps(command)
    def run(config: Path | None, **flags: Any) -> Any:
        given = {setting.key: flags.pop(_name(setting)) for setting in SETTINGS}
        if given["to"]:  # in `--to jax numpy`, the second word arrives as a source
            more = [path for path in given["sources"] if str(path) in TARGETS and not path.exists()]
            given["to"] += tuple(map(str, more))
            given["sources"] = tuple(path for path in given["sources"] if path not in more)
        parsed = read_config(config, given["sources"])
        flags = own_flags(flags, parsed, given)
        options, targets = resolve(given, parsed, click.get_current_context().command.name or "")
        for warning in options.warnings:
            click.echo(warning, err=True)
        return command(options=options, targets=targets, config=parsed, **flags)

    decorated: Command = _config_option(run)
    for setting in reversed(SETTINGS):
        decorated = _parameter(setting)(decorated)
    return decorated


def config_options(command: Command) -> Command:
    """As `source_options`, for a command that reads no Fortran: it gets only `config`."""

    @functools.wraps(command)
    def run(config: Path | None, **flags: Any) -> Any:
        parsed = read_config(config)
        return command(config=parsed, **own_flags(flags, parsed, ()))

    return _config_option(run)


def _name(setting: Setting) -> str:
    return "shared_" + setting.key.replace("-", "_")


def _parameter(setting: Setting) -> Callable[[Command], Command]:
    type: Any = click.Path(path_type=Path) if setting.type is Path else setting.type
    if setting.key == "sources":
        return click.argument(_name(setting), nargs=-1, type=type, metavar="[SOURCES]...")
    if setting.type is bool:
        return click.option(f"--{setting.key}/--no-{setting.key}", _name(setting), default=None, help=setting.help)
    return click.option(
        *filter(None, [setting.short, f"--{setting.key}", _name(setting)]),
        type=click.Choice(setting.choices, case_sensitive=False) if setting.choices else type,
        multiple=setting.many,
        metavar=None if setting.choices else setting.metavar,
        help=setting.help,
    )


def own_flags(flags: Mapping[str, Any], config: Config, shared: Iterable[str]) -> dict[str, Any]:
    """The command's own flags, with those not given taken from its table in the file."""
    context = click.get_current_context()
    table = context.command.name or ""
    own = {max(p.opts, key=len).lstrip("-"): p for p in context.command.params if p.name in flags}
    filled, problems = dict(flags), []
    # What says how to call the entries serves `fgpt bench` as it serves `fgpt verify`.
    lent = {k: v for k, v in config.table("verify").items() if table == "bench" and k in own and k != "size"}
    for key, value in {**lent, **config.table(table)}.items():
        if key in own:
            name = own[key].name or ""
            try:
                value = _convert(own[key], value, config)
            except click.BadParameter as error:
                pos = config.position(table if key in config.table(table) else "verify", key)
                problems.append(Problem(pos, f"'{key}' cannot be {value!r}", error.message))
            # Whether translate's folder applies depends on the target, which `translation.destination` knows.
            if context.get_parameter_source(name) is ParameterSource.DEFAULT and (table, key) != (
                "translate",
                "output",
            ):
                filled[name] = value
        elif key not in shared:
            problems.append(config.unknown((table, key), [*own, *shared]))
    if problems:
        raise Refusal(problems)
    return filled


def _convert(parameter: click.Parameter, value: Any, config: Config) -> Any:
    def one(item: Any) -> Any:
        if isinstance(item, list | dict) or isinstance(item, bool) != (parameter.type.name == "boolean"):
            raise click.BadParameter(f"Give a value of type {parameter.type.name}.")
        return str(config.path(str(item)) if isinstance(parameter.type, click.Path) else item)

    many = parameter.multiple or parameter.nargs != 1
    words = [one(item) for item in (value if isinstance(value, list) else [value])] if many else one(value)
    return parameter.process_value(click.get_current_context(), words)
