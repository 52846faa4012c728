"""What a tree's index knows of each unit without reading its file again."""

from __future__ import annotations

import re
from collections.abc import Iterator

from fgpt.frontend.source.statement import Unit
from fgpt.frontend.source.text import NAME, outline, split

_ALLOCATE = re.compile(r"(?:if\s*\( *\)\s*)?allocate\s*\(( *)\)")
_MAY_ALLOCATE = re.compile("allocate", re.I)
_ALLOCATION = re.compile(rf"(?<![\w$])({NAME})\s*\(( *)\)$")


def keys(unit: Unit) -> list[str]:
    """Under which a top-level unit is looked up."""
    inner = [f"inner {name}" for procedure in unit.contains for name in (procedure.name, *procedure.entries)]
    if unit.kind == "module":
        return [f"module {unit.name}", *inner]
    if unit.kind == "submodule":
        return [f"submodule of {unit.ancestor}", *inner]
    if unit.kind == "block data":
        return ["block data"]
    return [f"external {name}" for name in (unit.name, *unit.entries)]


def shifted(unit: Unit) -> Iterator[str]:
    """The variables and fields to which an ALLOCATE gives a lower bound other than 1."""
    for statement in unit.statements:
        if _MAY_ALLOCATE.search(statement.text) and (match := _ALLOCATE.match(outline(statement.text))):
            for item in _items(statement.text[slice(*match.span(1))]):
                if allocation := _ALLOCATION.search(outline(item)):
                    bounds = [outline(axis).partition(":") for axis in _items(item[slice(*allocation.span(2))])]
                    if any(colon and lower.strip() != "1" for lower, colon, _ in bounds):
                        yield allocation[1]
    for inner in unit.contains:
        yield from shifted(inner)


def _items(text: str) -> list[str]:
    return split(text, outline(text))
