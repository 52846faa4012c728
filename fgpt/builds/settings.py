"""The options that a build implies. What the user has set comes first."""

import os
import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from fgpt.builds import sources
from fgpt.builds.commands import HOW
from fgpt.builds.copies import relocated
from fgpt.builds.flags import LONGEST_LINE, may_matter
from fgpt.builds.sources import Compiled
from fgpt.ir.errors import Position, Problem, Refusal, refuse
from fgpt.options import Options

# These hold for a whole translation. Each has the options that choose it.
_OF_PROGRAM = {
    "default_real": "--default-real 4 or 8",
    "default_integer": "--default-integer 4 or 8",
    "save_locals": "--save-locals or --no-save-locals",
    "zero_locals": "--zero-locals or --no-zero-locals",
    "byte_order": "--byte-order big or little",
}
_COMPILER_MACRO = re.compile(rb"(?m)^[ \t]*#.*\b(__GFORTRAN__|__GNUC__|__INTEL_|__PGI|__NVCOMPILER|__flang)")
_PARALLEL_LINE = re.compile(rb"(?m)^[ \t]*!\$[ \t&]|^[cC*]\$[ \t]|^[ \t]*#.*\b_OPEN(MP|ACC)\b")
_MAIN = re.compile(rb"(?im)^[ \t]*program[ \t]+\w")


def applied(options: Options, chosen: Collection[str]) -> Options:
    """`chosen` has the fields that the user has set. A file's objections are raised only if the file is needed."""
    file = options.build
    assert file
    every, libraries = sources.read(file)
    if not every:
        raise refuse(Position(str(file)), "no command here compiles a Fortran file", HOW)
    every = relocated(every, options.sources)
    paths = _selected(options.sources, every)
    real = {os.path.realpath(path) for path in paths}
    compiled = [each for each in every if os.path.realpath(each.path) in real]
    _require_files(compiled)
    if "byte_order" not in chosen and (order := _order_of_main(every)):
        options, chosen = replace(options, byte_order=order), {*chosen, "byte_order"}
    defaults = {key: getattr(options, key) for key in _OF_PROGRAM if key not in chosen}
    leading = _leading(compiled or every, options.entries, defaults)
    files: dict[str, list[dict[str, Any]]] = {}
    for each in compiled:
        own = _of_program(each, defaults) | _of_file(each, options, chosen) | {"command": each.pos}
        own["objections"] = (*_refused(each, options), *_disagreements(each, leading, defaults))
        files.setdefault(os.path.realpath(each.path), []).append(own)
    # Whoever links the libraries has a main program of its own, and compiles the sources again.
    replaced = {each.target for each in every if os.path.realpath(each.path) in real or _MAIN.search(_text(each.path))}
    folders = (folder for each in every for folder in (each.folder, *each.flags.module_dirs, *each.flags.include_dirs))
    return replace(
        options,
        **_of_program(leading, defaults),
        sources=tuple(paths),
        by_file=files,
        module_dirs=tuple(dict.fromkeys(folders)),
        libraries=tuple(word for word in libraries if word not in replaced),
        warnings=(*_warnings(compiled, options), *_strangers(paths, files.keys(), file)),
    )


def _selected(named: Sequence[Path], compiled: Sequence[Compiled]) -> list[Path]:
    """A folder stands for what the build compiles of it, and for all of it only if that is nothing."""
    built = list(dict.fromkeys(each.path for each in compiled))
    found = [] if named else built
    for source in named:
        inside = [path for path in built if _is_inside(path, source)] if source.is_dir() else []
        found += inside or [source]
    return found


def _is_inside(path: Path, folder: Path) -> bool:
    return any(each.is_relative_to(folder.resolve()) for each in (path.absolute(), path.resolve()))


def _require_files(compiled: Sequence[Compiled]) -> None:
    hint = (
        "If the build worked on copies, or elsewhere, name the folder of the originals as SOURCES. If it writes this"
        " file, run it. Paths in a log start from the log's folder, and follow `cd` and `Entering directory`."
    )
    missing = {each.path: each.pos for each in compiled if not os.path.exists(each.path)}
    problems = [Problem(pos, f"the build compiles {path}, which is not there", hint) for path, pos in missing.items()]
    if problems:
        raise Refusal(problems[:10])


def _text(path: Path) -> bytes:
    return path.read_bytes() if os.path.isfile(path) else b""


def _order_of_main(compiled: Sequence[Compiled]) -> str:
    """gfortran takes the byte order from the flags of the main program alone. Empty if that settles nothing."""

    def orders(files: Iterator[Compiled]) -> set[str]:
        return {each.flags.settings.get("byte_order", "little") for each in files}

    if len(orders(iter(compiled))) == 1 or not all(each.is_gnu for each in compiled):
        return ""
    found = orders(each for each in compiled if _MAIN.search(_text(each.path)))
    return found.pop() if len(found) == 1 else ""


def _of_program(each: Compiled, defaults: dict[str, Any]) -> dict[str, Any]:
    return {key: each.flags.settings.get(key, default) for key, default in defaults.items()}


def _leading(compiled: Sequence[Compiled], entries: Sequence[str], defaults: dict[str, Any]) -> Compiled:
    """The file whose flags hold for the whole program: that of an entry, or else one with the commonest."""
    counts = Counter(str(_of_program(each, defaults)) for each in compiled)
    ranked = sorted(compiled, key=lambda each: -counts[str(_of_program(each, defaults))])
    if len(counts) > 1 and entries:
        names = "|".join(re.escape(entry.partition(".")[0]) for entry in entries)
        header = re.compile(rf"(?im)^[^!\n]*\b(module|subroutine|function|program|interface) +({names})\b".encode())
        ranked = [each for each in ranked if header.search(_text(each.path))] or ranked
    return ranked[0]


def _of_file(each: Compiled, options: Options, chosen: Collection[str]) -> dict[str, Any]:
    flags, settings = each.flags, each.flags.settings
    overridden = {re.split("[=(]", define)[0] for define in options.defines}
    wide = settings.get("promotes_double") and not settings.get("keeps_double") and "default_real" not in chosen
    own: dict[str, Any] = {}
    for key, opposite in (("cpp", "no_cpp"), ("free_form", "fixed_form")):
        if key in settings and key not in chosen and opposite not in chosen:
            own |= {key: settings[key], opposite: not settings[key]}
    if "fixed_line_length" in settings and "fixed_line_length" not in chosen:
        own["fixed_line_length"] = min(settings["fixed_line_length"], LONGEST_LINE)
    return {
        **own,
        "defines": (*(d for d in flags.defines if re.split("[=(]", d)[0] not in overridden), *options.defines),
        "include_dirs": tuple(dict.fromkeys([*options.include_dirs, *flags.include_dirs, *flags.module_dirs])),
        "wide_double": bool(wide),
        "counts_words": each.is_intel and not settings.get("counts_bytes") and not _ignored("nobyterecl", options),
    }


def _ignored(flag: str, options: Options) -> bool:
    return any(flag == pattern or fnmatchcase(flag, pattern) for pattern in options.ignore_flags)


def _refused(each: Compiled, options: Options) -> Iterator[Problem]:
    flags = [flag for flag in each.flags.refused if not _ignored(flag, options) and may_matter(flag, _text(each.path))]
    if flags:
        message = f"{each.path.name} is compiled with {' and '.join(flags)}, which fgpt cannot follow"
        yield Problem(each.pos, message, f"If the code does not depend on it, pass --ignore-flag='{flags[0]}'.")


def _disagreements(each: Compiled, leading: Compiled, defaults: dict[str, Any]) -> Iterator[Problem]:
    own, usual = _of_program(each, defaults), _of_program(leading, defaults)
    for key in (key for key in defaults if own[key] != usual[key]):
        mine, other = (one.flags.spellings.get(key, "no such flag") for one in (each, leading))
        message = f"{each.path.name} and {leading.path.name} differ in {key.replace('_', ' ')}"
        hint = f"A translation has one such setting. If one suits every file, pass {_OF_PROGRAM[key]}."
        yield Problem(each.pos, f"{message}: the first is compiled with {mine}, the second with {other}", hint)


def _strangers(paths: Sequence[Path], built: Collection[str], file: Path) -> Iterator[str]:
    if others := [str(path) for path in paths if os.path.realpath(path) not in built]:
        yield f"{file}: warning: the build does not compile {', '.join(others)}, so none of its macros apply there."


def _warnings(compiled: Sequence[Compiled], options: Options) -> Iterator[str]:
    found: dict[str, list[Compiled]] = {}
    for each in compiled:
        said = [
            f"fgpt does not know the flag {flag}, and reads the source without it. If that is right, pass"
            f" --ignore-flag='{flag}'"
            for flag in each.flags.unknown
            if not _ignored(flag, options)
        ]
        parallel = [flag for flag in each.flags.parallel if not _ignored(flag, options)]
        if parallel and _PARALLEL_LINE.search(_text(each.path)):
            said.append(f"fgpt reads the serial program: it leaves out the code that {parallel[0]} turns on")
        if (each.by_cpp or not each.is_gnu) and _COMPILER_MACRO.search(_text(each.path)):
            said.append("the source asks which compiler it has. fgpt answers as gfortran; -D defines another's macros")
        if each.missing:
            said.append("the path in the command is not there, so fgpt reads the file of that name among SOURCES")
        for text in said:
            found.setdefault(text, []).append(each)
    for text, (first, *others) in found.items():
        more = len({other.path for other in others} - {first.path})
        yield f"{first.pos}: warning: for {first.path.name}{f' and {more} more files' * bool(more)}, {text}."
