"""The two reports. Their fields are also the keys of `--json`."""

from __future__ import annotations

import dataclasses
import json
from dataclasses import dataclass

VERSION = 1


@dataclass(frozen=True)
class Blocker:
    procedure: str  # empty where no one procedure holds it
    file: str
    line: int
    source: str
    message: str
    hint: str
    options: tuple[str, ...]  # any one of them lifts it
    cause: str  # "missing" or "ambiguous" source, "syntax", "refused", or "internal" for a fault in fgpt


@dataclass(frozen=True)
class Procedure:
    name: str
    file: str
    line: int
    calls: tuple[str, ...]
    missing: tuple[str, ...]  # callees without source
    ignored: tuple[str, ...]
    replacement: str


@dataclass(frozen=True)
class Variable:
    name: str  # with its module, COMMON block or procedure
    type: str
    read_by: tuple[str, ...]  # entries that may use the value it had before
    written_by: tuple[str, ...]


@dataclass(frozen=True)
class Static:
    name: str
    entry: str  # whose argument it is; empty for state
    reason: str


@dataclass(frozen=True)
class Loop:
    procedure: str
    file: str
    line: int
    source: str
    kind: str  # "map", "reduction", "recurrence", "search" or "iteration"
    variable: str  # the one that keeps it sequential
    reason: str
    reductions: dict[str, str]


@dataclass(frozen=True)
class Offload:
    procedure: str
    file: str
    line: int
    source: str
    place: str  # "parallel", "in kernel" or "host"
    reason: str  # why it stays on the host


@dataclass(frozen=True)
class Cut:
    procedure: str
    file: str
    line: int
    source: str
    kind: str  # "rounding", "interpolation", "bisection", "search" or "iteration"
    message: str
    hint: str


@dataclass(frozen=True)
class _Report:
    def to_json(self) -> str:
        return json.dumps({"version": VERSION, **dataclasses.asdict(self)}, indent=2)


@dataclass(frozen=True)
class EntryReport(_Report):
    entries: tuple[str, ...]
    target: str
    procedures: tuple[Procedure, ...]
    state: tuple[Variable, ...]
    static: tuple[Static, ...] | None  # None, as `loops` is, where a blocker prevents the analysis
    loops: tuple[Loop, ...] | None
    cuts: tuple[Cut, ...]
    blockers: tuple[Blocker, ...]
    offload: tuple[Offload, ...] | None = None  # for the GPU targets

    def __str__(self) -> str:
        from fgpt.inspection.text import entry_text

        return entry_text(self)


@dataclass(frozen=True)
class Row:
    name: str
    file: str
    line: int
    status: str  # "translates", "in callers" (but not as an entry), "needs source" or "blocked"
    blockers: tuple[int, ...]  # places in `Survey.blockers`: its own first, then those of its callees


@dataclass(frozen=True)
class Survey(_Report):
    files: int
    procedures: tuple[Row, ...]
    blockers: tuple[Blocker, ...]
    unread: tuple[Blocker, ...]  # files and units that could not be split into procedures

    def __str__(self) -> str:
        from fgpt.inspection.text import survey_text

        return survey_text(self)
