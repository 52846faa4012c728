"""fgpt.toml, and the settings that it shares with the command line and the Python functions."""

from __future__ import annotations

import difflib
import os
import re
import tomllib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from fgpt.ir.errors import NOWHERE, Position, Problem, Refusal, refuse
from fgpt.options import Options

FILE_NAME = "fgpt.toml"
VERSION = 1
MAX_BYTES = 1 << 20
PYTHON_TARGETS = ("jax", "numpy")
TARGETS = (*PYTHON_TARGETS, "fortran", "openacc", "openmp", "tapenade")
COMMANDS = ("translate", "verify", "inspect", "capture", "embed", "export", "diff", "bench")  # each has a table
DATA_TABLES = ("inputs", "tolerances")  # keyed by variable, and checked by the commands that read them


@dataclass(frozen=True)
class Setting:
    """An option of every command that reads Fortran. `key` is its long flag and its name in fgpt.toml."""

    key: str
    field: str  # of Options
    help: str
    type: type = str
    many: bool = False
    adds: bool = False  # flags add to the file's list, instead of replacing it
    choices: tuple[Any, ...] = ()
    pattern: str = r"(?a)[][\w$*?!-]+([.%][][\w$*?!-]+)*"  # a Fortran name, perhaps qualified, or a glob
    metavar: str = "NAME"
    short: str = ""


def _list(key: str, field: str, help: str, **details: Any) -> Setting:
    return Setting(key, field, help, **{"many": True, "adds": True, **details})


SETTINGS = (
    _list("sources", "sources", "Fortran files or folders, in any order.", type=Path, adds=False),
    Setting(
        "build",
        "build",
        "Take the sources and their flags from a compile_commands.json, or a log of compile commands.",
        Path,
        metavar="FILE",
    ),
    _list("ignore-flag", "ignore_flags", "Read the build without this flag.", pattern=".+", metavar="FLAG"),
    _list("entry", "entries", "A procedure to translate, as NAME or MODULE.NAME. Repeat for more.", adds=False),
    _list("to", "", "What to generate; jax by default.", choices=TARGETS, adds=False),
    _list("include", "include_dirs", "Search DIR for included files.", type=Path, metavar="DIR", short="-I"),
    _list(
        "define",
        "defines",
        "Define a preprocessor macro.",
        pattern=r"[A-Za-z_]\w*(\(.*?\))?(=.*)?",
        metavar="NAME[=VALUE]",
        short="-D",
    ),
    Setting("cpp", "cpp", "Preprocess every file, not only those with an upper-case suffix.", bool),
    Setting("free-form", "free_form", "Read .f and .F files in free form too, as -ffree-form does.", bool),
    Setting("fixed-form", "fixed_form", "Read .f90 files in fixed form too, as -ffixed-form does.", bool),
    Setting(
        "fixed-line-length", "fixed_line_length", "The last column of fixed form; 72 by default.", int, metavar="N"
    ),
    Setting("default-real", "default_real", "8 acts as -fdefault-real-8 -fdefault-double-8.", int, choices=(4, 8)),
    Setting("default-integer", "default_integer", "8 acts as -fdefault-integer-8.", int, choices=(4, 8)),
    Setting("byte-order", "byte_order", "Of unformatted files, as with -fconvert.", choices=("little", "big")),
    Setting("save-locals", "save_locals", "Locals keep their values between calls, as with -fno-automatic.", bool),
    Setting("zero-locals", "zero_locals", "Locals start as zeros, as with -finit-local-zero.", bool),
    _list("lower-bound", "lower_bounds", "Let the caller give the lower bounds of an allocatable or pointer."),
    Setting("layout", "layout", "Axis order in Python: as declared, or reversed and faster.", choices=("fortran", "c")),
    _list("ignore", "ignore", "Drop calls to a routine. Glob patterns are allowed."),
    _list("stop", "stop", "Treat calls to an abort routine as ERROR STOP."),
    _list(
        "replace",
        "replace",
        "Call a Python function in place of a routine.",
        pattern=r"[A-Za-z_][\w.$%]*=[^\W\d]\w*(\.[^\W\d]\w*)*:[^\W\d]\w*(\.[^\W\d]\w*)*",
        metavar="NAME=MODULE:FUNCTION",
    ),
    _list("static", "static", "Fix a value at trace time."),
    _list("dynamic", "dynamic", "Trace a value that would be fixed."),
    _list(
        "fix",
        "fix",
        "Make a switch a constant, so that the code it turns off is not reached.",
        pattern=r"(?a)[A-Za-z_][\w$]*([.%][\w$]+)*=.*",
        metavar="NAME=VALUE",
    ),
    _list(
        "bound",
        "bounds",
        "The most that an extent of a local array can be, where the data chooses it.",
        pattern=r"(?a)[A-Za-z_][\w$]*(\.[\w$]+)?=\d{1,9}",
        metavar="NAME=N",
    ),
    _list("tunable", "tunable", "Make a real PARAMETER a differentiable field of the model."),
    Setting("max-iterations", "max_iterations", "Differentiable trips of an open-ended loop.", int, metavar="N"),
    _list(
        "implicit", "implicit", "Differentiate an iteration at its solution.", pattern=".+", metavar="NAME|FILE:LINE"
    ),
    _list("explicit", "explicit", "Differentiate a loop by the trips taken.", pattern=".+", metavar="NAME|FILE:LINE"),
    _list(
        "smooth",
        "smooth",
        "Give a threshold the derivative of a gradual change. Its values stay.",
        pattern=r".+:\d+=.+",
        metavar="FILE:LINE=WIDTH",
    ),
    Setting("debug-nans", "debug_nans", "Name the Fortran line where a NaN first appears.", bool),
    Setting("resident", "resident", "GPU Fortran: let arrays stay on the device between calls.", bool),
    Setting("reorder-sums", "reorder_sums", "Let real sums on a GPU go in any order.", bool),
    _list("wrt", "wrt", "An input to differentiate by.", adds=False),
    _list("of", "of", "An output to differentiate.", adds=False),
    _list(
        "checkpoint",
        "checkpoint",
        "Tapenade: reverse a time loop by binomial checkpointing, with N snapshots.",
        pattern=r"[^=]+(=[1-9][0-9]?)?",
        metavar="LOOP[=N]",
    ),
    Setting("dump-ir", "dump_ir", "Write the program after each pass, in numbered files.", Path, metavar="DIR"),
)
_BY_KEY = {setting.key: setting for setting in SETTINGS}
_KEY = r"""(?:[\w-]+|"[^"]*"|'[^']*')"""
_KEY_LINE = re.compile(rf"\s*(\[*)\s*({_KEY}(?:\s*\.\s*{_KEY})*)\s*[=\]]")


@dataclass(frozen=True)
class Config:
    """A parsed fgpt.toml. Without a file it is empty."""

    file: Path | None = None
    data: Mapping[str, Any] = field(default_factory=dict)
    lines: tuple[str, ...] = ()

    def table(self, name: str) -> Mapping[str, Any]:
        return dict(self.data.get(name, {}))

    def path(self, value: str | Path) -> Path:
        """A path written in the file, which is relative to the file."""
        return (self.file.parent if self.file else Path()) / os.path.expanduser(value)

    def position(self, *keys: str) -> Position:
        """The line that sets a key, such as ("inputs", "t"), or else the line of the nearest table around it."""
        best, found = 0, Position(str(self.file or ""))
        table: tuple[str, ...] = ()
        for number, line in enumerate(self.lines, 1):
            if match := _KEY_LINE.match(line):
                names = tuple(part.strip("\"'") for part in re.findall(_KEY, match[2]))
                table, names = (names, names) if match[1] else (table, table + names)
                depth = min(len(names), len(keys))
                if depth > best and names[:depth] == keys[:depth]:
                    best, found = depth, Position(str(self.file), number, line)
        return found

    def unknown(self, keys: tuple[str, ...], known: Iterable[str]) -> Problem:
        """The problem with a key that is not among those its table may have."""
        names = sorted(known)
        close = difflib.get_close_matches(keys[-1].lower(), names, 1)
        hint = f"Did you mean '{close[0]}'?" if close else f"The keys here are: {', '.join(names)}."
        return Problem(self.position(*keys), f"unknown key '{'.'.join(keys)}'", hint)


def read_config(file: Path | None = None, sources: Iterable[Path] = ()) -> Config:
    """The named file; else the fgpt.toml of the one folder given as SOURCES; else that of the working folder."""
    if file is None:
        folders = list(sources)
        places = [*folders, Path()] if len(folders) == 1 else [Path()]
        file = next((place / FILE_NAME for place in places if (place / FILE_NAME).is_file()), None)
        if file is None:
            return Config()
    config = _parse(file)
    if problems := _problems(config):
        raise Refusal(problems)
    return config


def _parse(file: Path) -> Config:
    whole = Position(str(file))
    try:
        if file.stat().st_size > MAX_BYTES:
            raise refuse(whole, "a configuration file may hold at most 1 MiB", "Keep input arrays in a .npz file.")
        text = file.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise refuse(whole, f"cannot read this file: {error.strerror}", "Check the path given to --config.") from error
    except UnicodeDecodeError as error:
        pos = Position(str(file), error.object[: error.start].count(b"\n") + 1)
        raise refuse(pos, "this is not UTF-8 text, which TOML requires", "Save the file as UTF-8.") from error
    lines = tuple(text.split("\n"))
    try:
        return Config(file, tomllib.loads(text), lines)
    except tomllib.TOMLDecodeError as error:
        reason, _, place = str(error).partition(" (at ")
        number = int(match[1]) if (match := re.match(r"line (\d+)", place)) else text.rstrip().count("\n") + 1
        hint = 'Write `key = "text"`, `key = 8`, `key = true` or `key = ["a", "b"]`, with / in paths.'
        raise refuse(Position(str(file), number, lines[number - 1]), f"invalid TOML: {reason}", hint) from error


def _problems(config: Config) -> list[Problem]:
    version = config.data.get("version", VERSION)
    if type(version) is not int or version != VERSION:
        hint = f"This fgpt reads `version = {VERSION}`. Upgrade fgpt if the file is newer."
        return [Problem(config.position("version"), f"unknown version {version!r}", hint)]
    problems = []
    for key, value in config.data.items():
        if key in COMMANDS or key in DATA_TABLES:
            if not isinstance(value, dict):
                hint = f"Write [{key}] on a line of its own, with its keys below."
                problems.append(Problem(config.position(key), f"'{key}' must be a table", hint))
        elif key == "output":
            if not (isinstance(value, str) and value):
                problems.append(Problem(config.position(key), "'output' must be a folder's name, in quotes"))
        elif key not in _BY_KEY and key != "version":
            problems.append(config.unknown((key,), [*_BY_KEY, *COMMANDS, *DATA_TABLES, "output", "version"]))
    for table in ((), *((name,) for name in COMMANDS if isinstance(config.data.get(name), dict))):
        for key, value in (config.data[table[0]] if table else config.data).items():
            if key in _BY_KEY:
                problems += _check(_BY_KEY[key], value, config.position(*table, key))
    return problems


def _items(setting: Setting, value: Any) -> list[Any]:
    """A list may be written as its one item, and NAME=VALUE items as a table."""
    if isinstance(value, Mapping) and setting.key in (
        "fix",
        "bound",
    ):  # TOML reads `module.name = 1` as a table in a table
        inner = {name: _items(setting, item) for name, item in value.items() if isinstance(item, Mapping)}
        plain = [f"{name}={item}" for name, item in value.items() if name not in inner]
        return plain + [f"{name}.{item}" for name, items in inner.items() for item in items]
    if isinstance(value, Mapping) and "=" in setting.metavar:
        return [name if item is True else f"{name}={item}" for name, item in value.items() if item is not False]
    return list(value) if setting.many and isinstance(value, list | tuple) else [value]


def _check(setting: Setting, value: Any, pos: Position) -> list[Problem]:
    def fits(item: Any) -> bool:
        if setting.type is Path:
            return isinstance(item, str | os.PathLike) and bool(re.fullmatch("[^\0]+", os.fspath(item)))
        if type(item) is not setting.type:
            return False
        if setting.choices:
            return item in setting.choices
        return item > 0 if type(item) is int else bool(re.fullmatch(setting.pattern, str(item)))

    kinds = {bool: "true or false", int: "a positive integer", Path: "a path", str: f"text like {setting.metavar}"}
    wanted = " or ".join(map(repr, setting.choices)) or kinds[setting.type]
    hint = f"Give {wanted}{', or a list of them' if setting.many and pos.line else ''}."
    return [Problem(pos, f"'{setting.key}' cannot be {i!r}", hint) for i in _items(setting, value) if not fits(i)]


def resolve(given: Mapping[str, Any], config: Config, command: str) -> tuple[Options, tuple[str, ...]]:
    """The options and targets, from what the caller gave (by key) over what the file says."""
    given = {key: value for key, value in given.items() if value not in (None, (), [])}
    if problems := [p for key, value in given.items() for p in _check(_BY_KEY[key], value, NOWHERE)]:
        raise Refusal(problems)
    stored = {**config.data, **config.table(command)}
    named = [Path(item) for item in _items(_BY_KEY["sources"], given.get("sources", ()))]
    if config.file and named == [config.file.parent] and stored.keys() & {"sources", "build"}:
        del given["sources"]  # the folder only pointed at its fgpt.toml
    values: dict[str, Any] = {}
    for setting in SETTINGS:
        items = []
        if setting.key in stored and (setting.adds or setting.key not in given):
            items = _items(setting, stored[setting.key])
            if setting.type is Path:
                items = [config.path(item) for item in items]
                keys = (command, setting.key) if setting.key in config.table(command) else (setting.key,)
                if setting.key == "sources":
                    problems += _missing(items, config.position(*keys), "Paths here are relative to this file.")
        if setting.key in given:
            items += map(setting.type, _items(setting, given[setting.key]))
        if items:
            values[setting.field] = tuple(items) if setting.many else items[0]
    if problems:
        raise Refusal(problems)
    targets = tuple(dict.fromkeys(values.pop("", ())))
    for key in ("replace", "fix", "bounds"):
        values[key] = {name.lower(): text for name, text in (item.split("=", 1) for item in values.get(key, ()))}
    if values.get("free_form") and values.get("fixed_form"):
        raise refuse(NOWHERE, "--free-form and --fixed-form exclude each other", "Use --build if the files differ.")
    options = Options(**values)
    if options.build and not options.reads_package:
        from fgpt.builds.settings import applied

        options = applied(options, values.keys())
    if options.reads_package and not given.keys() & {"ignore", "stop", "fix"}:
        options = replace(options, ignore=(), stop=(), fix={})  # the file's were applied when the package was made
    if not options.sources:
        hint = f"Name Fortran files or folders, pass --build FILE, or set `sources` in {FILE_NAME}."
        raise refuse(NOWHERE, "no sources", hint)
    return options, targets or (("numpy", "jax") if command == "bench" else TARGETS[:1])


def _missing(paths: list[Path], pos: Position, hint: str) -> list[Problem]:
    return [Problem(pos, f"'{path}' does not exist", hint) for path in paths if not path.exists()]
