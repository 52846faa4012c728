"""Compiling a folder of Fortran with gfortran or FC, and reading its messages in terms of the original files."""

import os
import re
import shlex
import shutil
import subprocess
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path

from fgpt.ir.errors import NOWHERE, Position, refuse
from fgpt.replay.drivers import libraries
from fgpt.replay.instrument.stubs import missing_procedures
from fgpt.replay.instrument.workspace import Folder

# These accept what old models rely on, and change no result.
_LENIENT = ("-std=legacy", "-w", "-ffree-line-length-none", "-fdollar-ok", "-fno-range-check", "-fallow-invalid-boz")
_PLACE = re.compile(r"([\w./]+):([0-9]+)|At line ([0-9]+) of file (\S+)")
_UNDEFINED = re.compile(r"undefined (?:reference to `|symbol: )([\w$]+)")
_STUBS = "fgpt_missing.f90"
_SIGNS = {"gnu": rb"GNU Fortran", "intel": rb"^if(ort|x) ", "nvidia": rb"(nv|pg)f(ortran|9\d) ", "flang": rb"flang"}
_GNU_ONLY = r"-finit-derived|-ffree-line-length-none"
_SPELLINGS = {
    "flang": {rf"{_GNU_ONLY}|-finit-local-zero": "", r"-ffixed-line-length-(\d+)": r"-ffixed-line-length=\1"},
    "intel": {
        rf"{_GNU_ONLY}|-fdefault-double-8": "",
        "-(no)?cpp": r"-\1fpp",
        "-f(free|fixed)-form": r"-\1",
        r"-ffixed-line-length-(80|132)": r"-extend-source \1",
        r"-ffixed-line-length-\d+": "-extend-source 132",
        "-fdefault-(r|i)(eal|nteger)-8": r"-\g<1>8",
        "-fno-automatic": "-save",
        "-finit-local-zero": "-init=zero,arrays",
        "-fconvert=big-endian": "-convert big_endian",
    },
    "nvidia": {
        rf"{_GNU_ONLY}|-fdefault-double-8|-finit-local-zero|-nocpp": "",
        "-cpp": "-Mpreprocess",
        "-f(free|fixed)-form": r"-M\1",
        r"-ffixed-line-length-\d+": "-Mextend",
        "-fdefault-(r|i)(eal|nteger)-8": r"-\g<1>8",
        "-fno-automatic": "-Msave",
        "-fconvert=big-endian": "-byteswapio",
    },
}


class BuildError(Exception):
    def __init__(self, pos: Position, message: str) -> None:
        super().__init__(message)
        self.pos = pos


def command() -> list[str]:
    """The compiler that FC names, as make takes it. Builds run in other folders, so its path is made absolute."""
    try:
        name, *flags = shlex.split(os.environ.get("FC", "")) or ["gfortran"]
    except ValueError as error:
        raise refuse(NOWHERE, f"cannot read FC: {error}", "Set it to a compiler, with any flags after it.") from error
    found = shutil.which(name)
    return [os.path.abspath(found) if found else name, *flags]


def available() -> bool:
    return shutil.which(command()[0]) is not None


def require(purpose: str) -> None:
    if available():
        return
    if os.environ.get("FC", "").strip():
        message = f"a compiler is needed to {purpose}, and FC names {command()[0]}, which is not found"
        raise refuse(NOWHERE, message, "Correct FC, or unset it to use gfortran.")
    hint = "Install it (apt install gfortran, or conda install gfortran). --snapshots needs no compiler."
    raise refuse(NOWHERE, f"gfortran is needed to {purpose}, and is not on PATH", hint)


def family() -> str:
    """A key of `_SIGNS`, or empty for a compiler that fgpt does not know."""
    return _family(*command()) if os.environ.get("FC", "").strip() and available() else "gnu"


def is_gnu() -> bool:
    return family() == "gnu"


@cache
def _family(*compiler: str) -> str:
    said = subprocess.run([*compiler, "--version"], capture_output=True).stdout
    return next((name for name, sign in _SIGNS.items() if re.search(sign, said)), "")


def understood(flags: Sequence[str]) -> list[str]:
    """Of fgpt's own flags, another compiler gets only those that all compilers share."""
    return [flag for flag in flags if is_gnu() or flag.startswith(("-O", "-g"))]


def spelled(flags: Iterable[str]) -> list[str]:
    """gfortran's flags for reading a source, as the compiler spells them."""
    table = _SPELLINGS.get(family(), {})
    return [word for flag in flags for word in _spelling(flag, table)]


def _spelling(flag: str, table: dict[str, str]) -> list[str]:
    return next((found.expand(new).split() for old, new in table.items() if (found := re.fullmatch(old, flag))), [flag])


def anchored(words: Sequence[str], base: Path) -> tuple[str, ...]:
    """The user's flags, with paths that hold in the folder of a build too."""
    made: list[str] = []
    for before, word in zip(["", *words], words, strict=False):
        if before in ("-I", "-L", "-isystem", "-include") or (word[:1] != "-" and (base / word).is_file()):
            word = os.path.abspath(base / word)
        elif found := re.fullmatch(r"(-[IL]|@|-Wl,-rpath[,=](?!\$))(.+)", word):
            word = found[1] + os.path.abspath(base / found[2])
        made.append(word)
    return tuple(made)


def run_paths(words: Sequence[str]) -> list[str]:
    """So that the shared libraries among these words are found again when the program runs."""
    folders = [word for before, word in zip(words, words[1:], strict=False) if before == "-L"]
    folders += [word[2:] for word in words if word.startswith("-L/")]
    folders += [os.path.dirname(word) for word in words if re.fullmatch(r"/.*\.(so[.\d]*|dylib)", word)]
    return [f"-Wl,-rpath,{folder}" for folder in dict.fromkeys(folders) if "," not in folder]


def has_module(name: str, flags: Sequence[str], scratch: Path) -> bool:
    """Whether the compiler finds a compiled module of that name, and can read it."""
    return _has_module(name, tuple(flags), scratch, *command())


@cache
def _has_module(name: str, flags: tuple[str, ...], scratch: Path, *_compiler: str) -> bool:
    (scratch / "fgpt_probe.f90").write_text(f"subroutine fgpt_probe\nuse {name}\nend\n")
    return not _run([*flags, "-c", "fgpt_probe.f90"], scratch)


def build(
    folder: Folder, directory: Path, flags: Sequence[str], usual: Sequence[str] = (), built: Sequence[str] = ()
) -> tuple[Path, list[str]]:
    """The program, and the procedures that no source defines. Calling one that no library has either stops it.

    `usual` is for the sources without flags of their own, and `built` has the libraries of the model's build.
    """
    for name, text in folder.files.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_bytes(text.encode() if isinstance(text, str) else text)
    found = [libraries.flags(name) for name in sorted(folder.libraries)]
    includes, links = ([flag for both in found for flag in both[side]] for side in (0, 1))
    objects = [f"{name}.o" for name in folder.sources]
    for source, target in zip(folder.sources, objects, strict=True):
        own = [*understood(_LENIENT), *spelled(folder.flags.get(source, usual)), "-I."]
        if errors := _run([*own, *flags, *includes, "-c", source, "-o", target], directory):
            message = re.search(r"^.*?((?:Fatal )?[Ee]rror: .*)", errors, re.M)
            raise BuildError(locate(errors, folder), message[1] if message else errors.strip()[-500:])

    def link(more: Sequence[str]) -> tuple[str, list[str]]:
        rest = [*flags, *more, *links, *run_paths([*flags, *more]), "-o", "replay"]
        errors = _run([*objects, *rest], directory)
        if missing := sorted(set(_UNDEFINED.findall(errors))):
            (directory / _STUBS).write_text(missing_procedures(missing))
            errors = _run([*objects, _STUBS, *understood(_LENIENT), *rest], directory)
        return errors, missing

    errors, missing = link(())
    # The build may have been made elsewhere or by another compiler, and the entries may need none of it.
    if built and (errors or missing or folder.libraries):
        errors = link(built)[0] and link(())[0]
    if errors:
        raise BuildError(NOWHERE, errors.strip()[-500:])
    return directory / "replay", missing


def _run(arguments: list[str], directory: Path) -> str:
    """What the compiler said if it failed."""
    environment = {**os.environ, "LC_ALL": "C"}
    done = subprocess.run([*command(), *arguments], cwd=directory, env=environment, capture_output=True)
    return (done.stderr.decode(errors="replace") or "the compiler failed") if done.returncode else ""


def locate(output: str, folder: Folder) -> Position:
    """The first original line that a message or a backtrace mentions."""
    for match in _PLACE.finditer(output):
        if origin := folder.origin(os.path.basename(match[1] or match[4]), int(match[2] or match[3])):
            file, line = origin
            lines = Path(file).read_bytes().split(b"\n")
            return Position(file, line, lines[line - 1].decode(errors="replace").rstrip())
    return NOWHERE
