"""A source tree, resolved as far as anyone asks. Work done for one entry or procedure is kept for the next."""

from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import cast

from fgpt.frontend.fortran import expressions
from fgpt.frontend.fortran.calls import standins
from fgpt.frontend.fortran.declarations import data, headers, records, signatures
from fgpt.frontend.fortran.names import specification, supplied
from fgpt.frontend.fortran.names.scopes import Context, Missing, Resolver, Routine, Scope, TypeDef
from fgpt.frontend.fortran.program import dead, entries
from fgpt.frontend.fortran.statements import procedures, unread
from fgpt.frontend.fortran.statements.procedures import Lowered
from fgpt.frontend.fortran.syntax import Syntax
from fgpt.frontend.source.statement import Statement, Unit
from fgpt.frontend.source.tree import SourceTree
from fgpt.ir import nodes as n
from fgpt.ir.errors import NOWHERE, Refusal, refuse
from fgpt.ir.intrinsics import libraries
from fgpt.options import Options


def _declare_implicit(module: Scope) -> None:
    """Naming it in PUBLIC, DATA, NAMELIST or EQUIVALENCE is enough to make a variable the module's."""
    for name in (*module.listed, *module.data):
        rule = name and module.implicit_rule(name)
        if name and "(" not in name and name not in module.names and not (rule and rule[1] is None):
            with suppress(Refusal):  # whoever uses the name hears of it
                free = not module.lookup(name) and not module.missing_modules
                if free and (name in module.listed or data.defines(module, name)):
                    module.declare(name, module.pos)


class Library(Resolver):
    def __init__(self, options: Options, tree: SourceTree | None = None) -> None:
        super().__init__(tree or SourceTree(options))
        self.units: dict[Scope, Unit] = {}  # of modules and submodules
        self._modules: dict[str, Scope | None] = {}
        self._externals: dict[Unit, dict[str, Routine]] = {}
        self._lowered: dict[str, Lowered] = {}

    # ------------------------------------------------------------ for users

    def lower(self, key: str) -> Lowered:
        """One procedure, with its own problems only. It never refuses."""
        if key not in self._lowered:
            self._lowered[key] = Lowered(None)  # for a statement function that names itself
            try:
                routine = self.routine(key)
                self._lowered[key] = procedures.lower(routine, standins.replaced(self, routine.name, key), self.lower)
                if (procedure := self._lowered[key].procedure) and (generic := self.replaced_generics.get(key)):
                    named = replace(procedure, name=entries.last_word(generic))  # which is its place in the model
                    self._lowered[key] = replace(self._lowered[key], procedure=named)
            except Refusal as refusal:
                self._lowered[key] = Lowered(None, refusal.problems)
            except Exception:  # so that it never passes for a procedure without problems
                del self._lowered[key]
                raise
        return self._lowered[key]

    @cached_property
    def replaced_generics(self) -> dict[str, str]:
        found: dict[str, str] = {}
        for name in self.options.replace:
            for keys in entries.generic_names(self, name).values():
                found |= dict.fromkeys(keys, name)
        return found

    def running(self, key: str) -> n.Procedure | None:
        lowered = self.lower(key)
        if not (procedure := lowered.procedure) or procedure.replacement or lowered.problems or not lowered.scope:
            return None
        body, problems = unread.taken_out(dead.live(procedure.body, dead.Known(self.options.tunable)))
        return None if problems else replace(procedure, body=body)

    def release(self) -> None:
        """End its use. Scopes and entities refer to each other, so only a slow search for cycles would free them."""
        self.tree.release()
        for holder in (*self.units, *(routine.scope for routine in self.routines.values() if routine.scope), self):
            vars(holder).clear()

    # ------------------------------------------------------------ finding units

    def module(self, name: str) -> Scope | None:
        if name not in self._modules:
            unit = self.tree.module(name) or supplied.module(name)
            self._modules[name] = self._module_scope(unit, self.root) if unit else None
        return self._modules[name]

    def _module_scope(self, unit: Unit, host: Scope) -> Scope:
        """A submodule's names count as its ancestor module's."""
        with self.resolving(unit, unit.header.pos, f"module '{unit.name}', through USE,"):
            scope = Scope(self, "module", unit.module, host, pos=unit.header.pos)
            scope.doc = specification.documentation(unit.header, unit.statements)
            for inner in unit.contains:
                scope.names.update(headers.routines(inner, scope.owner + ".", scope))
            specification.read_unit(scope, unit.statements)
            for statement in scope.executable:
                refusal = refuse(statement.pos, "this statement cannot stand in a module", "Correct or move it.")
                scope.unreadable.append((None, Refusal([statement.problem]) if statement.problem else refusal))
            for use in scope.uses:
                self._visit(use.module)
            _declare_implicit(scope)
            self.units[scope] = unit
            return scope

    def _opaque(self, missing: Missing) -> TypeDef:
        """A type of a missing module. Its variables can be declared and passed on, and have no parts."""
        pos = libraries.place(missing.module)
        header = Statement(f"type {missing.name}", None, pos)
        if not (scope := next((s for s in self.units if s.pos == pos), None)):
            scope = Scope(self, "module", missing.module, self.root, pos=pos)
            self.units[scope] = Unit("missing", missing.module, header, header)
        made = TypeDef(missing.name, scope, header, [], unusable={"": missing.refusal})
        return cast(TypeDef, scope.names.setdefault(missing.name, made))

    def _visit(self, module: str) -> None:
        """Read a used module now, so that a circle shows. Its other faults matter only to who needs its names."""
        try:
            self.tree.module(module)
        except Refusal:
            return
        self.module(module)

    def _submodule(self, unit: Unit) -> Scope:
        name = f"{unit.ancestor}:{unit.name}"
        if name not in self._modules:
            if unit.problem:
                raise Refusal([unit.problem])
            siblings = [other for other in self.tree.submodules(unit.ancestor) if other.name == unit.parent]
            with self.resolving(name, unit.header.pos, f"submodule '{unit.name}'"):
                host = self._submodule(siblings[0]) if siblings else None if unit.parent else self.module(unit.ancestor)
            if host is None:
                raise refuse(unit.header.pos, f"the parent of submodule '{unit.name}' is missing", "Add its file.")
            self._modules[name] = self._module_scope(unit, host)
        scope = self._modules[name]
        assert scope
        return scope

    def separate(self, module: str, name: str) -> Routine | None:
        for unit in self.tree.submodules(module):
            if any(inner.name == name for inner in unit.contains):
                found = self._submodule(unit).names.get(name)
                return found if isinstance(found, Routine) else None
        return None

    def unit_routines(self, unit: Unit) -> dict[str, Routine]:
        if unit not in self._externals:
            self._externals[unit] = headers.routines(unit, "", self.root)
            if not unit.name:
                self._externals[unit][""].key = self._externals[unit][""].name = "block_data"
        return self._externals[unit]

    def external(self, name: str) -> Routine | None:
        unit = self.tree.external(name)
        return self.unit_routines(unit)[name] if unit and unit.kind != "program" else None

    def routine(self, key: str) -> Routine:
        if key in self.routines:
            return self.routines[key]
        module, _, name = key.rpartition(".")
        found: object = None
        if "." in module or (module and not self.module(module)):  # an internal procedure
            found = headers.scope_of(self.routine(module)).names.get(name)
        elif module and (scope := self.module(module)):
            found = scope.names.get(name)
            if not isinstance(found, Routine) or not found.unit:
                found = self.separate(module, name)
        elif not module and (unit := self.tree.external(name)):
            found = self.unit_routines(unit)[name]
        if not isinstance(found, Routine):
            raise refuse(NOWHERE, f"there is no procedure '{key}' in the sources", "Add its file.")
        return self.routines.setdefault(key, found)

    # ------------------------------------------------------------ for the layers below

    def expression(self, cx: Context, node: Syntax) -> n.Expr:
        return expressions.lower(cx, node)

    def derived_type(self, cx: Context, name: str) -> n.DerivedType:
        found = cx.scope.find(name)
        if isinstance(found, Missing) and found.module and cx.scope.kind != "construct":
            return records.resolve(self._opaque(found))  # a component of it is left out instead
        return records.resolve(records.find(cx, name))

    def signature(self, routine: Routine) -> n.Procedure:
        return signatures.signature(routine)
