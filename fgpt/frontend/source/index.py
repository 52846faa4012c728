"""What each file of a tree defines, kept between runs for as long as the file's content stays the same."""

import pickle
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from fgpt.cache import Store, digest
from fgpt.frontend.source import files
from fgpt.frontend.source.fingerprints import Part
from fgpt.frontend.source.statement import Unit
from fgpt.ir.errors import Refusal
from fgpt.options import Options


@dataclass(frozen=True)
class Summary:
    inputs: dict[str, str]  # as in `files.Reader`
    keys: list[str]  # under which its units are looked up
    parts: Sequence[Part] = ()
    outlines: bytes = b""  # see `pack`; empty if the file has to be read


class _Outline(Unit):
    """A procedure without its statements. Its file is read again if they are asked for."""

    whole: Callable[[], Unit]

    def __getattr__(self, name: str) -> Any:
        if name in ("statements", "contains"):
            return getattr(self.whole(), name)
        raise AttributeError(name)


def pack(units: list[Unit]) -> bytes:
    def outline(unit: Unit) -> Unit:
        if unit.module:
            return replace(unit, contains=list(map(outline, unit.contains)))
        made = _Outline(unit.kind, unit.name, unit.header, unit.end, [], [], unit.contains_statement, unit.entries)
        made.uses = unit.uses
        del made.statements, made.contains
        return made

    return pickle.dumps(list(map(outline, units)))


def unpack(data: bytes, whole: Callable[[], list[Unit]]) -> list[Unit]:
    """`whole` reads the same units from their file."""
    units: list[Unit] = pickle.loads(data)

    def find(top: int, inner: int | None) -> Unit:
        return whole()[top] if inner is None else whole()[top].contains[inner]

    for top, unit in enumerate(units):
        for inner, procedure in [(None, unit)] if isinstance(unit, _Outline) else enumerate(unit.contains):
            assert isinstance(procedure, _Outline)
            procedure.whole = partial(find, top, inner)
    return units


class Index:
    def __init__(self, options: Options) -> None:
        forms = options.cpp, options.free_form, options.fixed_form, options.fixed_line_length
        self.store = Store(
            "index", sorted(options.sources), options.include_dirs, options.defines, forms, options.by_file
        )
        self._digests: dict[str, str] = {}

    def get(self, path: Path) -> Summary | None:
        summary: Summary | None = pickle.loads(data) if (data := self.store.get(str(path))) else None
        if summary and summary.inputs and all(self._digest(name) == old for name, old in summary.inputs.items()):
            return summary
        return None

    def put(self, path: Path, summary: Summary) -> None:
        self.store.put(str(path), pickle.dumps(summary))

    def _digest(self, name: str) -> str:
        if name not in self._digests:
            try:
                self._digests[name] = digest(files.read_bytes(Path(name)))
            except Refusal:
                self._digests[name] = ""
        return self._digests[name]
