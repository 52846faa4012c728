"""Prepares the loops that JAX differentiates at their solution: searches, and those marked as implicit.

A search also stores its residuals. An implicit loop gains a flag that makes a trip go on as if it had not converged.
Neither changes a value.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import permutations
from statistics import mode
from typing import Any

from fgpt.ir import build, walk
from fgpt.ir import nodes as n
from fgpt.ir.analysis.directives import Directives, directives_of
from fgpt.ir.analysis.effects import Effects, callees
from fgpt.ir.analysis.logic import conjuncts
from fgpt.ir.analysis.solvers import convergence
from fgpt.ir.analysis.solvers.brackets import searches_by_recursion
from fgpt.ir.analysis.solvers.searches import Search, find_search
from fgpt.ir.analysis.solvers.trip import Loop, Site, Trip
from fgpt.ir.errors import Position

Symbols = tuple[n.Symbol, ...]
_SKIPPED = "a test before it found that it had converged, and skipped it"
_RECURSION = "it is a recursion"


@dataclass(frozen=True)
class Root:
    """The `points` close in on a zero of one of the `residuals`, or on an extremum."""

    points: Symbols
    residuals: Symbols
    extremum: bool
    entered: n.Expr | None = None  # the rest of the loop's condition, if that asks whether a residual is small


@dataclass(frozen=True)
class FixedPoint:
    marked: bool  # if not, only a run that converges within a few trips is differentiated at its solution
    settled: n.Symbol | None  # while it is true, a trip ignores the tests for convergence
    entered: n.Expr  # the loop's condition without those tests
    doubtful: bool  # a flag in the condition may keep a point out for another reason
    flags: Symbols
    alternating: bool  # an integer may send every other trip to other unknowns
    solution: Symbols  # these two are empty unless the residual is updated, as in conjugate gradients
    residual: Symbols
    # The rest lets a run find out whether an unmarked loop is a solver.
    unknowns: Symbols = ()
    tolerance: float = 0.0
    unmet: n.Symbol | None = None  # the loop's condition, on the values with which a trip starts


@dataclass(frozen=True)
class Underivable:
    """A search whose solution has no derivative that fgpt can give."""

    points: Symbols
    obstacle: str
    inputs: Symbols = ()  # if given, the loop takes no trip: it only marks a path that skips the real one

    @staticmethod
    def message(site: str, obstacle: str) -> str:
        hint = "Write it as a plain bisection or Newton iteration, or --replace the routine."
        hint += " If the loop is no search, mark it --explicit." * (obstacle != _RECURSION)
        hint = "Leave that test to the loop itself." if obstacle == _SKIPPED else hint
        return f"{site}: this loop cannot be differentiated at its solution, since {obstacle}. {hint}"


Solver = Root | FixedPoint | Underivable
Solvers = dict[tuple[str, str], Solver]  # by procedure key and loop name


def mark_solvers(
    procedure: n.Procedure, effects: Effects, directives: dict[Position, Directives], solvers: Solvers
) -> n.Procedure:
    """Adds those that it finds to `solvers`."""
    given = directives_of(procedure, directives)
    ends = walk.holds(procedure, n.While, n.Exit, n.Return) and walk.holds(procedure, n.Do, n.While)
    limits = convergence.greatest_given(procedure, effects) if ends else {}
    new, found = effects.kept(
        procedure, f"solvers {given} {limits}", lambda: _marked(procedure, effects, given, limits)
    )
    solvers.update({(procedure.key, name): solver for name, solver in found.items()})
    return new or procedure


def _marked(
    procedure: n.Procedure, effects: Effects, given: dict[str, Directives], limits: dict[n.Symbol, float]
) -> tuple[n.Procedure | None, dict[str, Solver]]:
    marker = _Marker(procedure)
    explicit = {name for name, said in given.items() if said.explicit}
    for loop in reversed(walk.loops_of(procedure.body)):
        implicit = given.get(loop.name, Directives()).implicit
        if loop.name in explicit or not (implicit or may_iterate(loop, effects)):
            continue
        searches = {name for name, solver in marker.solvers.items() if not isinstance(solver, FixedPoint)}
        trip = Trip(loop, procedure, effects, searches | explicit)
        if search := find_search(trip):
            marker.solvers[loop.name] = marker.search(trip, search)
        elif convergence.has_clock(trip):
            continue
        elif implicit:
            marker.solvers[loop.name] = marker.fixed_point(trip)
            marker.guard_skips(trip)
        elif convergence.may_rest(trip, tolerance := convergence.widest_tolerance(trip, limits)):
            marker.solvers[loop.name] = marker.unmarked(trip, tolerance)
    if searches_by_recursion(procedure, effects):
        marker.guard_recursion(effects)
    return marker.scope.finish(marker.rewrite(procedure.body)) if marker.solvers else None, marker.solvers


def may_iterate(loop: Loop, effects: Effects) -> bool:
    """A loop that stores to a new element of a real array on every trip goes over points or levels."""
    if not any(symbol.type.base is n.Base.REAL for symbol in effects.of(loop).writes):
        return False
    return not isinstance(loop, n.Do) or not any(
        isinstance(stmt, n.Assign) and loop.var.symbol in walk.symbols(stmt.target) and walk.root(stmt.target) in reads
        for reads in [effects.of(loop).reads]
        for stmt in walk.statements(loop.body)
    )


class _Marker:
    def __init__(self, procedure: n.Procedure) -> None:
        self.scope = build.Scope(procedure)
        self.solvers: dict[str, Solver] = {}
        # By the identity of a statement, or of a comparison.
        self.before: dict[int, list[n.Stmt]] = defaultdict(list)
        self.after: dict[int, list[n.Stmt]] = defaultdict(list)
        self.first: dict[int, list[n.Stmt]] = defaultdict(list)
        self.otherwise: dict[int, list[n.Stmt]] = defaultdict(list)
        self.forced: dict[int, tuple[n.Var, bool]] = {}

    def rewrite(self, body: n.Body) -> n.Body:
        out: list[n.Stmt] = []
        for stmt in body:
            new = walk.map_bodies(walk.map_expressions(stmt, self._force) if self.forced else stmt, self.rewrite)
            if isinstance(new, n.Do | n.While | n.If):
                new = replace(new, body=(*self.first[id(stmt)], *new.body))
            if isinstance(new, n.If):
                new = replace(new, otherwise=(*self.otherwise[id(stmt)], *new.otherwise))
            out += (*self.before[id(stmt)], new, *self.after[id(stmt)])
        return tuple(out)

    def _force(self, expr: Any) -> Any:
        if id(expr) not in self.forced:
            return walk.map_children(expr, self._force)
        settled, outcome = self.forced[id(expr)]
        return build.connect(*(("or", [expr, settled]) if outcome else ("and", [expr, build.negate(settled)])))

    def _carry(self, loop: Loop, variable: n.Expr, value: n.Expr) -> None:
        """The assignment after the loop keeps the variable alive, so that each trip hands it on."""
        self.before[id(loop)].append(n.Assign(variable, value, pos=loop.pos))
        self.after[id(loop)].append(n.Assign(variable, variable, pos=loop.pos))

    # ------------------------------------------------------------ searches

    def search(self, trip: Trip, search: Search) -> Solver:
        named = tuple({cell[0]: None for cell in search.points})
        elements = {cell: trip.element(cell) for cell in search.points}
        ranks = [0 if element else cell[0].rank for cell, element in elements.items()]
        # A point of another rank only holds a copy of the trial point. If it is more, the run-time check fails.
        rank = mode(ranks)
        cells = [cell for cell, own in zip(elements, ranks, strict=True) if own == rank]
        places = [_place(trip, site, named, rank) for site in search.residuals]
        like = cells[0][0] if rank else None
        if search.obstacle or None in places or (like and like.dims[-1].assumed_size):
            return Underivable(named, search.obstacle or "its residuals cannot be matched with the points it tries")
        if like and any(constant for _, constant in cells):
            return Underivable(named, "the ends of its brackets are columns of one array")
        points = [self._stand_in(trip, element) if (element := elements[cell]) else cell[0] for cell in cells]
        residuals = []
        for site, subscripts in zip(search.residuals, places, strict=True):
            residual = self._residual(trip, like, site.expr.type)
            target = n.Index(residual, subscripts) if subscripts else residual
            store = n.Assign(target, build.convert(site.expr, residual.type), pos=site.stmt.pos)
            heading = isinstance(site.stmt, n.While) and not site.after
            (self.first if heading else self.after if site.after else self.before)[id(site.stmt)].append(store)
            residuals.append(residual.symbol)
        entered = _split_condition(trip)[0] if convergence.tests_residual_first(trip, search.points) else None
        return Root(tuple(points), tuple(residuals), search.extremum, entered)

    def _residual(self, trip: Trip, like: n.Symbol | None, type: n.Type) -> n.Var:
        """A new scalar, or an array like one of the points, of which the loop uses the same part."""
        if like and not like.dims[0].lower:
            variable = self.scope.array("residual", like.type, like.rank)
            self._carry(trip.loop, variable, n.Var(like))
            return variable
        dims = [n.Dim(dim.lower, build.upper(n.Var(like), i)) for i, dim in enumerate(like.dims)] if like else []
        variable = self.scope.variable("residual", type, tuple(dims))
        part = trip.part(like) if like else ()
        self._carry(trip.loop, n.Index(variable, part) if part else variable, n.Literal(0.0, type))
        return variable

    def _stand_in(self, trip: Trip, element: n.Index) -> n.Symbol:
        """A scalar that carries one element of an array from trip to trip."""
        loop, array = trip.loop, walk.root(element)
        assert array
        scalar = self.scope.variable(array.name, element.type)
        self._carry(loop, scalar, element)
        self.first[id(loop)].insert(0, n.Assign(element, scalar, pos=loop.pos))
        for stmt in walk.statements(loop.body):
            if any(access.write and access.expr == element for access in trip.effects.accesses(stmt)):
                self.after[id(stmt)].append(n.Assign(scalar, element, pos=stmt.pos))
        return scalar.symbol

    # ------------------------------------------------------------ fixed points

    def fixed_point(self, trip: Trip) -> FixedPoint:
        loop, settled = trip.loop, None
        if tests := [*convergence.gates(trip), *_exits(loop)]:
            flag = self.scope.variable("settled", n.LOGICAL)
            self._carry(loop, flag, build.FALSE)
            self.first[id(loop)].append(n.Assign(flag, flag, pos=loop.pos))
            self.forced |= {id(test): (flag, outcome) for test, outcome in tests}
            settled = flag.symbol
        entered, tested = _split_condition(trip)
        doubtful = any(symbol.type.base is n.Base.LOGICAL for symbol in tested)
        solution, residual = map(tuple, convergence.updated_residual(trip))
        flags, alternating = tuple(convergence.flags(trip)), convergence.alternates(trip)
        return FixedPoint(True, settled, entered, doubtful, flags, alternating, solution, residual)

    def unmarked(self, trip: Trip, tolerance: float) -> FixedPoint:
        loop, found = trip.loop, replace(self.fixed_point(trip), marked=False)
        if convergence.is_krylov(trip):
            return found
        unknowns = tuple({cell[0]: None for cell in convergence.unknowns(trip)})
        if isinstance(loop, n.While) and walk.symbols(loop.condition).keys() & unknowns:
            unmet = self.scope.variable("unmet", n.LOGICAL)
            self._carry(loop, unmet, build.FALSE)
            self.first[id(loop)].append(n.Assign(unmet, loop.condition, pos=loop.pos))
            found = replace(found, unmet=unmet.symbol)
        return replace(found, solution=(), residual=(), unknowns=unknowns, tolerance=tolerance)

    def guard_skips(self, trip: Trip) -> None:
        """Where a test like the loop's own skips it, the solution's derivative cannot be had."""
        loop, everything = trip.loop, list(walk.statements(self.scope.procedure.body))
        limits = [value.site.expr for value in convergence.tolerances(trip) if value.site]
        unknowns = tuple({cell[0]: None for cell in trip.carried})
        inputs = tuple(trip.effects.of(loop).reads)
        for stmt in everything[: next(i for i, each in enumerate(everything) if each is loop)]:
            tests = walk.find(stmt.condition, n.Binary) if isinstance(stmt, n.If) else ()
            sides = (pair for t in tests if t.op in n.COMPARISONS for pair in permutations((t.left, t.right)))
            sizes = [size for size, limit in sides if limit in limits]
            if not isinstance(stmt, n.If) or not walk.symbols(sizes).keys() & trip.effects.of(loop).writes.keys():
                continue
            if any(each is loop for each in walk.statements(stmt.body)):
                self.otherwise[id(stmt)].append(self._mark(Underivable(unknowns, _SKIPPED, inputs), loop.pos))
            elif _holds(stmt, loop) or any(isinstance(each, n.Return | n.Exit | n.Cycle) for each in stmt.body):
                self.first[id(stmt)].append(self._mark(Underivable(unknowns, _SKIPPED, inputs), loop.pos))

    def guard_recursion(self, effects: Effects) -> None:
        """What the recursive calls of a search give back has no derivative."""
        procedure = self.scope.procedure
        inputs = tuple(effects.procedure(procedure).reads)
        for stmt in walk.statements(procedure.body, n.ProcedureRef):
            if isinstance(stmt, n.Assign | n.Call) and effects.recursive.intersection(callees(stmt)):
                results = tuple(s for s in effects.of(stmt).writes if s.type.base is n.Base.REAL)
                self.after[id(stmt)].append(self._mark(Underivable(results, _RECURSION, inputs), stmt.pos))

    def _mark(self, solver: Underivable, pos: Position) -> n.While:
        name = self.scope.name("skipped")
        self.solvers[name] = solver
        touches = tuple(n.Assign(n.Var(s), n.Var(s), pos=pos) for s in solver.points if not s.allocatable)
        return n.While(build.FALSE, touches, name, pos=pos)


def _split_condition(trip: Trip) -> tuple[n.Expr, list[n.Symbol]]:
    """The loop's condition without its tests for convergence, and the variables that change in those."""
    loop, written = trip.loop, trip.effects.of(trip.loop).writes
    parts = list(conjuncts(loop.condition)) if isinstance(loop, n.While) else []
    changing = [[s for s in walk.symbols(part) if s in written and s.type.base is not n.Base.INTEGER] for part in parts]
    others = [part for part, tested in zip(parts, changing, strict=True) if not tested]
    return build.connect("and", others), [symbol for tested in changing for symbol in tested]


def _exits(loop: Loop) -> Iterator[tuple[n.Expr, bool]]:
    """The conditions that end the loop from inside, and the outcome with which it goes on."""
    inner = {stmt.name for stmt in walk.statements(loop.body) if isinstance(stmt, n.Do | n.While | n.Block)}

    def leaves(body: n.Body) -> bool:
        return any(isinstance(s, n.Return) or (isinstance(s, n.Exit) and s.name not in inner) for s in body)

    for stmt in walk.statements(loop.body):
        if isinstance(stmt, n.If):
            again = leaves(loop.body) and n.Cycle(loop.name) in stmt.body and stmt in loop.body[-2:]
            if leaves(stmt.body) or leaves(stmt.otherwise) or again:
                yield stmt.condition, not leaves(stmt.body)


def _place(trip: Trip, site: Site, points: Symbols, rank: int) -> tuple[n.Expr | n.Range, ...] | None:
    """The subscripts of the points that a residual belongs to. The run-time support checks this guess."""
    if not rank:
        return None if site.expr.rank else ()
    around = [s for s in walk.statements(trip.loop.body) if isinstance(s, n.Do) and _holds(s, site.stmt)]
    counters = {loop.var.symbol for loop in around}
    nearby: list[Any] = [site.expr, walk.header(site.stmt), *(loop.body for loop in reversed(around))]
    nearby += [] if around else [trip.loop.body]
    written = trip.effects.of(trip.loop).writes
    found = [
        element
        for element in walk.find(nearby, n.Index)
        if len(element.subscripts) == rank
        and element.rank == site.expr.rank
        and walk.symbols(element.subscripts).keys() & written <= counters
        and (element.rank or walk.symbols(element.subscripts).keys() & counters)
    ]
    own = [element for element in found if walk.root(element) in points]
    if site.expr.rank == rank and not own:
        return ()
    return (own or found)[0].subscripts if found else None


def _holds(outer: n.Stmt, inner: n.Stmt) -> bool:
    return any(stmt is inner for body in walk.bodies(outer) for stmt in walk.statements(body))
