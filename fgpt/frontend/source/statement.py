"""A statement and a program unit, as text that has not been parsed yet."""

from __future__ import annotations

from dataclasses import dataclass, field

from fgpt.ir.errors import Position, Problem


@dataclass(slots=True, eq=False)
class Statement:
    """One whole statement: continuations joined, without its label."""

    text: str
    label: int | None
    pos: Position
    comment: str = ""  # trailing, without the `!`
    before: tuple[str, ...] = ()  # comment lines above it
    problem: Problem | None = None  # why it cannot be used; `parse` raises it


@dataclass(eq=False)
class Unit:
    kind: str  # module, submodule, program, subroutine, function, procedure or block data
    name: str  # in lower case
    header: Statement
    end: Statement
    statements: list[Statement] = field(default_factory=list)  # interface blocks and type definitions stay flat
    contains: list[Unit] = field(default_factory=list)
    contains_statement: Statement | None = None
    entries: tuple[str, ...] = ()  # names of its ENTRY statements
    ancestor: str = ""  # of a submodule: its module
    problem: Problem | None = None  # of a top-level unit: why it cannot be used
