"""Compiling a folder of Fortran with gfortran or FC, and reading its messages in terms of the original files."""

import os
import re
import shlex
import shutil
import subprocess
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from fgpt.ir.errors import NOWHERE, Position, refuse
from fgpt.replay.drivers import libraries
from fgpt.replay.instrument.stubs import missing_procedures
from fgpt.replay.instrument.workspace import Folder

# These accept what old models rely on, and change no result.
_LENIENT = ("-std=legacy", "-w", "-ffree-line-length-none", "-fdollar-ok", "-fno-range-check", "-fallow-invalid-boz")
_PLACE = re.compile(r"([\w./]+):([0-9]+)|At line ([0-9]+) of file (\S+)")
_UNDEFINED = re.compile(r"undefined reference to `([\w$]+)'")
_STUBS = "fgpt_missing.f90"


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


def is_gnu() -> bool:
    return "FC" not in os.environ or _is_gnu(*command())


@cache
def _is_gnu(*compiler: str) -> bool:
    return b"GNU Fortran" in subprocess.run([*compiler, "--version"], capture_output=True).stdout


def understood(flags: Sequence[str]) -> list[str]:
    """Of fgpt's own flags, another compiler gets only those that all compilers share."""
    return [flag for flag in flags if is_gnu() or flag.startswith(("-O", "-g"))]


def build(folder: Folder, directory: Path, flags: Sequence[str], usual: Sequence[str] = ()) -> tuple[Path, list[str]]:
    """The program, and the procedures that no source defines: calling one of those stops it."""
    for name, text in folder.files.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_bytes(text.encode() if isinstance(text, str) else text)
    found = [libraries.flags(name) for name in sorted(folder.libraries)]
    includes, links = ([flag for both in found for flag in both[side]] for side in (0, 1))
    objects = [f"{name}.o" for name in folder.sources]
    for source, target in zip(folder.sources, objects, strict=True):
        own = folder.flags.get(source, usual)
        if errors := _run([*understood(_LENIENT), *own, *flags, *includes, "-c", source, "-o", target], directory):
            message = re.search(r"^.*?((?:Fatal )?[Ee]rror: .*)", errors, re.M)
            raise BuildError(locate(errors, folder), message[1] if message else errors.strip()[-500:])
    errors = _run([*objects, *flags, *links, "-o", "replay"], directory)
    missing = sorted(set(_UNDEFINED.findall(errors)))
    if missing:
        (directory / _STUBS).write_text(missing_procedures(missing))
        errors = _run([*objects, _STUBS, *understood(_LENIENT), *flags, *links, "-o", "replay"], directory)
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
