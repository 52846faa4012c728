"""Old spellings that fparser lacks, rewritten as statements that mean the same."""

import re
from dataclasses import replace

from fgpt.frontend.source.statement import Statement, Unit
from fgpt.frontend.source.text import NAME, TYPE_SPEC, is_assignment, outline

_DECLARATION = re.compile(TYPE_SPEC, re.I)
_MAY_DECLARE = re.compile(r"integer|real|double|complex|logical|character|byte|type", re.I)
_VALUES = re.compile(rf"({NAME})\s*(?:\( *\)\s*|\*\s*(?:[0-9]+\s*)?)*(/[^/]*/)")
_ASSIGN = re.compile(rf"((?:if\s*\(.*\))?\s*)assign\s+([0-9]+)\s*to\s*({NAME})", re.I)
_ASSIGNED_GOTO = re.compile(rf"((?:if\s*\(.*\))?\s*)go\s*to\s*({NAME})\s*(?:,?\s*\([0-9,\s]*\))?", re.I)
_FORMAT = re.compile(r"format\s*\(", re.I)


def modernise(unit: Unit) -> None:
    unit.statements = [new for old in unit.statements for new in _initial_values(old)]
    _assigned_goto(unit.statements)
    for inner in unit.contains:
        modernise(inner)


def _initial_values(statement: Statement) -> list[Statement]:
    """`integer k/-1/` is `integer k` and `data k/-1/`."""
    text = statement.text
    if not _MAY_DECLARE.match(text) or "/" not in text or "::" in text:
        return [statement]
    shape = outline(text)
    head = _DECLARATION.match(shape)
    matches = list(_VALUES.finditer(shape, head.end())) if head and not is_assignment(shape) else []
    if not matches:
        return [statement]
    starts, ends = [0, *(match.end() for match in matches)], [*(match.start(2) for match in matches), len(text)]
    declaration = "".join(text[start:end] for start, end in zip(starts, ends, strict=True)).strip()
    sets = ", ".join(match[1] + text[slice(*match.span(2))] for match in matches)
    return [replace(statement, text=declaration), Statement(f"data {sets}", None, statement.pos)]


def _assigned_goto(statements: list[Statement]) -> None:
    """ASSIGN stores a label's place in the list of all that are assigned, and the GOTO becomes a computed one."""
    assigns = [(s, match) for s in statements if (match := _ASSIGN.fullmatch(s.text))]
    if not assigns:
        return
    formats = {s.label for s in statements if _FORMAT.match(s.text)}
    labels = sorted({int(match[2]) for _, match in assigns} - formats)
    for statement, match in assigns:
        if int(match[2]) in labels:
            statement.text = f"{match[1]}{match[3]} = {labels.index(int(match[2])) + 1}"
    for statement in statements:
        if jump := _ASSIGNED_GOTO.fullmatch(statement.text):
            statement.text = f"{jump[1]}go to ({', '.join(map(str, labels))}), {jump[2]}"
