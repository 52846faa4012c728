"""A procedure that allocates a component of its argument is written out in its caller.

Defined assignments and operators do that. Tapenade takes such memory for the callee's own, and writes a derivative that
does not compile. What the callee frees stays allocated for the next time, since Tapenade cannot undo a DEALLOCATE.
"""

from dataclasses import replace
from typing import Any

from fgpt.backends.fortran.tapenade.reallocation import Reallocate, stop_at_new_shape
from fgpt.backends.fortran.tapenade.records import has_allocatables, with_defaults
from fgpt.backends.fortran.tapenade.signatures import Sizes, in_caller
from fgpt.ir import build, constants, walk
from fgpt.ir import nodes as n
from fgpt.ir.analysis.effects import Effects, callees, dummy_extents, formals, has_shape, pairs
from fgpt.ir.declarations import with_own_symbols
from fgpt.ir.errors import Position
from fgpt.ir.passes.control.associate import Alias, map_subscripts, resolve


class Inliner:
    """Is given lowered procedures, callees first."""

    def __init__(self, effects: Effects, sizes: Sizes) -> None:
        self.effects, self.sizes = effects, sizes
        self.lowered: dict[str, n.Procedure] = {}
        self.added: dict[str, list[n.Symbol]] = {}  # for each procedure that has taken in a callee

    def apply(self, procedure: n.Procedure) -> n.Procedure:
        # A caller that takes this procedure in needs its callees too. Later passes change declarations in place.
        self.lowered[procedure.key] = with_own_symbols(self._inlined(procedure, everything=True))
        new = self._inlined(procedure, everything=False)
        if new.body != procedure.body:
            self.added[procedure.key] = [*new.locals[len(procedure.locals) :]]
        return new

    def _inlined(self, procedure: n.Procedure, everything: bool) -> n.Procedure:
        scope, allocated = build.Scope(procedure), set[n.Expr]()

        def is_needed(stmt: n.Allocate | n.Deallocate, actuals: dict[n.Symbol, n.Expr]) -> bool:
            """Not for an assignment to what is allocated by now, as far as can be told."""
            target = walk.substitute(stmt.target, actuals)
            return not isinstance(stmt, Reallocate) or (_is_local(target, procedure) and target not in allocated)

        def change(stmt: n.Stmt) -> list[n.Stmt]:
            new = [stmt]
            if isinstance(stmt, n.Call) and (callee := self._inlinable(stmt)):
                actuals = dict(pairs(stmt, callee))
                if everything or any(is_needed(each, actuals) for each in _allocations(callee)):
                    new = _written_out(stmt, callee, scope, self.effects)
            allocated.update(each.target for each in walk.statements(new) if type(each) is n.Allocate)
            return new

        return scope.finish(walk.map_statements(procedure.body, change))

    def _inlinable(self, call: n.Call) -> n.Procedure | None:
        callee = self.lowered.get(call.callee.key) if isinstance(call.callee, n.ProcedureRef) else None
        if not callee or callee.key in self.effects.recursive or callee.equivalences or build.contains(callee, n.Label):
            return None
        if any(s.type.length and constants.integer(s.type.length) is None for s in callee.locals):
            return None
        declared = self.effects.program.procedures[callee.key].args
        if not _allocations(callee) or any(dummy in self.sizes.extents for dummy in declared):
            return None
        for formal, actual in pairs(call, callee):
            if formal.optional or actual.rank != formal.rank or actual.type != formal.type:
                return None
            if formal.rank > 1 and not has_shape(actual, dummy_extents(formal, call, callee)):
                return None
        return callee

    def keep_freed(self, procedure: n.Procedure) -> n.Procedure:
        """With a flag in place of each DEALLOCATE of a component, or of a variable that was a callee's."""
        if procedure.key not in self.added:
            return procedure
        scope = build.Scope(procedure)
        made = {stmt.target for stmt in walk.find(procedure.body, n.Allocate)}
        freed = dict.fromkeys(stmt.target for stmt in walk.find(procedure.body, n.Deallocate))
        flags = {
            path: scope.variable(f"{name.name}_freed", n.LOGICAL)
            for path in freed
            if (name := walk.last_name(path)) and name.allocatable and not path.type.derived
            if isinstance(path, n.Component) or name in self.added[procedure.key]
            if not any(walk.find(path, n.Index)) and (path in made or _is_local(path, procedure))
        }

        def note(path: n.Expr, value: bool, stmt: n.Stmt) -> n.Stmt:
            return n.Assign(flags[path], n.Literal(value, n.LOGICAL), pos=stmt.pos)

        def unless_kept(stmt: n.Stmt, paths: list[n.Expr]) -> list[n.Stmt]:
            stops = (n.If(flags[path], (stop_at_new_shape(path, stmt.pos),), pos=stmt.pos) for path in paths)
            return [*stops, stmt]

        def change(stmt: n.Stmt) -> list[n.Stmt]:
            if isinstance(stmt, n.Deallocate) and stmt.target in flags:
                return [note(stmt.target, True, stmt)]
            if isinstance(stmt, n.Allocate) and stmt.target in flags:
                lowers = (dim.lower or build.ONE for dim in stmt.dims)
                moved = (build.binary("/=", build.inquiry("lbound", stmt.target, i), x) for i, x in enumerate(lowers))
                check = n.If(build.connect("or", moved), (stop_at_new_shape(stmt.target, stmt.pos),), pos=stmt.pos)
                again = n.If(flags[stmt.target], (check, note(stmt.target, False, stmt)), pos=stmt.pos)
                same = stmt if isinstance(stmt, Reallocate) else Reallocate(stmt.target, stmt.dims, pos=stmt.pos)
                return [again, same]
            if isinstance(stmt, n.Return):
                return unless_kept(stmt, [path for path in flags if not _is_local(path, procedure)])
            return unless_kept(stmt, [path for path in flags if self._asks(walk.header(stmt), path)])

        def query(node: Any) -> Any:
            if isinstance(node, n.Intrinsic) and node.name == "allocated" and node.args[0] in flags:
                return n.Paren(n.Binary("and", node, build.negate(flags[node.args[0]])))
            return node

        last = n.Return(pos=procedure.end)
        body = walk.map_statements((*walk.rewrite(procedure.body, query), last), change)[:-1]
        return scope.finish([*(n.Assign(flag, build.FALSE, pos=procedure.pos) for flag in flags.values()), *body])

    def _asks(self, stmt: n.Stmt, path: n.Expr) -> bool:
        """Whether the statement calls something that may ask whether this is allocated."""
        root = walk.root(path)
        keys = self.effects.reached(callees(stmt)) if root and (root.is_state or root in walk.symbols(stmt)) else []
        calls = walk.find([self.lowered[key].body for key in keys if key in self.lowered], n.Intrinsic)
        return any(call.name == "allocated" and walk.last_name(call.args[0]) is walk.last_name(path) for call in calls)


def _allocations(procedure: n.Procedure) -> list[n.Allocate | n.Deallocate]:
    """Of components of its arguments."""
    found = (stmt for stmt in walk.statements(procedure.body) if isinstance(stmt, n.Allocate | n.Deallocate))
    return [s for s in found if isinstance(s.target, n.Component) and walk.root(s.target) in formals(procedure)]


def _is_local(path: n.Expr, procedure: n.Procedure) -> bool:
    symbol = walk.root(path)
    return symbol is not None and symbol.storage is n.Storage.LOCAL and symbol is not procedure.result


def _written_out(call: n.Call, callee: n.Procedure, scope: build.Scope, effects: Effects) -> list[n.Stmt]:
    callee, pos = with_own_symbols(callee), call.pos
    before: list[n.Stmt] = []
    after: list[n.Stmt] = []
    aliases: dict[n.Expr, Alias] = {}
    written = effects.of(call).writes

    def steady(part: n.Expr) -> n.Expr:
        return scope.hold("at", part, before, pos) if written.keys() & walk.symbols(part).keys() else part

    for formal, actual in pairs(call, callee):
        actual = map_subscripts(actual, steady) if walk.root(actual) else scope.hold(formal.name, actual, before, pos)
        lowers = [steady(in_caller(dim.lower or build.ONE, callee, call)) for dim in formal.dims]
        aliases[n.Var(formal)] = Alias(actual, tuple(lowers))
    whole = {f: aliases.pop(n.Var(f)).target for f, _ in pairs(call, callee) if f.allocatable}
    start = [build.free(n.Var(s), pos) for s in whole if s.intent == "out" or s is callee.result]
    for symbol in (symbol for symbol in callee.locals if not symbol.is_state and symbol not in formals(callee)):
        symbol.owner = scope.procedure.key
        scope.added.append(symbol)
        if symbol.storage is n.Storage.LOCAL:
            start += _new(symbol, pos)
            after += [build.free(n.Var(symbol), pos)] if symbol.allocatable else []
    body = walk.substitute(resolve((*start, *_without_returns(callee, scope)), aliases), whole)
    return [*before, *body, *after]


def _new(symbol: n.Symbol, pos: Position) -> list[n.Stmt]:
    """What entering its procedure does to a local variable. An automatic array becomes allocatable."""
    var, out = n.Var(symbol), list[n.Stmt]()
    if symbol.allocatable:
        return []
    if any(constants.integer(bound) is None for dim in symbol.dims for bound in (dim.lower, dim.upper) if bound):
        out.append(n.Allocate(var, symbol.dims, pos=pos))
        symbol.dims, symbol.allocatable = (n.Dim(),) * symbol.rank, True
    elif symbol.type.derived and not symbol.rank:
        out += [*with_defaults(var, pos), *_frees(var, pos)]
    return out


def _frees(record: n.Expr, pos: Position) -> list[n.Stmt]:
    out: list[n.Stmt] = []
    for field in record.type.derived.fields if record.type.derived and has_allocatables(record.type) else ():
        part = n.Component(record, field)
        if field.allocatable:
            out.append(build.free(part, pos))
        elif not field.rank and not field.pointer:
            out += _frees(part, pos)
    return out


def _without_returns(callee: n.Procedure, scope: build.Scope) -> n.Body:
    """And with names for its constructs that the caller does not have."""
    named = (n.Do, n.While, n.Block, n.Exit, n.Cycle)
    old = dict.fromkeys(stmt.name for stmt in walk.statements(callee.body) if isinstance(stmt, named) and stmt.name)
    names, block = {name: scope.name(name) for name in old}, scope.name(f"{callee.name}_body")

    def change(stmt: n.Stmt) -> n.Stmt:
        if isinstance(stmt, n.Return):
            return n.Exit(block, pos=stmt.pos)
        return replace(stmt, name=names[stmt.name]) if isinstance(stmt, named) and stmt.name else stmt

    body = walk.map_statements(callee.body, change)
    return (n.Block(body, name=block, pos=callee.pos),) if build.contains(callee, n.Return) else body
