"""Statements to program units, by their first words alone."""

import re

from fgpt.frontend.source.statement import Statement, Unit
from fgpt.frontend.source.text import NAME, TYPE_SPEC, outline
from fgpt.ir.errors import Problem

_PREFIX = rf"(?:(?:recursive|non_recursive|pure|impure|elemental|module)\s+|{TYPE_SPEC}\s*)"
PROCEDURE = re.compile(
    rf"{_PREFIX}*(?:(subroutine)\s+({NAME})\s*(?:\( *\)\s*)?|(function)\s+({NAME})\s*(?:\*\s*[0-9]+\s*)?\( *\)\s*)"
    r"(?:(?:result|bind)\s*\( *\)\s*)*"
)
_MAY_BE_PROCEDURE = re.compile(r"subroutine|function", re.I)
_OTHER_HEADER = re.compile(rf"(module\s+procedure|module|program|block\s*data)(?:\s+({NAME}))?", re.I)
_SUBMODULE = re.compile(rf"submodule\s*\(\s*({NAME})\s*(?::\s*{NAME}\s*)?\)\s*({NAME})", re.I)
_END = re.compile(
    rf"end(?:\s*(module|submodule|program|subroutine|function|procedure|block\s*data)(?:\s*({NAME}))?)?", re.I
)
_INTERFACE = re.compile(rf"(end\s*|abstract\s+)?interface(?:\s+{NAME}\s*(?:\([^()]*\))?)?", re.I)
_ENTRY = re.compile(rf"entry\s+({NAME})[^=]*", re.I)
_TYPE_START = re.compile(rf"type(?:\s*(?:,.*)?::\s*|\s+(?!is\s*\()){NAME}\s*(?:\(.*\))?", re.I)
_TYPE_END = re.compile(rf"end\s*type(?:\s+{NAME})?", re.I)
_HINT = "Check that every unit before this line has its END, and that CONTAINS precedes inner procedures."


def split(statements: list[Statement]) -> list[Unit]:
    """The top-level units. One whose structure is wrong has a `problem`, and does not harm its neighbours."""
    splitter = _Splitter()
    for statement in statements:
        splitter.add(statement)
    if splitter.open:
        unit = splitter.open[-1]
        unread = (statement for statement in (unit.header, *unit.statements) if statement.problem)  # the likely cause
        splitter.fail(next(unread, unit.header), f"{unit.kind} {unit.name} has no END")
    if splitter.included and not splitter.out:
        splitter.stray = splitter.stray or splitter.included[0].problem
    if splitter.stray and not splitter.out:
        splitter.add(Statement("end", None, splitter.stray.pos))
    for unit in splitter.out:
        unit.problem = splitter.stray or unit.problem
    return splitter.out


def _header(statement: Statement) -> Unit | None:
    text = statement.text
    if _MAY_BE_PROCEDURE.search(text) and (match := PROCEDURE.fullmatch(outline(text))):
        return Unit(match[1] or match[3], match[2] or match[4], statement, statement)
    if match := _SUBMODULE.fullmatch(text):
        return Unit("submodule", match[2].lower(), statement, statement, ancestor=match[1].lower())
    if (match := _OTHER_HEADER.fullmatch(text)) and (match[2] or _kind(match[1]) == "block data"):
        return Unit(_kind(match[1]), (match[2] or "").lower(), statement, statement)
    return None


def _kind(keyword: str) -> str:
    keyword = keyword.lower()
    return "block data" if keyword.startswith("block") else keyword.split()[-1]


class _Splitter:
    def __init__(self) -> None:
        self.out: list[Unit] = []
        self.open: list[Unit] = []
        self.contains = False  # the innermost open unit is past its CONTAINS
        self.interfaces = 0
        self.in_type = False
        self.included: list[Statement] = []  # missing files between units, which hold others or start a main program
        self.stray: Problem | None = None  # a fault between units, which may bear on them all

    def fail(self, statement: Statement, message: str) -> None:
        problem = statement.problem or Problem(statement.pos, message, _HINT)
        self.open[0].problem = self.open[0].problem or problem

    def add(self, statement: Statement) -> None:
        if statement.is_missing_file and self.open and self.contains and self.open[-1].module:
            self.open[-1].statements.append(statement)  # it may define procedures, as a missing module may
            return
        if statement.is_missing_file and not self.open and not statement.pos.text.startswith("#"):
            self.included.append(statement)
            return
        if not statement.text and (not self.open or self.contains):
            if self.open:
                self.open[0].problem = self.open[0].problem or statement.problem
            else:
                self.stray = self.stray or statement.problem
            return
        text = statement.text
        if not self.interfaces:
            if (unit := _header(statement)) and self._begin(unit):
                return
            if not self.open:
                header = Statement("program main", None, statement.pos)
                self._begin(Unit("program", "main", header, header, list(self.included)))
            if match := _END.fullmatch(text):
                self._end(statement, match)
                return
            if not self.in_type and text.lower() == "contains":
                self.contains, self.open[-1].contains_statement = True, statement
                return
            if self.contains:
                self.fail(statement, "only procedures may follow CONTAINS")
            if match := _ENTRY.fullmatch(text):
                self.open[-1].entries += (match[1].lower(),)
            self.in_type = not _TYPE_END.fullmatch(text) if self.in_type else bool(_TYPE_START.fullmatch(text))
        if match := _INTERFACE.fullmatch(text):
            self.interfaces = max(0, self.interfaces + (-1 if text[0] in "eE" else 1))
        self.open[-1].statements.append(statement)

    def _begin(self, unit: Unit) -> bool:
        if self.open and self.contains and unit.kind in ("subroutine", "function", "procedure"):
            if len(self.open) > 2:
                self.fail(unit.header, "an internal procedure cannot contain others")
                self.open.pop()
            self.open[-1].contains.append(unit)
        elif self.open and unit.kind == "function" and re.match(TYPE_SPEC, outline(unit.header.text)):
            # In fixed form `real functional(n)` is an array here, and a function only where one can start.
            unit.header.text = re.sub(r"(?i)(function)\s+", r"\1", unit.header.text, count=1)
            return False
        else:
            if self.open:
                self.fail(unit.header, f"{self.open[-1].kind} {self.open[-1].name} has not ended")
            self.open = []
            self.out.append(unit)
        self.open.append(unit)
        self.included = []
        self.contains = self.in_type = False
        return True

    def _end(self, statement: Statement, match: re.Match[str]) -> None:
        unit = self.open[-1]
        if (match[1] and _kind(match[1]) != unit.kind) or (match[2] and match[2].lower() != unit.name):
            self.fail(statement, f"this END does not match {unit.kind} {unit.name}")
        unit.end = statement
        # Nobody parses these two, so a problem on one of them has to be raised by the header.
        for other in (unit.contains_statement, statement):
            unit.header.problem = unit.header.problem or (other.problem if other else None)
        self.open.pop()
        self.contains, self.in_type = bool(self.open), False
