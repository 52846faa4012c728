"""The commands as Python functions. A flag is a keyword with `_` for `-`, and fgpt.toml applies as it does to them."""

from __future__ import annotations

import os
import warnings
from collections.abc import Callable
from inspect import unwrap
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any, cast

import click

from fgpt.cli.commands import Outcome, cli
from fgpt.cli.shared import own_flags
from fgpt.config import SETTINGS, Config, read_config, resolve
from fgpt.ir.errors import NOWHERE, refuse
from fgpt.options import Options
from fgpt.stack import with_deep_stack

if TYPE_CHECKING:
    from fgpt.replay.reports.report import Report
    from fgpt.tools.bench.run import Benchmark
    from fgpt.tools.export.run import Exported
    from fgpt.tools.inspect.report import EntryReport, Survey
    from fgpt.translation import Generated

File = str | os.PathLike[str]
Sources = File | list[File] | tuple[File, ...]


def translate(sources: Sources = (), **keywords: Any) -> Generated:
    """As `fgpt translate`. With `check=True`, the result's `differences` say what is out of date."""
    return cast("Generated", _run("translate", sources, keywords))


def verify(sources: Sources = (), **keywords: Any) -> Report:
    """As `fgpt verify`. The report is true if it passed, and prints as the command does."""
    return cast("Report", _run("verify", sources, keywords))


def inspect(sources: Sources = (), **keywords: Any) -> EntryReport | Survey:
    """As `fgpt inspect`. The report prints as the command does, and has `to_json()`."""
    return cast("EntryReport | Survey", _run("inspect", sources, keywords))


def bench(sources: Sources = (), **keywords: Any) -> Benchmark:
    """As `fgpt bench`."""
    return cast("Benchmark", _run("bench", sources, keywords))


def capture(sources: Sources = (), **keywords: Any) -> dict[str, str | bytes]:
    """As `fgpt capture`. Returns the files that it wrote, by name."""
    return cast("dict[str, str | bytes]", _run("capture", sources, keywords))


def embed(sources: Sources = (), **keywords: Any) -> dict[str, str | bytes]:
    """As `fgpt embed`. Returns the files that it wrote, by name."""
    return cast("dict[str, str | bytes]", _run("embed", sources, keywords))


def export(sources: Sources = (), **keywords: Any) -> Exported:
    """As `fgpt export`. The result has the `content`, the `names` of the values, and `notes`."""
    return cast("Exported", _run("export", sources, keywords))


def diff(expected: File, actual: File, config: File | None = None, **keywords: Any) -> Report:
    """As `fgpt diff`."""
    parsed = read_config(Path(config) if config else None)
    flags = _flags("diff", keywords, parsed, ())
    return cast("Report", _work("diff")(Path(expected), Path(actual), parsed, **flags).result)


def load_snapshot(path: File, package: ModuleType) -> tuple[Any, dict[str, Any]]:
    """A `Model` of the package in the state that a captured call started from, and that call's arguments."""
    from fgpt.replay.drivers.loading import load_snapshot

    return load_snapshot(Path(path), package)


def _run(command: str, sources: Sources, keywords: dict[str, Any]) -> Any:
    *shared, flags = arguments(command, sources, keywords)
    return with_deep_stack(lambda: _work(command)(*shared, **flags)).result


def _work(command: str) -> Callable[..., Outcome]:
    """A command's function, without the wrapper that reads its options."""
    return cast("Callable[..., Outcome]", unwrap(cli.commands[command].callback))  # type: ignore[arg-type]


def arguments(
    command: str, sources: Sources, keywords: dict[str, Any]
) -> tuple[Options, tuple[str, ...], Config, dict[str, Any]]:
    """What a command that reads Fortran is called with: options, targets, configuration and its own flags."""
    rest = {**keywords, "sources": sources}
    given = {setting.key: rest.pop(setting.key.replace("-", "_"), None) for setting in SETTINGS}
    file = rest.pop("config", None)
    named = sources if isinstance(sources, list | tuple) else [sources]
    config = read_config(file and Path(file), map(Path, named))
    flags = _flags(command, rest, config, tuple(given))
    options, targets = resolve(given, config, command)
    for warning in options.warnings:
        warnings.warn(warning, stacklevel=4)
    return options, targets, config, flags


def _flags(name: str, keywords: dict[str, Any], config: Config, shared: tuple[str, ...]) -> dict[str, Any]:
    command = cli.commands[name]
    own = {p.name: p for p in command.params if isinstance(p, click.Option) and p.name != "config"}
    own = {key: parameter for key, parameter in own.items() if not key.startswith("shared_")}
    if unknown := keywords.keys() - own.keys():
        raise TypeError(f"{name}() got an unexpected keyword argument {min(unknown)!r}")
    positional = ["-" for parameter in command.params if parameter.required]
    with command.make_context(name, positional) as context:
        flags = own_flags({key: context.params[key] for key in own}, config, shared)
        for key, value in keywords.items():
            many = own[key].multiple and not isinstance(value, list | tuple | range | None)
            try:
                flags[key] = (
                    flags[key] if value is None else own[key].type_cast_value(context, [value] if many else value)
                )
            except click.BadParameter as error:
                raise refuse(NOWHERE, f"'{key}' cannot be {value!r}", error.message) from None
    return flags
