"""A statement and a program unit, as text that has not been parsed yet."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from fgpt.ir.errors import Position, Problem

NOT_FOUND = "cannot find the included file"

_USE = re.compile(r"use\b\s*(?:,\s*non_intrinsic\s*)?(?:::)?\s*([a-z][\w$]*)\s*(?:,|$)", re.I)
_PARENT = re.compile(r"submodule\s*\([^:)]*:\s*([\w$]+)", re.I)


@dataclass(slots=True, eq=False)
class Statement:
    """One whole statement: continuations joined, without its label."""

    text: str
    label: int | None
    pos: Position
    comment: str = ""  # trailing, without the `!`
    before: tuple[str, ...] = ()  # comment lines above it
    problem: Problem | None = None  # why it cannot be used; `parse` raises it
    beside: Sequence[tuple[str, str]] = ()  # the code and the comment of each of its lines that has one

    @property
    def is_missing_file(self) -> bool:
        """Whether it stands for an included file that was not found."""
        return self.problem is not None and self.problem.message.startswith(NOT_FOUND)

    def comment_on(self, name: str) -> str:
        """What a declaration says of one name. Where several lines have a comment, that is the one on its own line."""
        if len(self.beside) < 2:
            return self.comment.strip()
        own, found = False, []
        for code, comment in self.beside:
            if names := re.findall(r"\w+", re.sub(r"\([^()]*\)", "", code.rpartition("::")[2].lower())):
                own = name in names
            found += [comment] * own
        return " ".join(found)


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

    @property
    def module(self) -> str:
        """Of a module or submodule: the module that its names belong to."""
        return self.ancestor or self.name * (self.kind == "module")

    @property
    def parent(self) -> str:
        """Of a submodule: the submodule that it extends, if any."""
        return match[1].lower() if (match := _PARENT.match(self.header.text)) else ""

    def procedures(self) -> dict[str, Unit]:
        """Those of a top-level unit that can be entries, by key."""
        prefix = f"{self.module}." * bool(self.module)
        inner = self.contains if self.module else [self] * (self.kind != "block data")
        return {prefix + name: procedure for procedure in inner for name in (procedure.name, *procedure.entries)}

    def lookups(self) -> list[str]:
        """The keys under which a tree's index has a top-level unit."""
        if not self.module:
            return ["block data"] * (self.kind == "block data") or [f"external {name}" for name in self.procedures()]
        own = f"submodule of {self.module}" if self.ancestor else f"module {self.name}"
        return [own, *(f"inner {key.partition('.')[2]}" for key in self.procedures())]

    def all_statements(self) -> Iterator[Statement]:
        yield from (self.header, *self.statements, *filter(None, [self.contains_statement]))
        for inner in self.contains:
            yield from inner.all_statements()
        if self.end is not self.header:
            yield self.end

    @cached_property
    def uses(self) -> list[str]:
        """The modules that it, or any procedure in it, uses."""
        own = [found[1].lower() for statement in self.statements if (found := _USE.match(statement.text))]
        return own + [name for inner in self.contains for name in inner.uses]
