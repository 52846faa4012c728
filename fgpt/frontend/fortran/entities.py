"""What a name can stand for, as the source declares it. Nothing here is resolved until something reaches it."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from fgpt.frontend.fortran.syntax import Syntax
from fgpt.ir import nodes as n
from fgpt.ir.errors import Position, Refusal

if TYPE_CHECKING:
    from fgpt.frontend.fortran.scopes import Scope
    from fgpt.frontend.source.statement import Statement, Unit


@dataclass(eq=False)
class Declared:
    """A variable, named constant or component, or a procedure known only by its attributes."""

    name: str
    scope: Scope
    pos: Position
    type: Syntax = None
    dims: Syntax = None
    length: Syntax = None
    init: Syntax = None
    attributes: dict[str, str] = field(default_factory=dict)  # with the argument of INTENT, PASS or COMMON
    interface: Routine | str | None = None
    after: Declared | None = None  # the enumerator before this one
    comment: str = ""
    symbol: n.Symbol | None = None

    def has(self, *attributes: str) -> bool:
        return any(attribute in self.attributes for attribute in attributes)


@dataclass(eq=False)
class Routine:
    """A procedure or program with source, an ENTRY into one, a statement function or an interface body."""

    key: str
    name: str
    header: Statement
    host: Scope | None
    statements: list[Statement] = field(default_factory=list)
    unit: Unit | None = None  # None for an interface body or statement function
    form: str = "definition"  # or "interface", "separate" (a module procedure's interface), "statement"
    primary: Routine | None = None  # of an ENTRY
    scope: Scope | None = None
    signature: n.Procedure | None = None


@dataclass(eq=False)
class Generic:
    name: str
    scope: Scope
    specifics: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Method:
    """A specific type-bound procedure."""

    procedure: str  # or the interface of a deferred one
    scope: Scope
    pos: Position
    attributes: dict[str, str]


@dataclass(eq=False)
class TypeDef:
    name: str
    scope: Scope
    header: Statement
    statements: list[Statement]
    type: n.DerivedType | None = None
    parent: TypeDef | None = None
    children: list[TypeDef] = field(default_factory=list)
    fields: list[n.Symbol] = field(default_factory=list)  # its own
    unusable: dict[str, Refusal] = field(default_factory=dict)  # components left out of `fields`
    methods: dict[str, Method] = field(default_factory=dict)
    generics: dict[str, list[str]] = field(default_factory=dict)

    def lineage(self) -> list[TypeDef]:
        """This type, then its ancestors."""
        return [self, *(self.parent.lineage() if self.parent else ())]


@dataclass(eq=False)
class NamelistGroup:
    name: str
    scope: Scope
    members: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Missing:
    """A name that a USE statement asks for and does not get."""

    name: str
    refusal: Refusal


@dataclass(frozen=True)
class Builtin:
    """A name of an intrinsic module: a constant, or else a procedure."""

    name: str
    module: str
    value: n.Expr | None = None


Entity = Declared | Routine | Generic | TypeDef | NamelistGroup | Missing | Builtin
