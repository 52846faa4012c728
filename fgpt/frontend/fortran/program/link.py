"""Gathers what some procedures reach into a Program."""

import itertools
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from fgpt import graphs, progress
from fgpt.frontend.fortran import expressions, syntax
from fgpt.frontend.fortran.calls import ignored, scalars, targets
from fgpt.frontend.fortran.declarations import data, headers, records, symbols
from fgpt.frontend.fortran.names.scopes import Context, Routine, Scope
from fgpt.frontend.fortran.program import absent, dead, entries, finals, puns
from fgpt.frontend.fortran.program.library import Library
from fgpt.frontend.fortran.program.order import compile_order
from fgpt.frontend.fortran.statements import unread
from fgpt.frontend.fortran.types import values
from fgpt.frontend.source.statement import Unit
from fgpt.ir import nodes as n
from fgpt.ir import walk
from fgpt.ir.errors import Position, Problem, Refusal
from fgpt.ir.intrinsics import libraries

Need = n.Symbol | n.DerivedType | n.ProcedureRef | n.Binding
Faults = dict[str, tuple[Problem, ...]]  # by the key of the procedure that has them

_OUTLIVE_A_CALL = (n.Storage.MODULE, n.Storage.FIELD, n.Storage.SAVED)


def needs(tree: Any) -> Iterator[Need]:
    """What some nodes, or the declaration of a symbol or type, refer to directly."""
    if isinstance(tree, n.DerivedType):
        yield from [tree.parent] if tree.parent else []
        yield from (need for field in tree.fields for need in needs(field))
        return
    if isinstance(tree, n.Symbol):
        yield from (type.derived for type in (tree.type, tree.result_type) if type and type.derived)
        yield from (*tree.interface.args, *filter(None, [tree.interface.result])) if tree.interface else ()
        tree = (tree.type.length, tree.dims, tree.init)
    for node in walk.walk(tree):
        if isinstance(node, n.Var):
            yield node.symbol
        elif isinstance(node, n.ProcedureRef | n.Binding):
            yield node
        elif isinstance(node, n.Structure | n.Allocate | n.ArrayConstructor | n.Convert) and node.type:
            yield from [node.type.derived] if node.type.derived else []
            yield from needs(node.type.length) if node.type.length else ()


@dataclass(frozen=True)
class Linked:
    """An external or module procedure with those that it contains, finished, and what they need from outside."""

    procedures: tuple[n.Procedure, ...]
    needs: tuple[Need, ...]


class Linker:
    """`restore` gives a procedure as an earlier run has linked it, if it can.

    The program must not show which were restored, so no order in it depends on when a thing was reached.
    """

    def __init__(
        self,
        library: Library,
        restore: Callable[[str], Linked | None] = lambda key: None,
        known: dead.Known | None = None,
        left_out: Collection[n.DerivedType] = (),  # extensions that only an entry's caller could bring
    ) -> None:
        self.library, self.restore, self.left_out = library, restore, left_out
        self.known = known or dead.Known(library.options.tunable)
        self.idle: set[str] = set()
        self.bodies: dict[str, n.Body] = {}  # without what is dead or unread
        self.finalised: dict[str, n.Body] = {}  # the same with the calls of FINAL procedures
        self.restored: dict[str, Linked] = {}
        self.procedures: dict[str, n.Procedure] = {}
        self.called: list[n.ProcedureRef] = []  # external and module procedures that are still to be read
        self.blocks: set[str] = set()  # of COMMON
        self.problems: dict[str, list[Problem]] = {}
        self.reached: dict[Need, str] = {}  # with the key of the procedure that first needed it
        self.waiting: list[Need] = []
        self.uses: dict[Need, list[Need]] = {}
        self.dispatched: dict[tuple[n.DerivedType, str], tuple[str, Position]] = {}
        self.bindings: dict[n.DerivedType, dict[str, str | None]] = {}
        self.commons: dict[Scope, dict[str, n.Common]] = {}
        self.equivalences: dict[Scope, dict[int, tuple[n.Expr, ...]]] = {}
        self.scopes: dict[Scope, str] = {}

    def link(self, keys: Sequence[str]) -> tuple[n.Program, Faults]:
        """As much of the procedures' closure as lowers, and the problems by procedure.

        Types are shared between the programs of one library, and list the bindings of the latest.
        """
        self.idle = set(idle_hosts(self.library, keys))
        with progress.stage("Reading procedures") as advance:
            self.close(keys, advance)
        program = self.program(keys)
        for entry in filter(None, map(program.procedures.get, keys)):
            for symbol in (s for s in entry.args if s.rank and (s.allocatable or s.pointer) and s.intent != "out"):
                symbol.shifted = entry.name in self.library.tree.given_shifted
        ignored.mark_variables(self.library.skipped)
        program, unconverted = puns.converted(program) if self.library.punning else (program, [])
        doubts = () if self.problems else absent.doubts(self.library, program)
        for key, problem in (*unconverted, *doubts, *scalars.overruns(self.library, program.procedures)):
            self.problems.setdefault(key, []).append(problem)
        return program, {key: tuple(sorted(set(found))) for key, found in self.problems.items()}

    # ------------------------------------------------------------ the closure

    def add(self, found: Iterable[Need], user: str) -> None:
        for need in found:
            if isinstance(need, n.Binding):
                assert need.object.type.derived
                self.dispatched.setdefault((need.object.type.derived, need.name), (user, need.object.type.derived.pos))
            elif need not in self.reached:
                self.reached[need] = need.key if isinstance(need, n.ProcedureRef) else user
                if isinstance(need, n.ProcedureRef) and self.outermost(need.key) == need.key:
                    self.called.append(need)
                else:
                    self.waiting.append(need)

    def outermost(self, key: str) -> str:
        routine = self.library.routines.get(key)
        return routine and routine.host and routine.host.procedure or key

    def attempt(self, user: str, work: Callable[..., None], *args: Any) -> None:
        try:
            work(*args)
        except Refusal as refusal:
            self.problems.setdefault(user, []).extend(refusal.problems)

    def close(self, keys: Sequence[str], advance: Callable[[], None]) -> None:
        self.add(map(n.ProcedureRef, keys), "")
        while self.called or self.waiting:
            batch, self.called = sorted(self.called, key=lambda need: need.key), []
            for need in batch:
                self.attempt(need.key, self.read, need)
                self.drain()
                advance()
            self.drain()
            if not self.called:
                self.extend(keys)
                self.dispatch()
                self.initial_values()
            if not self.called and not self.waiting:
                self.finalise(keys)
        for (declared, name), (user, pos) in self.dispatched.items():
            if not any(found.get(name) for type, found in self.bindings.items() if values.extends(type, declared)):
                message = f"nothing that is reached provides the deferred procedure '{name}' of '{declared.name}'"
                hint = "Add an --entry that creates an extension of the type."
                self.problems.setdefault(user, []).append(Problem(pos, message, hint))

    def drain(self) -> None:
        for need in self.waiting:  # which grows meanwhile
            self.attempt(self.reached[need], self.expand, need)
        self.waiting = []

    def read(self, need: n.ProcedureRef) -> None:
        self.uses[need] = []
        if not (linked := self.restore(need.key)):
            self.expand(need)
            return
        self.library.routine(need.key)
        self.restored[need.key], self.uses[need] = linked, list(linked.needs)
        self.add(linked.needs, need.key)
        for procedure in linked.procedures:
            self.blocks.update(common.name for common in procedure.commons)
            self.note_bounds(procedure.locals)

    def note_bounds(self, found: Iterable[Need]) -> None:
        for symbol in found:
            if isinstance(symbol, n.Symbol) and symbol.storage in _OUTLIVE_A_CALL:
                deferred = symbol.rank and (symbol.allocatable or symbol.pointer)
                symbol.shifted = bool(deferred) and symbol.name in self.library.tree.shifted
                symbol.foreign_bounds = bool(deferred) and symbol.name not in self.library.tree.allocated

    def expand(self, need: Need) -> None:
        user = self.reached[need]
        self.uses[need] = []
        if isinstance(need, n.ProcedureRef):
            lowered = self.library.lower(need.key)
            problems: list[Problem] = []
            if procedure := lowered.procedure:
                body = () if need.key in self.idle else procedure.body
                self.bodies[need.key], problems = unread.taken_out(dead.live(body, self.known))
                own = [*procedure.args, *filter(None, [procedure.result])]
                host = [n.ProcedureRef(procedure.host)] if procedure.host else []
                self.uses[need] = list(dict.fromkeys([*own, *host, *needs(self.bodies[need.key])]))
            if lowered.problems or problems:
                self.problems.setdefault(user, []).extend([*lowered.problems, *problems])
            if lowered.scope:
                self.scopes.setdefault(lowered.scope, user)
        else:
            for field in need.fields if isinstance(need, n.DerivedType) else ():
                if field.type is n.PROCEDURE:
                    with suppress(Refusal):  # it matters only to a call
                        records.component_interface(self.library.components[field], field)
            self.uses[need] = list(dict.fromkeys(needs(need)))
        self.add(self.uses[need], user)
        self.note_bounds(need.fields if isinstance(need, n.DerivedType) else [need])
        if isinstance(need, n.Symbol) and (entity := self.library.declared.get(need)):
            self.scopes.setdefault(entity.scope, user)
            if entity.has("common"):
                self.common(entity.scope, need.owner, user)
            self.equivalence(entity.scope, entity.name, user)

    def common(self, scope: Scope, block: str, user: str) -> None:
        if block not in self.commons.setdefault(scope, {}):
            members = tuple(symbols.symbol(scope.declare(name, scope.pos)) for name in scope.commons[block])
            self.commons[scope][block] = n.Common(block, members)
            self.blocks.add(block)
            self.add(members, user)

    def equivalence(self, scope: Scope, variable: str, user: str) -> None:
        for index, (pos, items) in enumerate(scope.equivalences):
            names = syntax.first_names(items)
            if variable in names and index not in self.equivalences.setdefault(scope, {}):
                for name in names:
                    scope.declare(name, pos)
                self.equivalences[scope][index] = tuple(expressions.lower(Context(scope, pos), item) for item in items)
                self.add(found := list(needs(self.equivalences[scope][index])), user)
                self.uses.get(n.ProcedureRef(scope.owner), []).extend(found)

    def extend(self, keys: Sequence[str]) -> None:
        """The caller of an entry may pass any extension for a CLASS argument, or in a CLASS component of one."""

        def inside(type: n.Type) -> Iterator[n.Type]:
            yield from (field.type for field in type.derived.fields) if type.derived else ()
            if type.derived and type.polymorphic:
                family = (each.type for each in entries.family(self.library, self.library.definitions[type.derived]))
                yield from (n.Type(n.Base.DERIVED, derived=each) for each in family if each not in self.left_out)

        for key in keys:
            found = self.restored[key].procedures if key in self.restored else [self.library.lower(key).procedure]
            given = [
                dummy.type for procedure in found if procedure and procedure.key == key for dummy in procedure.args
            ]
            self.add([type.derived for type in graphs.reached(given, inside) if type.derived], key)

    def dispatch(self) -> None:
        """Reach what a dynamic call can run: its procedure in every extension that the program has."""
        types = [need for need in self.reached if isinstance(need, n.DerivedType)]
        for (declared, name), (user, _) in list(self.dispatched.items()):
            for type in types:
                if values.extends(type, declared) and name not in self.bindings.setdefault(type, {}):
                    self.bindings[type][name] = None
                    self.attempt(user, self.bind, type, name, user)

    def bind(self, type: n.DerivedType, name: str, user: str) -> None:
        method = records.method(self.library.definitions[type], name)
        if method and "deferred" not in method.attributes:
            cx = Context(method.scope, method.pos)
            target = targets.procedure_value(cx, method.procedure, method.scope.find(method.procedure))
            assert isinstance(target, n.ProcedureRef)
            self.bindings[type][name] = target.key
            self.add([target], user)

    def finalise(self, keys: Sequence[str]) -> None:
        """Add the calls of FINAL procedures. Which these are depends on all the types that are reached."""
        types = [need for need in self.reached if isinstance(need, n.DerivedType)]
        if not any(self.library.definitions[type].finals for type in types):
            return
        finalisers = finals.Finalisers(self.library, sorted(types, key=lambda type: (type.pos, type.name)))
        self.library.tied.update(self.restored, map(self.outermost, self.bodies))
        for key in self.bodies:
            self.attempt(key, self.finalise_in, key, finalisers, key in keys)

    def finalise_in(self, key: str, finalisers: finals.Finalisers, is_entry: bool) -> None:
        lowered = self.library.lower(key)
        assert lowered.procedure
        # gfortran passes over a variable that no statement names, but not one that only dead code does.
        inner = (self.library.lower(other).procedure for other in self.bodies if other.startswith(f"{key}."))
        mentioned = walk.symbols([procedure.body for procedure in (lowered.procedure, *inner) if procedure])
        rewriter = finals.Finalising(finalisers, lowered.procedure, mentioned)
        body = rewriter.body(self.bodies[key], is_entry)
        self.finalised[key] = dead.live(body, dead.Known(self.known.tunable))
        found = [need for need in needs(self.finalised[key]) if need not in rewriter.added]
        self.add(found, key)
        self.uses[n.ProcedureRef(key)] = list(dict.fromkeys([*self.uses[n.ProcedureRef(key)], *found]))

    def initial_values(self) -> None:
        """Reach the BLOCK DATA, and any other DATA in reach, that sets a COMMON block in use."""
        blocks = set(self.blocks)
        for unit in self.library.tree.block_data() if blocks else ():
            routine = self.library.unit_routines(unit)[unit.name]
            if blocks & set(headers.scope_of(routine).commons):
                self.library.routines.setdefault(routine.key, routine)
                self.add([n.ProcedureRef(routine.key)], routine.key)
        for scope, user in list(self.scopes.items()):
            for block in scope.commons:
                if block in blocks:
                    self.attempt(user, self.initialised_common, scope, block, user)

    def initialised_common(self, scope: Scope, block: str, user: str) -> None:
        if initialises(scope, block):
            self.common(scope, block, user)

    # ------------------------------------------------------------ the program

    def declarations(self) -> dict[Scope, list[n.Symbol | n.DerivedType]]:
        """Symbols and types by the module or procedure that lists them, in an order in which they can be declared."""
        homes: dict[n.Symbol | n.DerivedType, Scope] = {}
        for need in self.reached:
            if isinstance(need, n.DerivedType):
                homes[need] = self.library.definitions[need].scope.unit
            elif isinstance(need, n.Symbol) and (entity := self.library.declared.get(need)):
                in_block = entity.scope.kind == "construct" and need.storage is n.Storage.LOCAL
                if need.storage not in (n.Storage.DUMMY, n.Storage.COMMON) and not in_block:
                    homes[need] = entity.scope.unit
        found: dict[Scope, list[n.Symbol | n.DerivedType]] = {}
        for item, home in homes.items():
            found.setdefault(home, []).append(item)
        return {home: self.in_order(items, home) for home, items in found.items()}

    def in_order(self, items: list[n.Symbol | n.DerivedType], home: Scope) -> list[n.Symbol | n.DerivedType]:
        own, places = set(items), {name: place for place, name in enumerate(home.names)}
        by_place = sorted(items, key=lambda item: (item.pos.file, item.pos.line, places.get(item.name, 0), item.name))
        return graphs.reached(by_place, lambda item: [need for need in self.uses[item] if need in own])

    def contents(self, scopes: Sequence[Scope], listed: dict[Scope, list[n.Symbol | n.DerivedType]]) -> dict[str, Any]:
        items = [item for scope in scopes for item in listed.get(scope, ())]
        return {
            "symbols": tuple(item for item in items if isinstance(item, n.Symbol)),
            "types": tuple(item for item in items if isinstance(item, n.DerivedType)),
            "commons": tuple(view[b] for s in scopes for b in s.commons if b in (view := self.commons.get(s, {}))),
            "equivalences": tuple(e for s in scopes for _, e in sorted(self.equivalences.get(s, {}).items())),
        }

    def procedure(self, key: str, listed: dict[Scope, list[n.Symbol | n.DerivedType]]) -> n.Procedure | None:
        lowered = self.library.lower(key)
        procedure, scope = lowered.procedure, lowered.scope
        if not procedure or not scope:
            return procedure
        own = self.contents([scope], listed)
        local = [symbol for symbol in own.pop("symbols") if symbol is not procedure.result]
        mentioned = graphs.reached(self.uses[n.ProcedureRef(key)], self.symbols_behind)
        if scope.primary:  # an ENTRY lists what it uses of the symbols that it shares
            shared = listed.get(scope.primary, ())
            local = [item for item in shared if isinstance(item, n.Symbol) and item in mentioned] + local
            own["types"] = tuple(item for item in shared if isinstance(item, n.DerivedType))
        extras = [symbol for symbol in lowered.extras if symbol in self.reached]
        hoisted = [symbol for symbol in local if self.library.declared[symbol].scope.kind == "construct"]
        _rename(hoisted + extras, [*local, *mentioned], scope)
        return replace(procedure, body=self.finalised.get(key, self.bodies[key]), locals=(*local, *extras), **own)

    def symbols_behind(self, need: Need) -> list[Need]:
        return self.uses.get(need, []) if isinstance(need, n.Symbol) else []

    def program(self, keys: Sequence[str]) -> n.Program:
        listed = self.declarations()
        for need in self.reached:
            if isinstance(need, n.DerivedType):
                need.bindings = dict(sorted(self.bindings.get(need, {}).items()))
        read = [need.key for need in self.reached if isinstance(need, n.ProcedureRef) and need.key not in self.restored]
        self.procedures = {p.key: p for key in read if (p := self.procedure(key, listed))}
        found = [*self.procedures.values(), *(p for linked in self.restored.values() for p in linked.procedures)]
        procedures = {p.key: p for p in sorted(found, key=lambda p: (p.pos.file, p.pos.line, p.key))}
        modules = self.modules(procedures, listed)
        return n.Program(tuple(keys), procedures, modules, compile_order(self.library.tree, self.top_units(procedures)))

    def module_of(self, need: Need, procedures: dict[str, n.Procedure]) -> str:
        if isinstance(need, n.ProcedureRef):
            return procedures[need.key].module if need.key in procedures else ""
        if isinstance(need, n.DerivedType):
            return self.library.definitions[need].scope.module
        entity = self.library.declared.get(need) if isinstance(need, n.Symbol) else None
        return entity.scope.module if entity else ""

    def modules(
        self, procedures: dict[str, n.Procedure], listed: dict[Scope, list[n.Symbol | n.DerivedType]]
    ) -> dict[str, n.Module]:
        uses: dict[str, set[str]] = {}
        homes = {need: self.module_of(need, procedures) for need in self.reached}
        for need, user in self.reached.items():
            temporary = isinstance(need, n.Symbol) and need not in self.library.declared
            if name := homes[n.ProcedureRef(user) if temporary else need]:
                uses.setdefault(name, set()).update(homes.get(other, "") for other in self.uses[need])
        scopes: dict[str, list[Scope]] = {}
        for scope in self.library.units:
            scopes.setdefault(scope.owner, []).append(scope)
        modules = {}
        for name in graphs.reached(sorted(uses), lambda name: sorted(uses[name] - {""})):
            own, first = self.contents(scopes[name], listed), scopes[name][0]
            _rename([s for scope in scopes[name][1:] for s in listed.get(scope, ())], own["symbols"], first)
            modules[name] = n.Module(
                name, uses=tuple(sorted(uses[name] - {"", name})), doc=first.doc, pos=first.pos, **own
            )
        return modules

    def top_units(self, procedures: dict[str, n.Procedure]) -> Iterator[Unit]:
        routines: list[Routine] = [self.library.routines[key] for key, p in procedures.items() if not p.host]
        for scope in (*self.scopes, *(routine.host for routine in routines if routine.host)):
            for outer in scope.chain():
                if outer in self.library.units and outer.pos != libraries.place(outer.owner):
                    yield self.library.units[outer]
        yield from (routine.unit for routine in routines if routine.unit and routine.host is self.library.root)


def idle_hosts(library: Library, keys: Sequence[str]) -> Iterator[str]:
    """Those that only lend their declarations to an entry."""
    for key in keys:
        with suppress(Refusal):
            host = library.routine(key).host
            if host and host.kind == "procedure" and host.owner not in keys:
                yield host.owner


def initialises(scope: Scope, block: str) -> bool:
    names = [other for name in scope.commons[block] for other in symbols.equivalent_names(scope, name)]
    return any(data.defines(scope, name) or scope.declare(name, scope.pos).init for name in names)


def _rename(added: Sequence[n.Symbol | n.DerivedType], others: Iterable[Need], scope: Scope) -> None:
    """Symbols that join a scope from elsewhere take a suffix where their name is in use there."""
    apart = set(added)
    names = (
        need.key.rpartition(".")[2] if isinstance(need, n.ProcedureRef) else need.name
        for need in others
        if need not in apart
    )
    taken = {*names, scope.owner.rpartition(".")[2]}
    for symbol in added:
        numbered = (f"{symbol.name}_{i}" for i in itertools.count(1))
        free = (name for name in numbered if name not in scope.names and name not in scope.words)
        symbol.name = next(name for name in itertools.chain([symbol.name], free) if name not in taken)
        taken.add(symbol.name)
