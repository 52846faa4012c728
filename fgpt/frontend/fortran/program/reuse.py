"""Linked procedures, kept between runs until an edit touches them or the declarations that they use.

What modules declare is stored by name, and resolved again in each run.
"""

import copyreg
import functools
import io
import pickle
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

from fgpt.cache import Store
from fgpt.frontend.fortran.declarations import records, symbols
from fgpt.frontend.fortran.names import standard
from fgpt.frontend.fortran.names.scopes import Declared, Scope, TypeDef
from fgpt.frontend.fortran.program.library import Library
from fgpt.frontend.fortran.program.link import Linked, Linker, Need, initialises
from fgpt.ir import nodes as n
from fgpt.ir import walk
from fgpt.ir.errors import Refusal


def _outside(module: str, name: str, field: str = "") -> Any:
    """Stands in a pickle for what a module declares. `_Unpickler` puts `Reuse.find` in its place."""
    raise NotImplementedError


def _procedure_type() -> n.Type:
    return n.PROCEDURE  # which is told by identity


class _Unpickler(pickle.Unpickler):
    find: Callable[..., Any]

    def find_class(self, module: str, name: str) -> Any:
        return self.find if name == _outside.__name__ else super().find_class(module, name)


class Reuse:
    def __init__(self, library: Library) -> None:
        self.library = library
        self.store = Store("procedures", library.options)
        self.fingerprint = functools.cache(library.tree.fingerprints().of)

    def restore(self, key: str) -> Linked | None:
        if key in self.library.replaced_generics or not (data := self.store.get(self.fingerprint(key))):
            return None
        unpickler = _Unpickler(io.BytesIO(data))
        unpickler.find = self.find
        linked: Linked = unpickler.load()
        return linked

    def find(self, module: str, name: str, field: str = "") -> n.Symbol | n.DerivedType:
        scope = self.library.module(module)
        assert scope
        entity = scope.names.get(name) or scope.declare(name, scope.pos)
        if isinstance(entity, Declared):
            return symbols.symbol(entity)
        assert isinstance(entity, TypeDef)
        type = records.resolve(entity)
        return next(own for own in entity.fields if own.name == field) if field else type

    def keep(self, linker: Linker) -> bool:
        """Store what was linked anew. False if a restored procedure should have been read with the others."""
        tied, fresh = self.library.tied, _linked(linker)
        tied.update(map(linker.outermost, _dependent(linker, fresh | linker.restored)))
        defaults = [field.init for field in self.library.components]
        shared = {*walk.find(defaults, n.Table), *standard.KIND_TABLES.values()}
        for key, linked in fresh.items():
            self.store.put(self.fingerprint(key), self._pickled(key, linked, shared))
        for fingerprint in ("", *map(self.fingerprint, tied)):  # only now, since one procedure can tie another
            self.store.discard(fingerprint)
        self.store.save()
        return tied.isdisjoint(linker.restored)

    def _pickled(self, key: str, linked: Linked, shared: set[n.Table]) -> bytes:
        """Ties the procedure if it holds anything that is neither its own nor has a name in a module."""
        library = self.library
        keys = {procedure.key for procedure in linked.procedures}

        def declared(scope: Scope, *names: str) -> Any:
            if (unit := library.units.get(scope)) and unit.kind == "module" and names[0] in scope.names:
                return _outside, (scope.owner, *names)
            library.tied.update([key, scope.procedure])
            return tuple, ()

        def of_symbol(symbol: n.Symbol) -> Any:
            if entity := library.components.get(symbol):
                return declared(entity.scope.unit, symbol.owner, symbol.name)
            if entity := library.declared.get(symbol):
                own = entity.scope.unit.kind != "interface" and entity.scope.owner in keys
                return symbol.__reduce_ex__(2) if own else declared(entity.scope, entity.name)
            return symbol.__reduce_ex__(2) if symbol.owner in keys else declared(library.root, "")

        buffer = io.BytesIO()
        pickler = pickle.Pickler(buffer, pickle.HIGHEST_PROTOCOL)
        pickler.dispatch_table = copyreg.dispatch_table | {
            n.Symbol: of_symbol,
            n.DerivedType: lambda type: declared(library.definitions[type].scope, type.name),
            n.Table: lambda table: declared(library.root, "") if table in shared else table.__reduce_ex__(2),
            n.Type: lambda type: (_procedure_type, ()) if type is n.PROCEDURE else type.__reduce_ex__(2),
        }
        pickler.dump(linked)
        return buffer.getvalue()


def _linked(linker: Linker) -> dict[str, Linked]:
    """The external and module procedures that were read in this run."""
    members: dict[str, list[n.Procedure]] = {}
    for key, procedure in linker.procedures.items():
        members.setdefault(linker.outermost(key), []).append(procedure)

    def owner(need: Need) -> str:
        if isinstance(need, n.ProcedureRef):
            return linker.outermost(need.key)
        if not isinstance(need, n.Symbol):
            return ""
        entity = linker.library.declared.get(need)
        return entity.scope.procedure if entity else linker.outermost(need.owner)

    owners = {need: owner(need) for need in linker.reached}
    outside: dict[str, dict[Need, None]] = {key: {} for key in members}
    for need, key in owners.items():
        if key in outside:
            outside[key].update({other: None for other in linker.uses[need] if owners.get(other) != key})
    return {key: Linked(tuple(found), tuple(outside[key])) for key, found in members.items()}


def _dependent(linker: Linker, every: dict[str, Linked]) -> Iterator[str]:
    """The procedures of which a fingerprint does not tell enough, or that others need more of than their IR."""
    library = linker.library
    yield from (*linker.problems, *library.punning)
    unusual = set()
    for key, procedure in linker.procedures.items():
        routine = library.routines[key]
        host = library.units.get(routine.host) if routine.host else None
        alone = routine.form == "statement" or (routine.unit and not routine.unit.entries)
        # That an argument is a procedure may show only in the statements, on which its callers do not depend.
        if not alone or (host and host.ancestor) or any(dummy.type is n.PROCEDURE for dummy in procedure.args):
            unusual.add(n.ProcedureRef(key))
        if procedure.replacement or n.ProcedureRef(key) in unusual:
            yield key
    yield from (key for key, linked in every.items() if unusual and not unusual.isdisjoint(linked.needs))
    for symbol in (*library.declared, *library.components):
        if symbol.interface:  # which holds the very arguments of that procedure
            yield symbol.interface.key
    yield from (scope.procedure for scope in linker.scopes if scope.absent)  # it depends on all that is reached
    for scope in linker.scopes:
        with suppress(Refusal):
            if not any(initialises(scope, block) for block in scope.commons):
                continue
        yield scope.procedure  # whether it lists the block depends on who else uses it
