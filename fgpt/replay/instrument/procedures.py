"""Where a procedure's execution starts and ends in its text, and code put at those places."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field

from fgpt.frontend.source.text import CALL, GUARD, NAME, RENAME, WORD, is_assignment, outline
from fgpt.frontend.source.tree import Statement, Unit
from fgpt.graphs import reached
from fgpt.ir import nodes as n
from fgpt.replay.instrument.copies import Copy, labelled
from fgpt.replay.instrument.workspace import Workspace

_SPECIFICATION = re.compile(
    r"(?:use|import|implicit|parameter|format|entry|integer|real|double|complex|logical|character|byte|type|class"
    r"|procedure|dimension|common|equivalence|data|save|external|intrinsic|namelist|allocatable|pointer|target|intent"
    r"|optional|value|volatile|asynchronous|bind|contiguous|codimension|protected|enum|enumerator|end\s*enum|sequence"
    r"|private|public|contains|generic|final|end\s*type|automatic|static|include)(?:precision|complex)?\b(?!\s*:(?!:))"
)
_INTERFACE = re.compile(r"(end\s*|abstract\s+)?interface\b")
_RETURN = re.compile(rf"{GUARD}return\b\s*([^=]*)")
_PURITY = re.compile(r"\b(?:im)?pure\b|\belemental\b")


def executable(unit: Unit, program: n.Program) -> list[Statement]:
    """The statements from the first that runs."""
    functions = {(p.pos.file, p.pos.line, p.name) for p in program.procedures.values() if p.host}
    shapes = [outline(statement.text) for statement in unit.statements]
    start = interfaces = 0
    for at, (statement, shape) in enumerate(zip(unit.statements, shapes, strict=True)):
        if is_assignment(shape):
            name = re.split(r"[\s(]", shape)[0]
            if (statement.pos.file, statement.pos.line, name) in functions:
                start = at + 1
            elif not re.match(rf"{NAME}\s*\( *\)\s*=", shape):  # which may be a statement function that nothing calls
                break
        elif match := _INTERFACE.match(shape):
            interfaces += -1 if shape.startswith("end") and match[1] else 1
            start = at + 1
        elif not (interfaces or _SPECIFICATION.match(shape)):
            break
        elif start == at or not re.match(r"(?:data|format|entry)\b", shape):
            start = at + 1
    while start < len(shapes) and _is_unused_function(unit, unit.statements[start], program):
        start += 1
    return unit.statements[start:]


def _is_unused_function(unit: Unit, statement: Statement, program: n.Program) -> bool:
    """`f(x) = ...` defines a function if the program has no assignment on that line."""
    if not re.match(rf"{NAME}\s*\((?:\s*{NAME}\s*,?)*\)\s*=", statement.text, re.I):
        return False
    place = statement.pos.file, statement.pos.line
    bodies = (p.body for p in program.procedures.values() if p.name in (unit.name, *unit.entries))
    found = [
        (stmt.pos.file, stmt.pos.line) == place for body in bodies for stmt in body if not isinstance(stmt, n.Comment)
    ]
    return bool(found) and not any(found)


def called(statement: Statement) -> tuple[str, str] | None:
    """Of a CALL statement: the IF in front of it, if any, and the routine's name."""
    match = CALL.fullmatch(outline(statement.text))
    return (statement.text[: max(match.end(1), 0)], match[2]) if match else None


@dataclass
class Hooks:
    copy: Copy
    unit: Unit
    entering: list[str] = field(default_factory=list)
    leaving: list[str] = field(default_factory=list)

    def install(self, program: n.Program) -> None:
        copy, unit = self.copy, self.unit
        body = executable(unit, program)
        last = unit.contains_statement or unit.end
        if self.entering:
            entries = (
                at + 1 for at, statement in enumerate(body) if re.match(r"entry\s+\w[^=]*$", statement.text, re.I)
            )
            for at in (0, *entries):
                copy.insert([*body, last][at], self.entering)
        if not self.leaving:
            return
        taken = {statement.label for statement in unit.all_statements()}
        label = unit.end.label or next(number for number in range(99999, 0, -1) if number not in taken)
        jumps = [self._redirect(statement, label) for statement in body]
        if unit.end.label:
            copy.replace(unit.end, [unit.end.text])
        copy.insert(last, [f"{label} continue"] * (any(jumps) or bool(unit.end.label)) + self.leaving)

    def _redirect(self, statement: Statement, label: int) -> bool:
        """Make a RETURN pass through the leaving code, and say whether it jumps there."""
        match = _RETURN.fullmatch(outline(statement.text))
        if not match:
            return False
        guard = statement.text[: max(match.end(1), 0)]
        if not match[2]:
            self.copy.replace(statement, [labelled(statement, f"{guard}go to {label}")])
            return True
        head = labelled(statement, f"{guard or 'if (.true.) '}then")
        self.copy.replace(statement, [head, *self.leaving, statement.text[len(guard) :], "end if"])
        return False


def is_pure(unit: Unit) -> bool:
    words = _PURITY.findall(_prefix(unit))
    return bool(words) and "impure" not in words


def _prefix(unit: Unit) -> str:
    return re.split(r"\b(?:subroutine|function)\b", outline(unit.header.text))[0]


def allow_output(workspace: Workspace, units: Iterable[Unit]) -> None:
    """A pure procedure may not write a file, so these cease to be pure, and so does each that may call one."""
    pure = {unit: copy for _, copy, unit in workspace.units() if is_pure(unit)}
    chosen = [unit for unit in units if unit in pure]
    if not chosen:
        return
    words = {unit: {w for s in unit.all_statements() for w in WORD.findall(s.text.lower())} for unit in pure}
    aliases = list(_aliases(workspace))
    while chosen:
        unit = chosen.pop()
        if copy := pure.pop(unit, None):
            text, prefix = unit.header.text, _prefix(unit)
            for match in reversed(list(_PURITY.finditer(prefix))):
                text = text[: match.start()] + ("impure elemental" if match[0] != "pure" else "") + text[match.end() :]
            copy.replace(unit.header, [text.strip()])
            names = set(reached([unit.name], lambda name: [alias for alias, meant in aliases if name in meant]))
            chosen += [other for other in pure if names & words[other]]


def _aliases(workspace: Workspace) -> Iterable[tuple[str, set[str]]]:
    """Other names for procedures: generics, bindings and renames."""
    for _, _, unit in workspace.units():
        generic = ""
        for text in (statement.text.lower() for statement in unit.statements):
            if _INTERFACE.match(text):
                generic = "" if text.startswith("end") else text.partition("interface")[2].strip()
            elif generic:
                yield generic, set(WORD.findall(text))
            yield from ((alias, {meant}) for alias, meant in RENAME.findall(text))
