"""Scratch that a callee declares INTENT(OUT), but that no analysis shows each trip of a loop to set before it reads it.

gfortran would give a trip what an earlier one has left. Trips that run at once get a mark instead, so each use is
checked for that, unless its NaN would show in all that is made from it.
"""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from fgpt.ir import build, intrinsics, walk
from fgpt.ir import nodes as n
from fgpt.ir.analysis.dependence import Dependences
from fgpt.ir.analysis.effects import SHAPE_INQUIRIES, Effects, formals
from fgpt.ir.analysis.flow import Flow
from fgpt.ir.declarations import sizes
from fgpt.ir.passes.checks.hiding import Hiding
from fgpt.ir.passes.checks.relevance import Use, reads

_MARKED = (n.REAL4, n.REAL8, n.INTEGER, n.INTEGER8)


class Read(NamedTuple):
    scratch: n.Symbol  # whose mark it may find
    path: list[n.Stmt]  # the constructs around its statement, and then that
    expr: n.Expr
    use: Use


def check_scratch(program: n.Program, effects: Effects) -> n.Program:
    """Changes declarations in place: give it a copy."""
    doubts, uses = _Doubts(program, effects), _Uses(effects)
    scratch, found = set[n.Symbol](), list[Read]()
    for procedure in program.procedures.values():
        for loop in (loop for loop in walk.loops_of(procedure.body) if isinstance(loop, n.Do)):
            symbols = doubts.of(loop, procedure)
            each = [read for symbol in symbols for read in uses.follow(symbol, procedure, symbol, set())]
            if all(each):
                scratch.update(symbols)
                found += filter(None, each)
    checks: dict[int, list[n.Check]] = defaultdict(list)
    doubtful = {walk.root(read.expr) for read in found}
    for read in found:
        place = next((each for each in read.path if isinstance(each, n.Where)), read.path[-1])
        checks[id(place)].append(_check(read, doubtful))

    def checked(body: n.Body) -> Iterator[n.Stmt]:
        for stmt in body:
            yield from dict.fromkeys(checks.get(id(stmt), ()))
            if isinstance(stmt, n.Assign) and build.emptied(stmt) in scratch:
                stmt = walk.changed(stmt, value=build.mark(stmt.target.type))
            yield walk.map_bodies(stmt, checked)

    if not scratch:
        return program
    procedures = {key: walk.changed(each, body=tuple(checked(each.body))) for key, each in program.procedures.items()}
    for symbol in scratch:
        symbol.scratch = True
    return build.with_procedures(program, procedures)


def _check(read: Read, doubtful: set[n.Symbol | None]) -> n.Check:
    """Of two operands that have no value, neither may excuse the other."""
    masks, after = (
        [x for x in each if doubtful.isdisjoint(walk.symbols(x))] for each in (read.use.masks, read.use.after)
    )
    test = build.connect("and", [*(x for x in masks if x.rank == read.expr.rank), build.is_marked(read.expr)])
    tests = [*read.use.before, intrinsics.make("any", test) if test.rank else test, *after]
    message = f"{walk.full_name(read.scratch)} is used, but this trip of the loop has not set it"
    way = "Set it in every trip, or pass --zero-locals to keep the value from the trip before"
    return n.Check(build.connect("and", tests), f"{message}. {way}", pos=read.path[-1].pos)


class _Doubts(Dependences):
    """Trusts all that may be scratch, and notes where nothing else would have done."""

    def __init__(self, program: n.Program, effects: Effects) -> None:
        super().__init__(program, effects, for_arrays=True)
        self._trusted: list[n.Symbol] = []

    def is_scratch(self, loop: n.Do, symbol: n.Symbol, procedure: n.Procedure, live: bool) -> bool:
        found = symbol.type in _MARKED and self.may_be_scratch(loop, symbol, procedure, live)
        self._trusted += [symbol] * found
        return found

    def of(self, loop: n.Do, procedure: n.Procedure) -> list[n.Symbol]:
        """The variables that alone keep the trips from running at once."""
        outputs = [walk.root(actual) for formal, actual in self.effects.arguments(loop) if formal.intent == "out"]
        if not outputs or {*filter(None, outputs)}.isdisjoint(map(build.emptied, walk.statements(procedure.body))):
            return []
        live, written = self.liveness(procedure).after(loop), self.effects.of(loop).writes
        self._trusted = []
        leaves = any(jump != n.Cycle(loop.name) for jump in walk.jumps_out(loop.body))
        if leaves or any(symbol.type.base is n.Base.CHARACTER and symbol in live for symbol in written):
            # Such a loop may run at once too: its statuses and other results are sorted out afterwards.
            kept = {s for s in written if s in live and not self.is_scratch(loop, s, procedure, True) and s.rank}
            kind = self.by_variables(loop, procedure, kept)
        else:
            kind = self.classify(loop, procedure)
        return list(dict.fromkeys(self._trusted)) if kind.independent else []


class _Uses:
    def __init__(self, effects: Effects) -> None:
        self.effects, self.flow, self.hiding = effects, Flow(effects), Hiding(effects)

    def follow(
        self, symbol: n.Symbol, procedure: n.Procedure, scratch: n.Symbol, seen: set[n.Symbol]
    ) -> Iterator[Read | None]:
        """The reads to check, of a variable that may hold the marks of `scratch`. None is one that cannot be."""
        if symbol in seen or not self.hiding.hides(symbol):
            return
        seen.add(symbol)
        sizing = self.effects.reads(sizes((*formals(procedure), *procedure.locals)))
        if procedure.replacement or any(access.symbol is symbol for access in sizing):
            yield None
        for path in walk.paths(procedure.body, lambda stmt: symbol in self.effects.of(stmt).reads):
            stmt, direct = walk.header(path[-1]), list[n.Expr | None]()
            measured = {id(call.args[0]) for call in walk.find(stmt, n.Intrinsic) if call.name in SHAPE_INQUIRIES}
            for access in (x for x in self.effects.accesses(path[-1]) if x.symbol is symbol and not x.write):
                if not access.callee or not access.formal:
                    direct += [access.expr] * (id(access.expr) not in measured)
                elif access.formal in self.flow.procedure(access.callee)[0]:
                    yield from self.follow(access.formal, access.callee, scratch, seen)
            if direct and (copy := _copy(stmt, symbol, procedure)):
                yield from self.follow(copy, procedure, scratch, seen)
            elif direct and not isinstance(stmt, n.Check) and not self._shows(symbol, stmt):
                yield from self._reads(path, symbol, direct, scratch)

    def _reads(
        self, path: list[n.Stmt], symbol: n.Symbol, direct: list[n.Expr | None], scratch: n.Symbol
    ) -> Iterator[Read | None]:
        stmt, use = path[-1], Use()
        for where in (each for each in path[:-1] if isinstance(each, n.Where)):  # the check goes before it
            tests = [x for x in walk.walk(stmt) if isinstance(x, n.Expr) and x.type.base not in n.REALS]
            if where is not path[-2] or self.effects.of(where).writes.keys() & {symbol, *walk.symbols(tests)}:
                yield None
            use = use.where(where.mask if any(stmt is each for each in where.body) else build.negate(where.mask))
        targets = {id(access.expr) for access in self.effects.accesses(stmt) if access.write}
        found = [
            Read(scratch, path, x, how) for each, x, how in reads(walk.header(stmt), use, targets) if each is symbol
        ]
        yield from found
        if isinstance(stmt, n.While) or not {read.expr for read in found}.issuperset(direct):
            yield None

    def _shows(self, symbol: n.Symbol, stmt: n.Stmt) -> bool:
        """Whether a NaN in it stays one through this statement, and ever after."""
        target = walk.root(stmt.target) if isinstance(stmt, n.Assign) and not walk.holds(stmt, n.FunctionCall) else None
        return bool(target and not self.hiding.hides(target)) and symbol not in self.hiding.decided_by(stmt)


def _copy(stmt: n.Stmt, symbol: n.Symbol, procedure: n.Procedure) -> n.Symbol | None:
    """The local that gets a copy of an array, marks and all: models copy much that they never set."""
    if not isinstance(stmt, n.Assign) or not stmt.value.rank or walk.root(stmt.value) is not symbol:
        return None
    target, places = walk.root(stmt.target), (walk.subscripts_in(stmt.target), walk.subscripts_in(stmt.value))
    own = target and target in procedure.locals and target.storage is n.Storage.LOCAL
    return target if own and symbol not in walk.symbols(places) else None
