"""Keeps generated declarations within the line length."""

from __future__ import annotations

from collections.abc import Sequence

WIDTH = 120


def bracketed(opening: str, items: Sequence[str], closing: str) -> str:
    """A bracketed list on one line if it fits, or else filling the lines between its brackets."""
    line = opening + ", ".join(items) + closing
    if len(line) <= WIDTH:
        return line
    indent = opening[: len(opening) - len(opening.lstrip())]
    rows = [""]
    for item in items:
        if rows[-1] and len(indent + rows[-1] + item) + 5 > WIDTH:
            rows.append("")
        rows[-1] += f"{item}, "
    return "\n".join([opening, *(f"{indent}    {row.rstrip()}" for row in rows), indent + closing])
