"""What the reports list. The fields are also the keys of `--json`."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Finding:
    procedure: str  # empty where no one procedure holds it
    file: str
    line: int
    source: str


@dataclass(frozen=True)
class Blocker(Finding):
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
class Loop(Finding):
    kind: str  # "map", "reduction", "recurrence", "search" or "iteration"
    variable: str  # the one that keeps it sequential
    reason: str
    reductions: dict[str, str]


@dataclass(frozen=True)
class Form(Finding):
    form: str  # such as "vector", "scan" or "mask"; docs/inspect.md has them all
    reason: str


@dataclass(frozen=True)
class Offload(Finding):
    place: str  # "parallel", "in kernel" or "host"
    reason: str  # why it stays on the host


@dataclass(frozen=True)
class Cut(Finding):
    kind: str  # "rounding", "interpolation", "jump", "bisection", "search" or "iteration"
    message: str
    hint: str


@dataclass(frozen=True)
class Row:
    name: str
    file: str
    line: int
    status: str  # "translates", "in callers" (but not as an entry), "needs source" or "blocked"
    blockers: tuple[int, ...]  # places in `Survey.blockers`: its own first, then those of its callees
