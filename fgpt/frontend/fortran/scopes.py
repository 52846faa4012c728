"""Scopes, and how a name is found in them: locally, through USE, or in the host."""

from __future__ import annotations

import difflib
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

from fgpt.frontend.fortran import standard, syntax
from fgpt.frontend.fortran.entities import Builtin, Declared, Entity, Generic, Missing, NamelistGroup, Routine, TypeDef
from fgpt.frontend.fortran.syntax import Syntax
from fgpt.frontend.source.parse import parse
from fgpt.frontend.source.statement import Statement
from fgpt.ir import nodes as n
from fgpt.ir.errors import NOWHERE, Position, Refusal, refuse

if TYPE_CHECKING:
    from fgpt.frontend.fortran.library import Library

ADD_SOURCE = "Add the file that defines it to the sources, or a short module of that name that declares it."


@dataclass(frozen=True)
class Use:
    module: str
    names: dict[str, str]  # local name -> the module's name
    only: bool
    nature: str
    pos: Position


@dataclass(eq=False)
class Scope:
    library: Library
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
    literal_types: dict[tuple[n.Base, str | None], n.Type] = field(default_factory=dict)  # by base and kind suffix
    _found: dict[str, list[Entity]] = field(default_factory=dict)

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

    def is_public(self, name: str) -> bool:
        return self.access.get(name, self.access.get("", True))

    def find(self, name: str) -> Entity | None:
        """What the name stands for, leaving generic interfaces aside."""
        found = [entity for entity in self.lookup(name) if not isinstance(entity, Generic)]
        return found[0] if found else None

    def lookup(self, name: str) -> list[Entity]:
        """All that the name stands for: generic interfaces add up, and may share their name with one other thing."""
        found = self._own(name)
        if self.host and all(isinstance(entity, Generic) for entity in found):
            outer = self.host.lookup(name)
            return found + [e for e in outer if not found or isinstance(e, Generic | TypeDef)]
        return found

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
        for use in self.uses:
            if name in use.names:
                remote = use.names[name]
                entities = self._exported(use, remote) or [Missing(remote, self._absent(use, remote))]
            elif use.only or any(u.module == use.module and name in u.names.values() for u in self.uses):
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

    def _absent(self, use: Use, name: str) -> Refusal:
        module = None if self._is_standard(use) else self.library.module(use.module)
        if not module and not self._is_standard(use):
            return refuse(use.pos, f"module '{use.module}', which provides '{name}', is not in the sources", ADD_SOURCE)
        if module and module.is_public(name) and (missing := module.missing_modules):
            return _may_come_from(use.pos, name, missing)
        hint = suggestion(name, list(module.names) if module else [])
        return refuse(use.pos, f"module '{use.module}' has no public name '{name}'", hint)

    @cached_property
    def missing_modules(self) -> list[str]:
        """Modules without source from which any name might come."""
        missing = list(self.host.missing_modules) if self.host else []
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
            if scope.kind == "interface":
                break
        return None

    def implicitly(self, name: str, pos: Position) -> Declared:
        """Declare a variable by its first use. It is the host's if the host uses it too."""
        if self.missing_modules:
            raise _may_come_from(pos, name, self.missing_modules)
        if (found := self.implicit_rule(name)) and found[1] is None:
            known = [other for scope in self.chain() for other in scope.names]
            raise refuse(pos, f"'{name}' is not declared", suggestion(name, known) or "Declare it, or USE its module.")
        units = [scope for scope in self.chain() if scope.kind in ("procedure", "module")]
        home = next((scope for scope in reversed(units[1:]) if scope.mentions(name)), units[0] if units else self)
        return home.declare(name, pos)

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

    @property
    def library(self) -> Library:
        return self.scope.library

    def refuse(self, message: str, hint: str = "Correct the statement.") -> Refusal:
        return refuse(self.pos, message, hint)

    def unsupported(self, what: str) -> Refusal:
        return self.refuse(f"{what} cannot be translated", "Rewrite it, or --replace or --ignore the routine.")

    def nested(self, *symbols: n.Symbol) -> Context:
        return Context(self.scope.nested(*symbols), self.pos)


def suggestion(name: str, known: list[str]) -> str:
    near = difflib.get_close_matches(name, known)
    return f"Did you mean {' or '.join(near)}?" if near else ""


def _may_come_from(pos: Position, name: str, modules: list[str]) -> Refusal:
    listing = " or ".join(f"'{module}'" for module in modules)
    return refuse(pos, f"'{name}' may come from module {listing}, which is not in the sources", ADD_SOURCE)
