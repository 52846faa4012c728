"""All the checks of a run and their verdict, as `import fgpt` returns them."""

from dataclasses import dataclass, field

from fgpt.replay.reports.results import FAILED, INCONCLUSIVE, PASSED, Check, Coverage, Listing
from fgpt.replay.reports.text import check_text, coverage_text


@dataclass
class Report:
    checks: list[Check] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    coverage: list[Coverage] = field(default_factory=list)
    listings: list[Listing] = field(default_factory=list)

    @property
    def outcome(self) -> str:
        outcomes = {check.outcome for check in self.checks}
        return FAILED if FAILED in outcomes else PASSED if outcomes == {PASSED} else INCONCLUSIVE

    @property
    def passed(self) -> bool:
        return self.outcome == PASSED

    @property
    def status(self) -> int:
        """The exit status of the command."""
        return {PASSED: 0, FAILED: 1, INCONCLUSIVE: 2}[self.outcome]

    def __bool__(self) -> bool:
        return self.passed

    def __str__(self) -> str:
        parts = [*map(check_text, self.checks), coverage_text(self.coverage), "\n".join(self.notes), self.verdict]
        return "\n\n".join(filter(None, parts))

    @property
    def verdict(self) -> str:
        if self.outcome == PASSED:
            return f"PASSED: {sum(check.compared for check in self.checks)} values agree."
        if self.outcome == FAILED:
            return f"FAILED: {', '.join(check.title for check in self.checks if check.outcome == FAILED)}."
        reasons = []
        for check in self.checks:
            if rows := [row for row in check.rows.values() if row.outcome == INCONCLUSIVE]:
                void = all(row.nans and not row.compared for row in rows) and check.target != "diff"
                what = "nothing but NaN or Inf in" if void else "cannot judge"
                reasons.append(f"{what} {', '.join(row.name for row in rows)}")
            elif check.outcome == INCONCLUSIVE:
                reasons.append(f"{'too little' if check.compared else 'nothing'} was compared for {check.subject}")
        return f"NOT VERIFIED: {'; '.join(dict.fromkeys(reasons)) or 'nothing was compared'}."
