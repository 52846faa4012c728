"""The parts of a report, for the terminal. Lines are never cut or wrapped, so that logs can be searched."""

from collections.abc import Iterable, Sequence
from itertools import groupby

from fgpt.replay.reports.results import FAILED, INCONCLUSIVE, PASSED, Check, Coverage, Extreme, Row

_RIGHT = (1, 2, 4, 6)
_MISSED_SHOWN = 12


def columns(check: Check) -> tuple[str, ...]:
    if check.derivatives:
        return "derivative", "values", "abs diff", "at", "of allowance", ""
    return "variable", "values", "abs diff", "at", "rel diff", "at", "ulps", "at", ""


def check_text(check: Check) -> str:
    lines = table([columns(check), *(cells(row, check) for row in check.rows.values())], _RIGHT) if check.rows else []
    lines += filter(None, [*map(finding, check.rows.values()), *check.errors, check.doubt, *check.notes])
    return "\n".join([heading(check), *("  " + line for line in lines)])


def heading(check: Check) -> str:
    return check.title + (
        f" ({check.calls} {'files' if check.target == 'diff' else 'calls'})" if check.calls > 1 else ""
    )


def table(rows: Sequence[Sequence[str]], right: Iterable[int]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    sides = [">" if i in right else "<" for i in range(len(widths))]
    return ["  ".join(f"{cell:{sides[i]}{widths[i]}}" for i, cell in enumerate(row)).rstrip() for row in rows]


def cells(row: Row, check: Check) -> list[str]:
    measures = []
    for extreme in (row.absolute, row.relative, row.ulps):
        whole = extreme is row.ulps and extreme.size < 1e5
        size = "0" if not extreme.size else f"{max(extreme.size, 1):.0f}" if whole else f"{extreme.size:.1e}"
        where = (
            extreme.where.removeprefix(row.name) if extreme.where[len(row.name) :][:1] in ("", "(") else extreme.where
        )
        measures += [size, f"{where} {extreme.call if check.calls > 1 else ''}".strip()]
    if row.fault or (row.differing and not row.absolute.size):
        measures = [""] * 6
    if check.derivatives:
        measures[2:] = [f"{max(row.profile, default=0):.2g}"]
    status = {PASSED: "ok", FAILED: "DIFFERS", INCONCLUSIVE: "NOT VERIFIED"}[row.outcome]
    counts = {
        "without a number on either side": row.nans,
        "within the reference's own rounding": row.magnified,
        "subnormal and flushed to zero": row.flushed,
        "at kinks": row.kinks,
    }
    status += "".join(f", {count} {what}" for what, count in counts.items() if count)
    return [row.name, str(row.compared), *measures, status]


def finding(row: Row) -> str:
    """What is wrong with a variable, if anything."""
    if row.fault:
        return row.fault + _when(row.first)
    if row.differing:
        first = row.first
        limits = f" (rtol {row.rtol:g}, atol {row.atol:g})" if row.rtol or row.atol else ""
        values = f"{first.where} is {first.actual}, expected {first.expected}{_when(first)}"
        return f"{row.name}: {row.differing} of {row.compared} values differ{limits}; {values}"
    return row.doubt


def _when(extreme: Extreme) -> str:
    return f" in {extreme.call}" if extreme.call else ""


def ranges(lines: Sequence[int]) -> str:
    runs = ([line for _, line in run] for _, run in groupby(enumerate(lines), lambda pair: pair[1] - pair[0]))
    return ", ".join(str(run[0]) if len(run) == 1 else f"{run[0]}-{run[-1]}" for run in runs)


def coverage_text(coverage: Sequence[Coverage]) -> str:
    if not coverage:
        return ""
    total, gaps = sum(part.lines for part in coverage), [part for part in coverage if part.missed]
    ran = total - sum(len(part.missed) for part in gaps)
    lines = [f"Coverage: these inputs ran {ran} of the {total} Fortran statements." + " Never executed:" * bool(gaps)]
    lines += [f"  {part.file}:{ranges(part.missed)} in {part.procedure}" for part in gaps[:_MISSED_SHOWN]]
    if len(gaps) > _MISSED_SHOWN:
        lines.append(f"  and lines of {len(gaps) - _MISSED_SHOWN} more procedures, which --html and --json list.")
    return "\n".join(lines)
