"""The Fortran files that a build compiles, each with its flags, and the libraries that it links."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from fgpt.builds import commands, flags
from fgpt.builds.commands import Command
from fgpt.builds.flags import Flags
from fgpt.ir.errors import Position
from fgpt.options import FIXED_SUFFIXES, is_fortran

_INTEL = re.compile(r"(mpi)?(ifort|ifx)")
_COMPILER = re.compile(
    r"(.*-)?(gfortran|g77|g95|(pg|nv|mpi|mpii|h5p?)?(f77|f90|f95|f08|fc|fort|fortran|ifx)|(amd|arm)?flang|(cray)?ftn"
    r"|nagfor|xlf\w*)([-.].*)?"
)
_PREPROCESSOR = re.compile(r"(.*-)?(cpp|fpp)(-[\d.]+)?")
_WRAPPER = re.compile(r"\w+=.*|ccache|sccache|distcc|env|time|nice|then|do|else|\{", re.S)
_NO_COMPILER = re.compile(r"echo|printf|cp|ln|install|(ba|da|z|k)?sh|libtool|wc|[ef]?grep|cmp|diff|python[\d.]*|tar")
_LINKED = re.compile(r"^ +LINK_(?:LIBRARIES|PATH|ARGS) = (.*)", re.M)


@dataclass(frozen=True)
class Compiled:
    path: Path
    flags: Flags
    pos: Position  # of its command
    is_gnu: bool = True
    is_intel: bool = False
    missing: Path | None = None  # the path in the command, if it is not there and `path` stands in
    target: str = ""  # its object file
    folder: Path = Path()  # where the command ran, which is where modules go unless a flag says otherwise
    by_cpp: bool = False  # it went through a preprocessor that has none of the compiler's macros


def read(file: Path) -> tuple[list[Compiled], list[str]]:
    """A file is listed each time that it is compiled."""
    found = commands.read(file)
    compiled: list[Compiled] = []
    libraries: list[str] = []
    made: dict[Path, Compiled] = {}  # what the preprocessor wrote, and from what
    for command in (*found, *_links(file, found)):
        if not (program := _program(command.words)):
            continue
        name, words = program
        given = flags.read(command, words)
        if _PREPROCESSOR.fullmatch(name) or given.stage == "preprocess":
            output = given.output or command.redirected or "".join(given.inputs[1:2])
            if output and given.inputs and is_fortran(given.inputs[0]):
                original, by_cpp = command.path(given.inputs[0]), not _COMPILER.fullmatch(name)
                made[command.path(output)] = Compiled(original, given, command.pos, by_cpp=by_cpp)
            continue
        sources = [command.path(word) for word in given.inputs if is_fortran(word)] * (given.stage != "scan")
        for path in sources:
            is_gnu = not re.search("ifort|ifx|^(nv|pg)|flang", name)
            target = str(command.path(given.output or f"{path.stem}.o").absolute())
            each = Compiled(path, given, command.pos, is_gnu, bool(_INTEL.match(name)), None, target, command.path("."))
            compiled.append(_original(each, made[path]) if path in made else _as_ninja_has_it(each, command))
        libraries += given.libraries * (given.stage == "link")
    kept = [word for word in libraries if word[:2] == "-l" or os.path.exists(word.removeprefix("-L"))]
    return compiled, list(dict.fromkeys(kept[::-1]))[::-1]  # a library must follow all that need it


def _program(words: Sequence[str]) -> tuple[str, Sequence[str]] | None:
    """The name and the arguments of a command that is a compiler's or a preprocessor's."""
    start = next((at for at, word in enumerate(words) if not _WRAPPER.fullmatch(word.rpartition("/")[2])), None)
    if start is None:
        return None
    name, rest = os.path.basename(words[start]), words[start + 1 :]
    if is_fortran(name) or name.endswith(":") or not any(word[:1] in "-@" or is_fortran(word) for word in rest):
        return None  # a message
    is_known = _COMPILER.fullmatch(name) or _PREPROCESSOR.fullmatch(name)
    acts_as_one = {"-c", "-E"} & {*rest} and any(map(is_fortran, rest)) and not _NO_COMPILER.fullmatch(name)
    return (name, rest) if is_known or (acts_as_one and name != "cmake") else None


def _original(compiled: Compiled, source: Compiled) -> Compiled:
    """A file that was preprocessed in a step of its own. The suffix of the result decides its form."""
    early, late = source.flags, compiled.flags
    form = {"free_form": compiled.path.suffix.lower() not in FIXED_SUFFIXES}
    both = replace(
        late,
        settings=form | late.settings | {"cpp": True},
        defines=early.defines + [define for define in late.defines if define not in early.defines],
        include_dirs=early.include_dirs + late.include_dirs,
        refused=early.refused + late.refused,
        unknown=early.unknown + late.unknown,
    )
    return replace(compiled, path=source.path, flags=both, by_cpp=source.by_cpp)


def _as_ninja_has_it(compiled: Compiled, command: Command) -> Compiled:
    """For Ninja, CMake preprocesses even a .f90 file, in a step that it leaves out of compile_commands.json."""
    if compiled.flags.output.removesuffix(".o") + "-pp" not in _ninja_steps(command.folder / "build.ninja"):
        return compiled
    return replace(compiled, flags=replace(compiled.flags, settings=compiled.flags.settings | {"cpp": True}))


def _ninja_steps(file: Path) -> frozenset[str]:
    return _preprocessed(file.absolute(), file.stat().st_mtime_ns) if os.path.isfile(file) else frozenset()


@cache
def _preprocessed(file: Path, _changed: int) -> frozenset[str]:
    names = re.findall(r"^build ((?:\$.|[^ :$])+-pp)\.", commands.text_of(file, Position(str(file))), re.M)
    return frozenset(re.sub(r"\$(.)", r"\1", name) for name in names)


def _links(file: Path, found: Sequence[Command]) -> Iterator[Command]:
    """A compile_commands.json has no command that links. CMake and Meson keep those beside it."""
    if file.suffix != ".json":
        return
    for folder in dict.fromkeys(command.folder for command in found):
        for script in sorted(folder.glob("CMakeFiles/*.dir/link.txt")):
            yield from commands.logged(script, commands.text_of(script, Position(str(script))), folder)
        if os.path.isfile(ninja := folder / "build.ninja"):
            for line in _LINKED.findall(commands.text_of(ninja, pos := Position(str(ninja)))):
                yield Command(["f95", "-w", *commands.words_of(re.sub(r"\$([ :])", r"\1", line))], folder, pos)
