"""What a verification found. A `Report` gathers it."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field

PASSED, FAILED, INCONCLUSIVE = "passed", "failed", "inconclusive"


@dataclass(frozen=True)
class Extreme:
    """The largest of some measure, and the element that has it."""

    size: float
    where: str = ""
    call: str = ""
    expected: str = ""
    actual: str = ""


@dataclass(frozen=True)
class Row:
    """One variable, over all calls."""

    name: str
    compared: int = 0  # elements, not counting those that are NaN, infinite or missing on both sides
    differing: int = 0
    nans: int = 0  # those
    kinks: int = 0  # of a derivative: elements where finite differences decide nothing
    fault: str = ""  # a difference that is not one of value: shape, type, allocation
    absolute: Extreme = Extreme(0)
    relative: Extreme = Extreme(0)
    ulps: Extreme = Extreme(0)
    first: Extreme = Extreme(0)  # in the first call that differs, the element furthest out of tolerance
    rtol: float = 0.0
    atol: float = 0.0
    profile: tuple[float, ...] = ()  # error over allowance along the elements, in the worst call
    magnified: int = 0  # elements that agree only as far as the reference's own rounding moves them
    flushed: int = 0  # subnormal elements that the other side has as zero
    doubt: str = ""  # why it proves nothing, even if no element differs

    @property
    def outcome(self) -> str:
        return FAILED if self.differing else INCONCLUSIVE if self.doubt else PASSED

    def merged(self, later: Row) -> Row:
        def larger(a: Extreme, b: Extreme) -> Extreme:
            return b if b.size > a.size else a

        return Row(
            self.name,
            self.compared + later.compared,
            self.differing + later.differing,
            self.nans + later.nans,
            self.kinks + later.kinks,
            self.fault or later.fault,
            larger(self.absolute, later.absolute),
            larger(self.relative, later.relative),
            larger(self.ulps, later.ulps),
            self.first if self.differing else later.first,
            self.rtol or later.rtol,
            self.atol or later.atol,
            max(self.profile, later.profile, key=lambda profile: max(profile, default=-1)),
            self.magnified + later.magnified,
            self.flushed + later.flushed,
            self.doubt or later.doubt,
        )


@dataclass
class Check:
    """One table: an entry on one target, its derivatives, or a pair of files."""

    target: str
    subject: str
    calls: int = 0
    rows: dict[str, Row] = field(default_factory=dict)
    errors: list[str] = field(default_factory=list)  # each fails the check
    notes: list[str] = field(default_factory=list)
    diverges: str = ""  # the first procedure whose results differ
    derivatives: bool = False  # its rows are against finite differences, where ulps mean nothing
    doubt: str = ""  # why it proves nothing, where its rows do not say

    def add(self, rows: Iterable[Row]) -> None:
        for row in rows:
            self.rows[row.name] = self.rows[row.name].merged(row) if row.name in self.rows else row

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)

    @property
    def title(self) -> str:
        return f"{self.target}: {self.subject}"

    @property
    def compared(self) -> int:
        return sum(row.compared for row in self.rows.values())

    @property
    def outcome(self) -> str:
        outcomes = {row.outcome for row in self.rows.values()}
        if self.errors or FAILED in outcomes:
            return FAILED
        return INCONCLUSIVE if INCONCLUSIVE in outcomes or self.doubt or not self.compared else PASSED


@dataclass(frozen=True)
class Coverage:
    """The lines of one procedure that the compiled original ran."""

    procedure: str
    file: str
    lines: int
    missed: tuple[int, ...]


@dataclass(frozen=True)
class Listing:
    """A procedure, and what was generated from it."""

    procedure: str
    file: str
    first_line: int
    fortran: str
    generated: dict[str, str]  # by target
