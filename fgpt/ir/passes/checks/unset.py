"""A variable that nothing has set is not taken for zero: a real is NaN, and the use of any other is an error.

An integer starts as a value that no model uses, which the checks look for. A logical gets a flag for each element.
A real array that goes into a comparison or the like starts as a NaN with bits of its own.
"""

from collections.abc import Iterator
from functools import cached_property

from fgpt.ir import build, intrinsics, walk
from fgpt.ir import nodes as n
from fgpt.ir.analysis.effects import Effects
from fgpt.ir.analysis.flow import Flow
from fgpt.ir.analysis.ranges import falls_through
from fgpt.ir.declarations import all_symbols
from fgpt.ir.passes.checks.partly_set import Deciding
from fgpt.ir.passes.checks.relevance import Use, reads


def mark_unset(program: n.Program, effects: Effects) -> n.Program:
    """Changes declarations in place: give it a copy."""
    flow, awaited = Flow(effects), _awaited(program, effects)
    for symbol in awaited:
        if not symbol.allocatable:
            symbol.init = build.no_value(symbol.type)
    procedures, deciding = dict(program.procedures), Deciding(flow)
    for key in reversed(effects.order):  # callers first, since they hand on what has no value
        procedures[key] = _Marker(procedures[key], flow, awaited, deciding).procedure()
    return build.with_procedures(program, procedures)


def _awaited(program: n.Program, effects: Effects) -> set[n.Symbol]:
    """The lasting variables that only an ignored call would have set."""
    kinds = (n.Base.INTEGER, *n.REALS)
    found = {s for s in all_symbols(program) if s.skipped_by and s.is_state and not s.init and s.type.base in kinds}
    for procedure in program.procedures.values() if found else ():
        for stmt in walk.statements(procedure.body):
            if not isinstance(stmt, n.Allocate | n.Deallocate):
                found -= {access.symbol for access in effects.accesses(stmt) if access.write and access.expr}
    return found


def _has_default(symbol: n.Symbol) -> bool:
    whole = symbol.part_of
    if whole is None or whole.type.derived is None:
        return False
    field = next(field for field, part in whole.parts.items() if part is symbol)
    return bool(field.init) or field in whole.type.derived.defaults or whole.allocatable or _has_default(whole)


class _Marker:
    """`awaited` are the variables that may come in with no value. It adds the dummies that it gives such a one."""

    def __init__(self, procedure: n.Procedure, flow: Flow, awaited: set[n.Symbol], deciding: Deciding) -> None:
        self.awaited, self.deciding = awaited, deciding
        self.scope, self.flow, self.effects = build.Scope(procedure), flow, flow.effects
        self.own = self._unset(procedure)
        used = self.effects.procedure(procedure)
        mentioned = (*procedure.args, *procedure.locals, *used.reads, *used.writes) if awaited else ()
        self.watched = {*self.own, *awaited.intersection(mentioned)}
        self.marked = self.watched & deciding.of(procedure) if any(s.rank for s in self.watched) else set()
        self.flags = {
            s: self.scope.variable(f"{s.name}_set", n.LOGICAL, s.dims)
            for s in self.own
            if s.type.base is n.Base.LOGICAL and not (s.rank and (s.allocatable or s.part_of)) and s in self.written
        }
        self.surely: set[n.Symbol] = set()  # set on every way to the current statement
        self.perhaps = self.watched & awaited  # set on some way to it

    @cached_property
    def written(self) -> dict[n.Symbol, None]:
        return self.effects.of(self.scope.procedure.body).writes

    def _unset(self, procedure: n.Procedure) -> list[n.Symbol]:
        if procedure.replacement or procedure.unit == "program":  # gfortran saves all that a main program declares
            return []
        exposed, replaced = self.flow.procedure(procedure)
        own = [s for s in procedure.locals if s.storage is n.Storage.LOCAL and not walk.outermost(s).temporary]
        if any(symbol.allocatable for symbol in own):
            body = walk.map_statements(procedure.body, lambda s: () if isinstance(s, n.Allocate | n.Deallocate) else s)
            exposed = exposed | {s for s in self.flow.body(body).exposed if s.allocatable}
        found = [s for s in own if s in exposed and not (s.hidden or s.tag) and not _has_default(s)]
        found += [s for s in procedure.args if s.skipped_by and s.intent == "out" and s not in self.written]
        found += [s for s in filter(None, [procedure.result]) if s not in replaced or s in exposed]
        return [symbol for symbol in found if symbol.type.base in (*n.NUMBERS, n.Base.LOGICAL) and not symbol.optional]

    def procedure(self) -> n.Procedure:
        procedure = self.scope.procedure
        if not self.watched:
            return procedure
        start = [
            stmt for symbol in self.own if not symbol.allocatable for stmt in _emptied(symbol, symbol in self.marked)
        ]
        start += [n.Assign(flag, build.FALSE, pos=symbol.pos) for symbol, flag in self.flags.items()]
        return self.scope.finish((*start, *self.body(procedure.body)))

    def body(self, body: n.Body) -> n.Body:
        return tuple(new for old in body for new in self.statement(old))

    def statement(self, stmt: n.Stmt) -> n.Body:
        effect = self.effects.of(stmt)
        if self.watched.isdisjoint(effect.reads) and self.watched.isdisjoint(effect.writes):
            return (stmt,)
        checks = tuple(dict.fromkeys(self._checks(stmt)))
        if isinstance(stmt, n.Allocate):
            symbol = walk.root(stmt.target)
            return (
                *checks,
                stmt,
                *(_emptied(symbol, symbol in self.marked) if symbol and symbol in self.watched else ()),
            )
        self._hand_on(stmt)
        if isinstance(stmt, n.If):
            return *checks, self._branches(stmt)
        self.perhaps.update(effect.writes)
        if isinstance(stmt, n.Do | n.While | n.Block):
            self.surely.update([stmt.var.symbol] if isinstance(stmt, n.Do) else [])
            before = set(self.surely)
            stmt, self.surely = walk.map_bodies(stmt, self.body), before
            return *checks, stmt
        if (copy := _copy(stmt)) and self._is_doubtful(copy[1]):
            self.watched.add(copy[0])
            self.surely.discard(copy[0])
        else:
            defined = self.flow.statement(stmt).defined() or {}
            self.surely.update(symbol for symbol, regions in defined.items() if regions and not symbol.rank)
        assigned = [stmt.target] if isinstance(stmt, n.Assign) else [n.Var(s) for s in effect.writes]
        flags = [
            n.Assign(self._flag(each), build.TRUE, pos=stmt.pos) for each in assigned if walk.root(each) in self.flags
        ]
        return *checks, *flags, stmt  # the statement may change a subscript

    def _flag(self, designator: n.Expr) -> n.Expr:
        """Of a logical variable, or of the same elements of one."""
        flag = self.flags[walk.root(designator)]  # type: ignore[index]
        return n.Index(flag, designator.subscripts) if isinstance(designator, n.Index) else flag

    def _branches(self, stmt: n.If) -> n.If:
        before, parts, ends = self.surely, [], []
        for part in (stmt.body, stmt.otherwise):
            self.surely = set(before)
            parts.append(self.body(part))
            ends += [self.surely] * falls_through(part)
        self.surely = set.intersection(*ends) if ends else before
        return walk.changed(stmt, body=parts[0], otherwise=parts[1])

    def _is_doubtful(self, symbol: n.Symbol) -> bool:
        return symbol in self.watched and symbol not in self.surely

    def _hand_on(self, stmt: n.Stmt) -> None:
        for access in self.effects.accesses(stmt):
            given = access.callee and access.formal and isinstance(access.expr, n.Var) and not access.symbol.rank
            if given and access.callee and access.formal and self._is_doubtful(access.symbol):
                self.awaited.update({access.formal} & self.flow.procedure(access.callee)[0])
            if access.symbol in self.marked and access.formal and self.deciding.hands_on(access):
                self.awaited.add(access.formal)

    def _checks(self, stmt: n.Stmt) -> Iterator[n.Check]:
        """A plain copy, an argument and a PRINT are no use yet: models pass on much that they never set."""
        if _copy(stmt) or not isinstance(stmt, n.Assign | n.If | n.Do | n.While | n.Call):
            return
        if not any(self._is_doubtful(access.symbol) for access in self.effects.accesses(stmt) if not access.write):
            return
        targets = {id(access.expr) for access in self.effects.accesses(stmt) if access.write}
        for symbol, read, use in reads(walk.header(stmt), Use(), targets):
            if self._is_doubtful(symbol) and (test := self._is_unset(symbol, read, use)):
                self.surely.update([] if use.guards or (symbol.rank and symbol in self.perhaps) else [symbol])
                yield n.Check(use.guarded([test]), _message(symbol), pos=stmt.pos)

    def _is_unset(self, symbol: n.Symbol, read: n.Expr, use: Use) -> n.Expr | None:
        """None where NaN shows by itself, or only a record for each element could tell."""
        if symbol.type.base in n.REALS and not use.decides:
            return None
        if symbol in self.marked and symbol in self.perhaps and all(mask.rank == read.rank for mask in use.masks):
            test = build.connect("and", [*use.masks, build.is_marked(read)])
            return intrinsics.make("any", test) if read.rank else test
        if use.masks:
            return None
        if symbol not in self.perhaps:
            return build.binary(">", intrinsics.make("size", read), 0) if read.rank else build.TRUE
        if symbol in self.flags:
            return build.negate(intrinsics.make("all", self._flag(read)) if read.rank else self._flag(read))
        if symbol.rank or symbol.optional:
            return None
        if symbol.type.base is n.Base.INTEGER:
            return build.is_marked(n.Var(symbol))
        return intrinsics.make("isnan", n.Var(symbol)) if symbol.type.base is n.Base.REAL else None


def _copy(stmt: n.Stmt) -> tuple[n.Symbol, n.Symbol] | None:
    """The local that a statement sets to another variable, and that one. A logical cannot show that it has no value."""
    match stmt:
        case n.Assign(n.Var(target), n.Var(source)) if target.storage is n.Storage.LOCAL:
            return (target, source) if target.type.base is not n.Base.LOGICAL else None
    return None


def _emptied(symbol: n.Symbol, marked: bool) -> n.Body:
    if symbol.type.base is n.Base.LOGICAL:
        return ()
    return (build.emptying(symbol, build.mark(symbol.type) if marked else build.no_value(symbol.type)),)


def _message(symbol: n.Symbol) -> str:
    name = walk.full_name(symbol)
    if ignored := walk.outermost(symbol).skipped_by:
        return f"{name} has no value, since the call of {ignored} is ignored. Use --replace, or --zero-locals"
    nan = ", or is NaN" * (symbol.type.base in n.REALS and not symbol.rank)
    return f"{name} is used before it is set{nan}. If the model counts on zero, pass --zero-locals"
