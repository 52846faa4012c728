"""The program units of a set of files and folders, found by name."""

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path

from fgpt import progress
from fgpt.cache import fingerprint
from fgpt.frontend.source import built, cpp, files, fingerprints, forms, legacy, limits, shifts, units
from fgpt.frontend.source.fingerprints import Fingerprints, Part
from fgpt.frontend.source.index import Index, Summary, pack, unpack
from fgpt.frontend.source.statement import Statement, Unit
from fgpt.frontend.source.text import WORD
from fgpt.ir.errors import NOWHERE, Position, Problem, Refusal, refuse
from fgpt.options import Options

__all__ = ["SourceTree", "Statement", "Unit"]


_LARGE = 2**16  # bytes of source from which work on a tree is worth keeping between runs
_KEPT = 2**24  # bytes of source whose statements stay in memory after indexing; others are read again if reached
_USE_LIST = re.compile(r"use\b\s*(?:,\s*non_intrinsic\s*)?(?:::)?\s*([\w$]+)\s*,(?:\s*only\s*:)?(.*)")
_NAMING = re.compile(r"interface\b|generic\b|procedure\b|type\b.*\bextends\b", re.I)
_DEFINITION = re.compile(rb"(?i)\b(module|subroutine|function|program)[ \t]+(\w+)")


@dataclass(frozen=True)
class _File:
    summary: Summary
    units: list[Unit]
    problem: Problem | None  # of the whole file


class SourceTree:
    """Making one only indexes the files. What is wrong with a unit is raised when the unit is asked for."""

    def __init__(self, options: Options) -> None:
        self.options = options
        self.files = files.find(options.sources)
        if not 72 <= options.fixed_line_length <= limits.COLUMNS:
            raise refuse(
                NOWHERE, f"--fixed-line-length must be from 72 to {limits.COLUMNS}", "It is 132 in most models."
            )
        cpp.predefined(options.defines)  # a bad -D is not any one file's problem
        self._read: dict[Path, _File] = {}
        sizes = {path: os.path.getsize(path) if os.path.isfile(path) else 0 for path in self.files}
        self.is_large = sum(sizes.values()) >= _LARGE
        self._summaries: dict[Path, Summary] = {}
        self._summaries = self._index(sizes)
        self._homes: dict[str, list[Path]] = {}
        for path, summary in self._summaries.items():
            for key in summary.keys:
                self._homes.setdefault(key, []).append(path)
        self._asked: dict[str, set[str]] = {}

    def module(self, name: str) -> Unit | None:
        return self._only("module", name.lower())

    def external(self, name: str) -> Unit | None:
        """The procedure or program of that name outside any module, or the one that has such an ENTRY."""
        return self._only("external", name.lower())

    def submodules(self, name: str) -> list[Unit]:
        return self._find(f"submodule of {name.lower()}")

    @cached_property
    def shifted(self) -> set[str]:
        """The names of the variables and fields that the sources may give a lower bound other than 1."""
        return shifts.names(self._homes, (unit for path in self.files for unit in self.file_units(path)))

    @cached_property
    def given_shifted(self) -> set[str]:
        """The names of the procedures to which the sources may pass one of those."""
        return shifts.receivers(
            self.shifted, [unit for path in self.files if self.shifted for unit in self.file_units(path)]
        )

    @cached_property
    def allocated(self) -> set[str]:
        """The names of the variables and fields that some ALLOCATE has."""
        return {key.split()[1] for key in self._homes if key.startswith("allocated ")}

    def asked_of(self, module: str) -> set[str]:
        """The names that USE statements ask of a module, which is all that is known of one that is missing."""
        if module not in self._asked:
            users = (unit for unit in self.units() if module in unit.uses)
            lists = (_USE_LIST.match(s.text.lower()) for unit in users for s in unit.all_statements())
            items = (item for found in lists if found and found[1] == module for item in found[2].split(","))
            self._asked[module] = {item.rpartition("=>")[2].strip() for item in items}
        return self._asked[module]

    def file_of(self, unit: Unit) -> Path:
        """Which of `files` a top-level unit came from. Its header may be in a file that this one includes."""
        return next(path for path in self._homes[unit.lookups()[0]] if unit in self.file_units(path))

    def block_data(self) -> list[Unit]:
        return self._find("block data")

    def units(self) -> list[Unit]:
        """Every top-level unit whose structure is sound. `problems` tells of the others."""
        return _distinct(unit for path in self.files for unit in self.file_units(path) if not unit.problem)

    def problems(self) -> list[Problem]:
        """Why files or units are missing from `units`. A file that another includes need not stand alone."""
        included = {os.path.realpath(name) for path in self.files for name in self.included(path) if name != path}
        read = [self._file(path) for path in self.files if os.path.realpath(path) not in included]
        found = {problem for file in read for problem in (file.problem, *(unit.problem for unit in file.units))}
        return sorted(problem for problem in found if problem)

    def file_units(self, path: Path) -> list[Unit]:
        """The top-level units of one of `files`, sound or not."""
        return self._file(path).units

    def included(self, path: Path) -> list[Path]:
        """What one of `files` includes, directly or not."""
        return [Path(name) for name, digest in self._summaries[path].inputs.items() if digest and name != str(path)]

    def inputs(self) -> list[dict[str, str]]:
        """The digest of everything that was read, or sought in vain, for each file."""
        return [summary.inputs for summary in self._summaries.values()]

    def fingerprints(self) -> Fingerprints:
        """Of the procedures of a large tree."""
        return Fingerprints(part for summary in self._summaries.values() for part in summary.parts)

    def _index(self, sizes: dict[Path, int]) -> dict[Path, Summary]:
        if not self.is_large:
            return {path: self._file(path).summary for path in self.files}
        index, summaries, size = Index(self.options), {}, 0
        for path in progress.track(self.files, "Reading files"):
            if not (summary := index.get(path)):
                size += sizes[path]
                file = self._file(path) if size <= _KEPT else _read(path, self.options)
                index.put(path, summary := _summary(file))
            summaries[path] = summary
        index.store.save()
        return summaries

    def _file(self, path: Path) -> _File:
        if path not in self._read:
            summary = self._summaries.get(path)
            if summary and summary.outlines:
                whole = cache(lambda: _read_again(path, self.options, summary).units)
                self._read[path] = _File(summary, unpack(summary.outlines, whole), None)
            else:
                self._read[path] = _read_again(path, self.options, summary) if summary else _read(path, self.options)
        return self._read[path]

    def release(self) -> None:
        """Free the statements that have been read."""
        self._read.clear()

    def candidates(self, key: str) -> list[Unit]:
        """The units under one of `Unit.lookups`, sound or not."""
        homes = self._homes.get(key, [])
        found = [unit for path in homes for unit in self.file_units(path) if key in unit.lookups()]
        return _distinct(found) if found[1:] else found

    def naming(self, name: str) -> list[Unit]:
        """The sound units of the files that may have a generic, binding, parent type or internal procedure so named."""
        units = (unit for path in self._homes.get(f"names {name}", ()) for unit in self.file_units(path))
        return _distinct(unit for unit in units if not unit.problem)

    def suspects(self, name: str) -> list[Problem]:
        """What is wrong with the broken files that may define the name."""
        return [problem for path in self._homes.get(f"perhaps {name}", ()) if (problem := self._file(path).problem)]

    def _find(self, key: str) -> list[Unit]:
        found = self.candidates(key)
        if problems := [unit.problem for unit in found if unit.problem]:
            raise Refusal(problems)
        return found

    def _only(self, kind: str, name: str) -> Unit | None:
        found = self._find(f"{kind} {name}")
        if len(found) > 1:
            places = ", ".join(str(unit.header.pos) for unit in found[1:])
            hint = "Name the files or folders to use, so that only one of them is among the sources."
            raise Refusal([Problem(found[0].header.pos, f"{name} is defined here and also at {places}", hint)])
        if not found and (problems := self.suspects(name)):
            raise Refusal(problems)
        return found[0] if found else None


def _read(path: Path, options: Options) -> _File:
    """A file that the build compiles several times must mean the same each time."""
    first, *others = options.for_file(path)
    file = _read_with(path, first)
    problem = next((problem for each in (first, *others) for problem in each.objections), None)
    inputs = file.summary.inputs
    for other in others:
        again = _read_with(path, other)
        inputs = inputs | again.summary.inputs
        problem = problem or built.difference(path, (first, file.units), (other, again.units))
    if not problem:
        return replace(file, summary=replace(file.summary, inputs=inputs))
    for unit in file.units:
        unit.problem = problem
    return _File(Summary(inputs, file.summary.keys), file.units, problem)


def _read_with(path: Path, options: Options) -> _File:
    reader = files.Reader(path, options.include_dirs)
    problem = None
    try:
        if files.is_preprocessed(path, options):
            lines, problem = cpp.preprocess(reader, options.defines)
        else:
            lines = reader.lines(path)
    except Refusal as refusal:
        return _File(Summary(reader.inputs, _suspects(path)), [], refusal.problems[0])
    found = units.split(forms.statements(lines, reader, files.columns(path, options)))
    for unit in found:
        unit.problem = problem or unit.problem
        legacy.modernise(unit)
        built.mark(unit, options)
    known = sorted({key for unit in found for key in (*unit.lookups(), *shifts.keys(unit), *_names(unit))})
    problem = problem or next((unit.problem for unit in found if unit.problem), None)
    return _File(Summary(reader.inputs, known + (_suspects(path) if problem else [])), found, problem)


def _names(top: Unit) -> list[str]:
    texts = [statement.text.lower() for statement in top.statements if top.module and _NAMING.match(statement.text)]
    internal = [inner.name for host in top.procedures().values() for inner in host.contains]
    return [f"names {name}" for name in (*WORD.findall(" ".join(texts)), *internal)]


def _read_again(path: Path, options: Options, summary: Summary) -> _File:
    if (file := _read(path, options)).summary.inputs != summary.inputs:
        raise refuse(Position(str(path)), "this file changed while fgpt was running", "Run the command again.")
    return file


def _summary(file: _File) -> Summary:
    """With all that a later run needs to do without the file."""
    parts = [part for unit in file.units for part in fingerprints.parts(unit)]
    suspects = [key.removeprefix("perhaps ") for key in file.summary.keys if key.startswith("perhaps ")]
    parts += [Part(name, False, fingerprint(name, file.problem), "") for name in suspects]
    return replace(file.summary, parts=parts, outlines=b"" if file.problem else pack(file.units))


def _suspects(path: Path) -> list[str]:
    """What a broken file may define. Its problem is the answer when nothing else defines the name."""
    names = {path.stem}
    if os.path.isfile(path):
        with suppress(OSError), path.open("rb") as file:
            data = file.read(2 * limits.FILE_BYTES).replace(b"\0", b"")
            names |= {match[2].decode() for match in _DEFINITION.finditer(data)}
    return sorted({f"perhaps {name.lower()}" for name in names})


def _distinct(found: Iterable[Unit]) -> list[Unit]:
    """A file that is both among the sources and included by one defines its units once."""
    distinct: dict[tuple[str, int, str], Unit] = {}
    for unit in found:
        key = (os.path.realpath(unit.header.pos.file), unit.header.pos.line, unit.name)
        if key not in distinct or distinct[key].problem:
            distinct[key] = unit
    return list(distinct.values())
