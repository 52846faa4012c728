"""Finding and reading source files."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

from fgpt import output
from fgpt.cache import digest
from fgpt.frontend.source import limits
from fgpt.frontend.source.statement import NOT_FOUND
from fgpt.ir.errors import Position, refuse
from fgpt.ir.names import HEADERS
from fgpt.options import FIXED_SUFFIXES, FREE_SUFFIXES, Options, is_fortran
from fgpt.output import MANIFEST

# A line as the compiler sees it, then where it came from: the file, the line's number and its text there.
Line = tuple[str, str, int, str]

_EDITED: ContextVar[Mapping[str, bytes] | None] = ContextVar("edited", default=None)


def readable(text: str) -> str:
    """Source text is held as one code point per byte. This is how people should see it."""
    return text if text.isascii() else text.encode("latin-1").decode(errors="replace")


def position(line: Line) -> Position:
    return Position(line[1], line[2], readable(line[3]))


def columns(path: Path, options: Options) -> int:
    """How many columns count in a file in fixed form; 0 for one in free form."""
    is_fixed = options.fixed_form or (path.suffix.lower() in FIXED_SUFFIXES and not options.free_form)
    return options.fixed_line_length * is_fixed


def is_preprocessed(path: Path, options: Options) -> bool:
    return options.cpp or ((path.suffix.isupper() or path.suffix == ".fpp") and not options.no_cpp)


def find(sources: Iterable[Path]) -> list[Path]:
    """Every Fortran file that `sources` name or hold, once, in an order that does not depend on theirs."""
    found: dict[str, Path] = {}
    for source in sorted(sources):
        if not source.exists():
            raise refuse(Position(str(source)), "no such file or folder", "Check the path.")
        if source.is_dir():
            paths = list(_walk(source))
        elif is_fortran(source.name):
            paths = [source]
        else:
            suffixes = ", ".join(FIXED_SUFFIXES + FREE_SUFFIXES)
            hint = f"Source files end in {suffixes}, in either case. Give the folder of included files with -I."
            raise refuse(Position(str(source)), "not a Fortran source file", hint)
        for path in paths:
            found.setdefault(os.path.realpath(path), path)
    return sorted(found.values())


def require_apart(generated: Iterable[str], folder: Path, sources: Iterable[Path]) -> None:
    """Refuse an output folder that would hide sources from the next run.

    A search leaves out a folder of generated Fortran, and a package that is named as a source is read as Python.
    """
    target, has_fortran = folder.resolve(), any(map(is_fortran, generated))
    own = {target / name for name in output.generated(folder)}
    for source in filter(Path.is_dir, sources):
        if target == source.resolve() or (has_fortran and target.is_relative_to(source.resolve())):
            for path in _walk(source):
                if (real := path.resolve()).is_relative_to(target) and real not in own:
                    message = f"output in this folder would hide the source file {path} from the next run"
                    raise refuse(Position(str(folder)), message, "Choose a folder of its own with -o.")


def _walk(top: Path) -> Iterator[Path]:
    seen: set[str] = set()  # links can form a cycle
    for folder, folders, names in os.walk(top, followlinks=True):
        real = os.path.realpath(folder)
        generated = MANIFEST in names and any(map(is_fortran, output.generated(Path(folder))))
        if real in seen or (seen and generated):
            folders.clear()
            continue
        seen.add(real)
        copies = "replay" if generated else None  # isolated sources again, behind a driver
        folders[:] = sorted(name for name in folders if not name.startswith(".") and name != copies)
        yield from (Path(folder, name) for name in sorted(names) if is_fortran(name) and not name.startswith("."))


@contextmanager
def in_place_of(contents: Mapping[str, bytes]) -> Iterator[None]:
    """Read these in place of the files with their real paths, to try an edit without making it."""
    token = _EDITED.set(contents)
    try:
        yield
    finally:
        _EDITED.reset(token)


def read_bytes(path: Path) -> bytes:
    if (edited := _EDITED.get()) and (real := os.path.realpath(path)) in edited:
        return edited[real]
    where = Position(str(path))
    try:
        if not path.is_file():  # opening a pipe would wait for ever
            raise refuse(where, "not a regular file", "Remove it from the sources, or mend the link.")
        with path.open("rb") as file:
            data = file.read(limits.FILE_BYTES + 1)
    except OSError as error:
        raise refuse(where, f"cannot be read: {error.strerror}", "Check its permissions.") from None
    if len(data) > limits.FILE_BYTES:
        raise refuse(where, f"larger than the limit of {limits.FILE_BYTES >> 20} MiB", "Split the file.")
    return data


class Reader:
    """Reads one file and those it includes, and remembers what the result depends on."""

    def __init__(self, path: Path, include_dirs: Sequence[Path]) -> None:
        self.path = path
        self.include_dirs = include_dirs
        self.inputs: dict[str, str] = {}  # the digest of each file read; "" where one was sought in vain
        self._size = 0
        self._includes = 0

    def lines(self, path: Path) -> list[Line]:
        name = str(path)
        data = read_bytes(path)
        self.inputs[name] = digest(data)
        self._size += len(data)
        if b"\0" in data:
            raise refuse(Position(name), "not a text file: it holds NUL bytes", "Save it as ASCII or UTF-8.")
        if b"\r" in data.rstrip() and b"\n" not in data:
            raise refuse(Position(name), "its lines end in CR alone", "Save it with LF or CRLF, as gfortran needs too.")
        text = data.removeprefix(b"\xef\xbb\xbf").decode("latin-1").replace("\r", "")
        return [(line, name, number, line) for number, line in enumerate(text.split("\n"), 1)]

    def include(self, name: str, at: Line, folders: Sequence[Path], chain: Sequence[str]) -> list[Line]:
        """The lines of the file that `at` includes. `chain` has the files that are being included."""
        if len(chain) > limits.INCLUDE_DEPTH:
            if len(set(chain)) < len(chain):
                raise refuse(position(at), f"circular include of '{readable(name)}'", "Break the cycle.")
            raise refuse(position(at), f"includes nest deeper than {limits.INCLUDE_DEPTH}", "Flatten them.")
        self._includes += 1
        if self._includes > limits.INCLUDES or self._size > limits.FILE_BYTES:
            message = f"past the limit of {limits.INCLUDES} includes or {limits.FILE_BYTES >> 20} MiB for one file"
            raise refuse(position(at), message, "Look for a circular include, or split the file.")
        for folder in (*folders, *self.include_dirs):
            path = folder / os.fsdecode(name.encode("latin-1"))
            installed = name == "mpif.h" and os.path.isfile(folder / "mpi.h")  # its values mean nothing without it
            if os.path.isfile(path) and not installed:
                return self.lines(path)
            self.inputs |= {} if installed else {str(path): ""}
        if name in HEADERS:  # it stays a statement
            return [(f"      include '{name}'", *at[1:])]
        hint = "Name its folder with -I. If it holds nothing that is needed, an empty file of that name will do."
        raise refuse(position(at), f"{NOT_FOUND} '{readable(name)}'", hint)
