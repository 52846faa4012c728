"""The source files that a build needs, as copies to be edited, and the folder that they make."""

import os
import re
import shlex
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from fgpt.cache import digest
from fgpt.frontend.fortran.names import standard, supplied
from fgpt.frontend.source import files
from fgpt.frontend.source.text import NAME
from fgpt.frontend.source.tree import SourceTree, Statement, Unit
from fgpt.ir import nodes as n
from fgpt.ir.errors import Position, Refusal, refuse
from fgpt.ir.intrinsics.libraries import LIBRARIES
from fgpt.options import Options
from fgpt.replay.instrument.copies import Copy, Origin
from fgpt.replay.templating import render

SUPPORT = "fgpt_snapshots.f90"
USE = re.compile(rf"use(?:\s*(?:,\s*(\w+)\s*)?::\s*|\s+)({NAME})\s*(?:,\s*(?:only\s*:)?(.*))?", re.I)
ZEROED = ("-finit-local-zero", "-finit-derived")
_OF_COMPILER = ("omp_lib", "omp_lib_kinds", "openacc", "openacc_kinds")


@dataclass
class Folder:
    """Sources that compile side by side."""

    files: dict[str, str | bytes] = field(default_factory=dict)
    sources: list[str] = field(default_factory=list)  # in compile order; the other files are included by these
    origins: dict[str, list[Origin]] = field(default_factory=dict)
    flags: dict[str, list[str]] = field(default_factory=dict)  # of the sources that have their own, as gfortran's
    libraries: set[str] = field(default_factory=set)  # "netcdf" and "mpi", if it needs the real ones

    def add(self, name: str, text: str | bytes, first: bool = False) -> None:
        self.files[name] = text
        self.sources.insert(0 if first else len(self.sources), name)

    def origin(self, name: str, line: int) -> Origin:
        origins = self.origins.get(name, [])
        return origins[line - 1] if 0 < line <= len(origins) else None


def source_flags(options: Options) -> list[str]:
    """What gfortran needs to read the sources as fgpt does."""
    kinds = ["-fdefault-real-8", *["-fdefault-double-8"] * (not options.wide_double)] * (options.default_real == 8)
    kinds += ["-fdefault-integer-8"] * (options.default_integer == 8)
    forms = ["-cpp"] * options.cpp + ["-nocpp"] * options.no_cpp
    forms += ["-ffree-form"] * options.free_form + ["-ffixed-form"] * options.fixed_form
    forms += [f"-ffixed-line-length-{options.fixed_line_length}"] * (options.fixed_line_length != 72)
    running = ["-fno-automatic"] * options.save_locals + [*ZEROED] * options.zero_locals
    running += ["-fconvert=big-endian"] * (options.byte_order == "big")
    return [*forms, *(f"-D{define}" for define in options.defines), *kinds, *running]


def support_flags(options: Options) -> list[str]:
    """For the files that fgpt adds. They are in free form, and their locals must not be shared."""
    return source_flags(replace(options, fixed_form=False, save_locals=False))


class Workspace:
    def __init__(self, tree: SourceTree, roots: Iterable[str | Path]) -> None:
        self.tree = tree
        self.copies: dict[Path, Copy] = {}  # in compile order
        self.missing: dict[str, list[Statement]] = {}  # the USE statements of each module that no source defines
        self.libraries: set[str] = set()  # those that the sources call, or whose headers they include
        self._visited: set[Path] = set()
        self._units: dict[str, tuple[Copy, Unit]] = {}
        self._hosts: dict[Unit, Unit] = {}
        for root in roots:
            self.need(self.file_with(str(root)))

    def file_with(self, name: str) -> Path:
        """The source file of that name, or the one that includes it."""
        path = Path(name)
        including = (source for source in self.tree.files if path in self.tree.included(source))
        return next(including, path) if path not in self.tree.files or self._is_fragment(path) else path

    def _is_fragment(self, path: Path) -> bool:
        return any(path in self.tree.included(source) for source in self.tree.files)

    def need(self, path: Path) -> None:
        """Add a file, after those whose modules it uses."""
        if path in self._visited:
            return
        self._visited.add(path)
        copy = Copy(path, self.tree.file_units(path), files.columns(path, self.tree.options.for_file(path)[0]))
        for unit in copy.units:
            for other in self._prerequisites(unit):
                self.need(self.file_with(other.header.pos.file))
            self._index(copy, unit, "")
        self.copies[path] = copy

    def _prerequisites(self, unit: Unit) -> Iterator[Unit]:
        if unit.ancestor:
            yield from filter(None, [self.tree.module(unit.ancestor)])
            yield from (other for other in self.tree.submodules(unit.ancestor) if other.name == unit.parent)
        for statement in unit.all_statements():
            match = USE.fullmatch(statement.text)
            if module_name := supplied.included(statement):
                self.libraries.add(LIBRARIES[module_name])
            if not match or (match[1] or "").lower() == "intrinsic":
                continue
            name = match[2].lower()
            try:
                module = self.tree.module(name)
            except Refusal:  # translation got by without it
                module = None
            if module:
                yield module
            elif name not in (*standard.MODULES, *_OF_COMPILER):
                self.missing.setdefault(name, []).append(statement)

    def _index(self, copy: Copy, unit: Unit, owner: str) -> None:
        for name in (unit.name, *unit.entries):
            self._units.setdefault(f"{owner}.{name}" if owner else name, (copy, unit))
        for inner in unit.contains:
            self._hosts[inner] = unit
            self._index(copy, inner, f"{owner}.{unit.name}" if owner else unit.ancestor or unit.name)

    def units(self) -> Iterator[tuple[str, Copy, Unit]]:
        """Every unit, nested ones too, with the key that it has as a procedure."""
        return ((key, copy, unit) for key, (copy, unit) in self._units.items() if key.split(".")[-1] == unit.name)

    def unit(self, procedure: n.Procedure) -> tuple[Copy, Unit] | None:
        """None for a statement function."""
        return self._units.get(procedure.key)

    def top(self, unit: Unit) -> Unit:
        return self.top(self._hosts[unit]) if unit in self._hosts else unit

    def module(self, name: str, pos: Position) -> tuple[Copy, Unit]:
        """The module, or that submodule of it which has the declaration at `pos`."""
        for copy, unit in self._units.values():
            if unit.ancestor == name and any((s.pos.file, s.pos.line) == (pos.file, pos.line) for s in unit.statements):
                return copy, unit
        if name not in self._units:
            raise refuse(pos, f"the source of module {name} is not among the files to build", "Add it to the sources.")
        return self._units[name]

    def digests(self, program: n.Program) -> dict[str, str]:
        """Snapshots carry these, to tell what has changed since. Comments, layout and letter case do not count."""
        found = {}
        for key, _, unit in self.units():
            if key in program.procedures or key in program.modules:
                texts = (f"{s.label}{''.join(s.text.lower().split())}" for s in (unit.header, *unit.statements))
                found[key] = digest("\n".join(texts).encode())[:16]
        return found

    def folder(self) -> Folder:
        """The copies and the files that they include, in one folder."""
        folder = Folder(libraries=self.libraries | {LIBRARIES[name] for name in self.missing.keys() & LIBRARIES.keys()})
        taken = {SUPPORT, "fgpt_bridge.f90", "sources.txt", "makefile"}
        for path, copy in self.copies.items():
            included = {self._included_as(path, other): other for other in self.tree.included(path)}
            contents = {name: files.read_bytes(other) for name, other in included.items()}
            if any(
                not name or name in taken or folder.files.get(name, data) != data for name, data in contents.items()
            ):
                copy.flatten = True
            else:
                folder.files |= contents
                folder.origins |= {name: Copy(other, ()).render()[1] for name, other in included.items()}
            stem = re.sub(r"[^A-Za-z0-9_.]", "_", path.stem)
            while (stem + path.suffix).lower() in taken or stem + path.suffix in folder.files:
                stem += "_"
            name = stem + path.suffix
            taken.add(name.lower())
            text, folder.origins[name] = copy.render()
            folder.add(name, text)
            if (own := source_flags(self.tree.options.for_file(path)[0])) != support_flags(self.tree.options):
                folder.flags[name] = own
        return folder

    @property
    def program(self) -> str:
        """The name of the executable; empty unless the sources have one main program."""
        return "model" * (sum(unit.kind == "program" for _, _, unit in self.units()) == 1)

    def _included_as(self, source: Path, included: Path) -> str:
        """The name by which a file is included; empty if that leads out of the folder."""
        searched = (*self.tree.options.for_file(source)[0].include_dirs, source.parent)
        places = [place for place in searched if included.is_relative_to(place)]
        name = min((included.relative_to(place) for place in places), key=lambda p: len(p.parts), default=Path(".."))
        return "" if os.pardir in name.parts or name.is_absolute() else name.as_posix()


def for_make(flags: Iterable[str]) -> str:
    """As the value of a variable in a Makefile, where they stay words for one command."""
    text = shlex.join(flag.partition("\n")[0] for flag in flags).replace("$", "$$")
    return re.sub(r"(\\*)#", r"\1\1\\#", text)


def with_makefile(
    folder: Folder,
    purpose: str,
    program: str,
    flags: Sequence[str],
    links: Sequence[str] = (),
    compiler: Sequence[str] = (),
) -> dict[str, str | bytes]:
    """`flags` are for the sources that have none of their own."""
    own = {name: for_make(each) for name, each in folder.flags.items()}
    words = {"flags": for_make(flags), "own": own, "links": for_make(links), "compiler": for_make(compiler)}
    makefile = render("Makefile", purpose=purpose, program=program, libraries=folder.libraries, **words)
    return {**folder.files, "sources.txt": "".join(f"{name}\n" for name in folder.sources), "Makefile": makefile}
