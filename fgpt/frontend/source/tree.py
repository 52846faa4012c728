"""The program units of a set of files and folders, found by name."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

from fgpt.frontend.source import cpp, files, forms, units
from fgpt.frontend.source.statement import Statement, Unit
from fgpt.ir.errors import Problem, Refusal
from fgpt.options import Options

__all__ = ["SourceTree", "Statement", "Unit"]


class SourceTree:
    def __init__(self, options: Options) -> None:
        self.options = options
        self.files = files.find(options.sources)
        self._units = [unit for path in self.files for unit in self._read(path)]

    def _read(self, path: Path) -> Iterator[Unit]:
        reader = files.Reader(path, self.options.include_dirs)
        problem = None
        if self.options.cpp or files.is_preprocessed(path):
            lines, problem = cpp.preprocess(reader, self.options.defines)
        else:
            lines = reader.lines(path)
        for unit in units.split(forms.statements(lines, reader, files.is_fixed_form(path))):
            unit.problem = problem or unit.problem
            yield unit

    def _one(self, found: list[Unit]) -> Unit | None:
        if len(found) > 1:
            raise Refusal(Problem(u.header.pos, f"{u.name} is defined more than once") for u in found)
        if found and found[0].problem:
            raise Refusal([found[0].problem])
        return found[0] if found else None

    def module(self, name: str) -> Unit | None:
        return self._one([u for u in self._units if u.kind == "module" and u.name == name.lower()])

    def external(self, name: str) -> Unit | None:
        kinds = ("subroutine", "function", "program")
        return self._one([u for u in self._units if u.kind in kinds and name.lower() in (u.name, *u.entries)])

    def submodules(self, name: str) -> list[Unit]:
        return [u for u in self._units if u.ancestor == name.lower()]

    def block_data(self) -> list[Unit]:
        return [u for u in self._units if u.kind == "block data"]

    def units(self) -> list[Unit]:
        return [u for u in self._units if not u.problem]

    def problems(self) -> list[Problem]:
        return sorted({u.problem for u in self._units if u.problem})
