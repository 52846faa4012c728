"""Scopes, what a name can stand for in them, and how it is found: locally, through USE, or in the host.

An entity only holds what the source declares. Nothing is resolved until something reaches it.
"""

from __future__ import annotations

import difflib
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from fgpt.frontend.fortran import syntax
from fgpt.frontend.fortran.names import standard
from fgpt.frontend.fortran.syntax import Syntax
from fgpt.frontend.source.parse import parse
from fgpt.frontend.source.statement import Statement, Unit
from fgpt.frontend.source.tree import SourceTree
from fgpt.ir import nodes as n
from fgpt.ir.errors import NOWHERE, Position, Problem, Refusal, refuse

ADD_SOURCE = "Add the file that defines it to the sources, or a short module of that name that declares it."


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
        return not self.attributes.keys().isdisjoint(attributes)


@dataclass(eq=False)
class Routine:
    """A procedure or program with source, an ENTRY into one, a statement function or an interface body."""

    key: str
    name: str
    header: Statement
    host: Scope | None
    unit: Unit | None = None  # None for an interface body or statement function
    interface_body: list[Statement] = field(default_factory=list)
    form: str = "definition"  # or "interface", "separate" (a module procedure's interface), "statement"
    primary: Routine | None = None  # of an ENTRY
    scope: Scope | None = None
    signature: n.Procedure | None = None

    @property
    def statements(self) -> list[Statement]:
        return self.unit.statements if self.unit else self.interface_body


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
    unusable: dict[str, Refusal] = field(default_factory=dict)  # components left out of `fields`; "" for all
    methods: dict[str, Method] = field(default_factory=dict)
    generics: dict[str, list[str]] = field(default_factory=dict)
    finals: dict[str, Position] = field(default_factory=dict)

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
    module: str = ""  # where the sources lack that whole module


@dataclass(frozen=True)
class Builtin:
    """A name of an intrinsic module: a constant, or else a procedure."""

    name: str
    module: str
    value: n.Expr | None = None


Entity = Declared | Routine | Generic | TypeDef | NamelistGroup | Missing | Builtin


@dataclass(frozen=True)
class Use:
    module: str
    names: dict[str, str]  # local name -> the module's name
    only: bool
    nature: str
    pos: Position


@dataclass(eq=False)
class Scope:
    library: Resolver
    kind: str  # "module", "procedure", "interface", "statement" (function) or "construct"
    owner: str  # the module's name or the procedure's key
    host: Scope | None = None
    routine: Routine | None = None
    primary: Scope | None = None  # of an ENTRY: the scope that holds what all entries share
    pos: Position = NOWHERE
    doc: str = ""
    names: dict[str, Entity] = field(default_factory=dict)
    generics: dict[str, Generic] = field(default_factory=dict)
    interfaces: dict[str, Routine] = field(default_factory=dict)  # of separate procedures defined here too
    uses: list[Use] = field(default_factory=list)
    access: dict[str, bool] = field(default_factory=dict)  # whether public; "" holds the default
    implicit: dict[str, Syntax] = field(default_factory=dict)  # by letter; None after IMPLICIT NONE
    save_all: bool = False
    dummies: list[str] = field(default_factory=list)
    commons: dict[str, list[str]] = field(default_factory=dict)
    equivalences: list[tuple[Position, list[Syntax]]] = field(default_factory=list)
    data: dict[str, list[Statement]] = field(default_factory=dict)  # by each word that they contain
    formats: dict[int, Statement] = field(default_factory=dict)
    executable: list[Statement] = field(default_factory=list)
    unreadable: list[tuple[set[str] | None, Refusal]] = field(default_factory=list)  # the names it may bear on
    absent: list[Problem] = field(default_factory=list)  # the missing files that its declarations include
    literal_types: dict[tuple[n.Base, str | None], n.Type] = field(default_factory=dict)  # by base and kind suffix
    _found: dict[str, list[Entity]] = field(default_factory=dict)
    _suppliers: dict[str, dict[str, Use]] = field(default_factory=dict)

    def chain(self) -> Iterator[Scope]:
        scope: Scope | None = self
        while scope:
            yield scope
            scope = scope.host

    @property
    def unit(self) -> Scope:
        """The procedure or module that this is, or is a construct of."""
        return next(scope for scope in self.chain() if scope.kind != "construct")

    @property
    def module(self) -> str:
        return next((scope.owner for scope in self.chain() if scope.kind == "module"), "")

    @property
    def procedure(self) -> str:
        """The key of the external or module procedure that this is in, if any."""
        return ["", *(scope.owner for scope in self.chain() if scope.kind == "procedure")][-1]

    def nested(self, *symbols: n.Symbol) -> Scope:
        """The scope of a construct, in which these symbols hide the names outside."""
        inner = Scope(self.library, "construct", self.owner, self)
        inner.names = {s.name: Declared(s.name, inner, s.pos, symbol=s) for s in symbols}
        return inner

    def declare(self, name: str, pos: Position) -> Declared:
        entity = self.names.setdefault(name, Declared(name, self, pos))
        if isinstance(entity, Routine) and entity.form == "interface":  # OPTIONAL or POINTER after an interface body
            entity = self.names[name] = Declared(name, self, pos, attributes={"external": ""}, interface=entity)
        if not isinstance(entity, Declared):
            raise refuse(pos, f"'{name}' is declared twice", "Rename or remove one of them.")
        return entity

    @property
    def problems(self) -> list[Problem]:
        """Of its declarations. In a procedure or BLOCK they matter even if no statement uses them."""
        return [problem for _, refusal in self.unreadable for problem in refusal.problems]

    def is_public(self, name: str) -> bool:
        return self.access.get(name, self.access.get("", True))

    def find(self, name: str) -> Entity | None:
        """What the name stands for, leaving generic interfaces aside."""
        if not self.unreadable and name in self._found and (own := self.names.get(name)):
            return own  # by far the most common case
        return next((entity for entity in self.lookup(name) if not isinstance(entity, Generic)), None)

    def lookup(self, name: str) -> list[Entity]:
        """All that the name stands for: generic interfaces add up, and may share their name with one other thing."""
        found = self._own(name)
        if self.host and all(isinstance(entity, Generic) for entity in found):
            outer = self.host.lookup(name)
            if outer and not found and self.uses:
                self._require_visible(name, outer)
            return found + [e for e in outer if not found or isinstance(e, Generic | TypeDef)]
        return found

    def _require_visible(self, name: str, outer: list[Entity]) -> None:
        """A missing module may hide the host's name, unless the host sees that module too: they would have clashed."""
        home = next(scope for scope in self.chain() if scope._own(name))
        for missing, use in self.may_supply(name).items():
            if missing not in home.may_supply(name) and not isinstance(outer[0], Missing):
                raise hidden(use, missing, f"the host's '{name}'")

    def may_supply(self, name: str) -> dict[str, Use]:
        """The missing modules from which its own USE statements may bring the name, without naming it."""
        found: dict[str, Use] = {}
        for use in self.uses if name not in self._suppliers else ():
            if not (use.only or name in use.names.values() or self._is_standard(use)):
                module = self.library.module(use.module)
                passed = [use.module] if not module else module.may_supply(name) if module.is_public(name) else []
                found |= dict.fromkeys(passed, use)
        return self._suppliers.setdefault(name, found)

    def _own(self, name: str) -> list[Entity]:
        for names, refusal in self.unreadable:
            if names is None or name in names:
                raise refusal
        if name not in self._found:
            self._found[name] = self._used(name)
        local = [entity for entity in (self.names.get(name), self.generics.get(name)) if entity]
        used = self._found[name]
        return local + [e for e in used if name not in self.names or isinstance(e, Generic)] if used else local

    def _used(self, name: str) -> list[Entity]:
        found: dict[Entity, Use] = {}
        renamed = {use.module for use in self.uses if name in use.names.values()}
        for use in self.uses:
            if name in use.names:
                remote = use.names[name]
                entities = self._exported(use, remote) or [self._missing(use, remote)]
            elif use.only or use.module in renamed:
                continue
            else:
                entities = self._exported(use, name)
            found.update(dict.fromkeys(entities, use))
        present = [entity for entity in found if not isinstance(entity, Missing)]
        rivals = [entity for entity in present if not isinstance(entity, Generic)]
        if len({entity.key if isinstance(entity, Routine) else entity for entity in rivals}) > 1:
            modules = " and ".join(f"'{found[entity].module}'" for entity in rivals)
            raise refuse(found[rivals[-1]].pos, f"'{name}' comes from both {modules}", "Choose one with USE, ONLY.")
        return list(present or found)

    def _exported(self, use: Use, name: str) -> list[Entity]:
        if self._is_standard(use):
            value = standard.constant(use.module, name)
            return [Builtin(name, use.module, value)] if value or standard.provides(use.module, name) else []
        module = self.library.module(use.module)
        return module._own(name) if module and module.is_public(name) else []

    def _is_standard(self, use: Use) -> bool:
        return use.module in standard.MODULES and (use.nature == "intrinsic" or not self.library.module(use.module))

    def _missing(self, use: Use, name: str) -> Missing:
        lacking = not self._is_standard(use) and not self.library.module(use.module)
        return Missing(name, self._absent(use, name), use.module * lacking)

    def _absent(self, use: Use, name: str) -> Refusal:
        module = None if self._is_standard(use) else self.library.module(use.module)
        if not module and not self._is_standard(use):
            return refuse(use.pos, f"module '{use.module}', which provides '{name}', is not in the sources", ADD_SOURCE)
        if module and module.is_public(name) and (missing := module.missing_modules):
            return _may_come_from(use.pos, name, missing)
        hint = suggestion(name, list(module.names) if module else [])
        return refuse(use.pos, f"module '{use.module}' has no public name '{name}'", hint)

    @cached_property
    def missing_modules(self) -> list[str | Problem]:
        """Modules without source, and missing included files, from which any name might come."""
        missing: list[str | Problem] = [*self.absent, *(self.host.missing_modules if self.host else ())]
        for use in self.uses:
            if not use.only and not self._is_standard(use):
                module = self.library.module(use.module)
                if not module:
                    missing.append(use.module)
                elif module.is_public(""):
                    missing += module.missing_modules
        return list(dict.fromkeys(missing))

    def implicit_rule(self, name: str) -> tuple[Scope, Syntax] | None:
        """The IMPLICIT statement that covers the name, if any."""
        for scope in self.chain():
            if name[0] in scope.implicit:
                return scope, scope.implicit[name[0]]
            if scope.absent:  # which may hold an IMPLICIT statement
                return scope, None
            if scope.kind == "interface":
                break
        return None

    def implicitly(self, name: str, pos: Position) -> Declared:
        """Declare a variable by its first use. It is the host's if the host uses it too."""
        if missing := self.missing_modules or [each for scope in self.chain() for each in scope.may_supply(name)]:
            raise _may_come_from(pos, name, missing)
        if (found := self.implicit_rule(name)) and found[1] is None:
            known = [other for scope in self.chain() for other in scope.names]
            raise refuse(pos, f"'{name}' is not declared", suggestion(name, known) or "Declare it, or USE its module.")
        units = [scope for scope in self.chain() if scope.kind in ("procedure", "module")]
        home = next((scope for scope in reversed(units[1:]) if scope.mentions(name)), units[0] if units else self)
        return home.declare(name, home.pos if home.kind == "module" and self.procedure else pos)

    def mentions(self, name: str) -> bool:
        return name in self.data or name in self.listed or any(not part.lists for part in self.references(name))

    @cached_property
    def listed(self) -> dict[str, None]:
        """The names in PUBLIC, PRIVATE, NAMELIST and EQUIVALENCE, which need no other declaration."""
        groups = [entity for entity in self.names.values() if isinstance(entity, NamelistGroup)]
        overlaid = [part.name for _, items in self.equivalences for part in syntax.references(items)]
        return dict.fromkeys([*self.access, *(member for group in groups for member in group.members), *overlaid])

    def references(self, name: str) -> Iterator[syntax.Part]:
        """Each place where the executable statements use the name."""
        for statement in self.words.get(name, ()):
            try:
                node = parse(statement, "exec")
            except Refusal:
                continue  # reported when the statement itself is lowered
            yield from (part for part in syntax.references(node) if part.name == name)

    @cached_property
    def words(self) -> dict[str, list[Statement]]:
        found: dict[str, list[Statement]] = {}
        functions = [e.header for e in self.names.values() if isinstance(e, Routine) and e.form == "statement"]
        for statement in (*functions, *self.executable):
            for word in syntax.words(statement.text):
                found.setdefault(word, []).append(statement)
        return found


@dataclass(frozen=True)
class Context:
    """Where something is being lowered."""

    scope: Scope
    pos: Position
    copy_parent: Callable[[n.Expr], n.Expr] | None = None  # where a function may work on a copy of a parent component

    @property
    def library(self) -> Resolver:
        return self.scope.library

    def lower(self, node: Syntax) -> n.Expr:
        return self.scope.library.expression(self, node)

    def refuse(self, message: str, hint: str = "Correct the statement.") -> Refusal:
        return refuse(self.pos, message, hint)

    def unsupported(self, what: str) -> Refusal:
        hint, routine = "Rewrite it.", self.scope.unit.routine
        if routine and routine.unit and routine.unit.kind in ("subroutine", "function", "procedure"):
            dropping = f", or drop its calls with --ignore {routine.name}" * (routine.unit.kind == "subroutine")
            hint = f"Rewrite it, or call Python with --replace {routine.name}=package.module:function{dropping}."
        return self.refuse(f"{what} cannot be translated", hint)

    def nested(self, *symbols: n.Symbol) -> Context:
        return Context(self.scope.nested(*symbols), self.pos)


class Resolver(ABC):
    """What all scopes of a source tree share.

    Fortran is recursive: a declaration holds expressions, which call procedures, which have declarations. The abstract
    methods are the only ways in which a layer of the frontend asks one above it.
    """

    def __init__(self, tree: SourceTree) -> None:
        self.options = tree.options
        self.tree = tree
        self.root = Scope(self, "global", "")
        self.routines: dict[str, Routine] = {}  # by key, as they are referred to
        self.made: dict[str, Routine] = {}  # procedures that the source does not have
        self.declared: dict[n.Symbol, Declared] = {}
        self.components: dict[n.Symbol, Declared] = {}
        self.definitions: dict[n.DerivedType, TypeDef] = {}
        self.parents: dict[int, tuple[n.Expr, n.Expr]] = {}  # by id: a parent component, and the record it is part of
        self.halves: dict[int, tuple[n.Expr, n.Expr]] = {}  # the same for `z%re` and `z%im`, which become values
        self.widened: dict[n.Symbol, Position] = {}  # scalar dummy arguments, and where they are passed as arrays
        self.punning: set[str] = set()  # procedures that pass an array for one of another type
        self.changed_by: dict[Routine, set[Declared]] = {}  # of ignored procedures and those that they call
        self.skipped: dict[Declared, str] = {}  # module variables, and the ignored procedure that may set each
        self.tied: set[str] = set()  # procedures whose reading bears on others, so that no later run may skip it
        self.failures: dict[Hashable, Refusal] = {}
        self.matched: set[str] = set()  # the names in --ignore, --stop and --replace that have been met
        self.data_statements: dict[int, list[tuple[set[str], Syntax]]] = {}
        self.data_done: set[Hashable] = set()
        self.data_given: dict[Hashable, n.Expr] = {}  # the value for each place
        self.data_cells: dict[n.Symbol, np.ndarray[Any, Any]] = {}
        self._busy: set[Hashable] = set()

    @cached_property
    @abstractmethod
    def replaced_generics(self) -> dict[str, str]:
        """The generic names in --replace, by the keys of their specifics."""

    @abstractmethod
    def module(self, name: str) -> Scope | None: ...

    @abstractmethod
    def running(self, key: str) -> n.Procedure | None:
        """A procedure with the statements that can run; None unless all of those are known."""

    @abstractmethod
    def external(self, name: str) -> Routine | None: ...

    @abstractmethod
    def separate(self, module: str, name: str) -> Routine | None:
        """The body, in a submodule, of a procedure that its module only declares."""

    @abstractmethod
    def expression(self, cx: Context, node: Syntax) -> n.Expr: ...

    @abstractmethod
    def derived_type(self, cx: Context, name: str) -> n.DerivedType: ...

    @abstractmethod
    def signature(self, routine: Routine) -> n.Procedure: ...

    @contextmanager
    def resolving(self, thing: Hashable, pos: Position, what: str) -> Iterator[None]:
        """Resolve something once: its refusal is remembered, and a circle is refused."""
        if thing in self.failures:
            raise self.failures[thing].with_traceback(None)
        if thing in self._busy:
            raise refuse(pos, f"{what} depends on itself", "Break the circle.")
        self._busy.add(thing)
        try:
            yield
        except Refusal as refusal:
            self.failures[thing] = refusal
            raise
        finally:
            self._busy.remove(thing)


def suggestion(name: str, known: list[str]) -> str:
    near = difflib.get_close_matches(name, known)
    return f"Did you mean {' or '.join(near)}?" if near else ""


def hidden(use: Use, module: str, what: str) -> Refusal:
    hint = "Add its file to the sources, or a module of that name with only what is used of it. That may be nothing."
    return refuse(use.pos, f"module '{module}' is not in the sources, and may hide {what}", hint)


def _may_come_from(pos: Position, name: str, modules: list[str | Problem]) -> Refusal:
    if included := [problem for problem in modules if isinstance(problem, Problem)]:
        return Refusal(included)
    listing = " or ".join(f"'{module}'" for module in modules)
    return refuse(pos, f"'{name}' may come from module {listing}, which is not in the sources", ADD_SOURCE)
