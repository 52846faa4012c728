"""Which name each entity has in each scope, and what each scope must USE.

Text is printed with a placeholder for every name. Once all of it is known, the scopes choose names so that none
hides another entity or an intrinsic that is needed there.
"""

from __future__ import annotations

import re
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field

from fgpt.ir.names import fresh, legal

_PLACEHOLDER = re.compile("\0(\\d+)\0")


@dataclass(eq=False)
class Scope:
    kind: str  # "module", "procedure", "interface" or "construct"
    parent: Scope | None = None
    module: str = ""  # its name, if it is one
    declared: dict[Hashable, str] = field(default_factory=dict)  # entity -> the name it would like
    imported: dict[Hashable, Scope] = field(default_factory=dict)  # entity -> its module
    fixed: dict[Hashable, str] = field(default_factory=dict)  # names that the linker or a namelist file sees
    aliases: dict[Hashable, Hashable] = field(default_factory=dict)  # entity -> the one whose name it shares
    outer: dict[Hashable, Scope] = field(default_factory=dict)  # what it, or a scope inside it, uses of its hosts
    reserved: set[str] = field(default_factory=set)  # intrinsics used in it or inside it, and names of modules
    intrinsics: set[str] = field(default_factory=set)  # used by its own statements
    library_calls: set[str] = field(default_factory=set)  # of netCDF and MPI, likewise
    names: dict[Hashable, str] = field(default_factory=dict)

    def chain(self) -> Iterable[Scope]:
        scope: Scope | None = self
        while scope:
            yield scope
            scope = scope.parent

    @property
    def unit(self) -> Scope:
        """The nearest scope that has USE statements and takes new declarations."""
        return next(scope for scope in self.chain() if scope.kind in ("module", "procedure"))

    def visible(self) -> dict[Hashable, str]:
        return {entity: host.names[entity] for entity, host in self.outer.items()} | self.names

    def holder(self, entity: Hashable) -> Scope | None:
        return next((s for s in self.chain() if entity in s.declared or entity in s.imported), None)


class Names:
    def __init__(self) -> None:
        self.scopes: list[Scope] = []
        self._slots: dict[tuple[Scope | None, Hashable], str] = {}
        self._defined: dict[Hashable, str] = {}
        self._texts: list[str] = []

    def scope(self, kind: str, parent: Scope | None = None) -> Scope:
        self.scopes.append(Scope(kind, parent))
        return self.scopes[-1]

    def placeholder(self, holder: Scope | None, entity: Hashable) -> str:
        """Stands for the name of `entity` in `holder`; without one, where it is defined (an argument keyword)."""
        return self._slots.setdefault((holder, entity), f"\0{len(self._slots)}\0")

    def is_used(self, holder: Scope, entity: Hashable) -> bool:
        return (holder, entity) in self._slots

    def use(self, scope: Scope, holder: Scope, entity: Hashable) -> str:
        for inner in scope.chain():
            if inner is holder:
                break
            inner.outer[entity] = holder
        return self.placeholder(holder, entity)

    def choose(self) -> None:
        """Modules first, since others import their names; then each scope after its host."""
        for scope in self.scopes:
            if scope.module:
                self._choose(scope, scope.declared)
        for scope in self.scopes:
            wishes = {} if scope.module else scope.declared
            if scope.kind == "interface":
                wishes = {entity: self._defined.get(entity, wish) for entity, wish in wishes.items()}
            self._choose(scope, wishes | {entity: home.names[entity] for entity, home in scope.imported.items()})
        self._texts = [(holder.names if holder else self._defined)[entity] for holder, entity in self._slots]

    def _choose(self, scope: Scope, wishes: dict[Hashable, str]) -> None:
        taken = scope.reserved | {*scope.names.values()} | {s.names[entity] for entity, s in scope.outer.items()}
        for entity, name in scope.fixed.items():
            if entity in wishes:
                scope.names[entity] = fresh(name, taken)
        # Every entity whose own name is free keeps it, before any other is given a numbered one.
        for entity, wish in wishes.items():
            if entity not in scope.names and wish == legal(wish) and wish not in taken:
                scope.names[entity] = fresh(wish, taken)
        for entity, wish in wishes.items():
            if entity not in scope.names:
                scope.names[entity] = fresh(wish, taken)
            self._defined.setdefault(entity, scope.names[entity])

    def resolve(self, text: str) -> str:
        return _PLACEHOLDER.sub(lambda match: self._texts[int(match[1])], text)
