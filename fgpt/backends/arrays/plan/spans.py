"""Fixed bounds for a loop whose own depend on the data, from the arrays that its counter must stay inside."""

from collections.abc import Iterator, Set
from dataclasses import dataclass

from fgpt.backends.arrays.plan.place import Place
from fgpt.backends.arrays.plan.references import stored_upper
from fgpt.backends.arrays.plan.scope import Ranges
from fgpt.ir import build, intrinsics
from fgpt.ir import nodes as n
from fgpt.ir.affine import difference, linear
from fgpt.ir.analysis.lowered_ranges import evaluated
from fgpt.ir.walk import bodies, find, full_name, header, symbols

Ends = tuple[n.Expr, n.Expr]


@dataclass(frozen=True)
class Span:
    """Fixed bounds for a counted loop. Where its own are not, `inside` tells the trips that really happen."""

    start: n.Expr
    stop: n.Expr
    step: n.Expr
    inside: n.Expr | None = None
    checks: tuple[n.Check, ...] = ()  # for after the loop: that it has left out no trips

    @property
    def bounds(self) -> tuple[n.Expr, n.Expr, n.Expr]:
        return self.start, self.stop, self.step

    def ranges(self, at: Place, loop: n.Do) -> Ranges:
        step = linear(self.step).value
        low, high = [linear(self.start), linear(self.stop)][:: 1 if (step or 0) > 0 else -1]
        return (*at.scope.ranges, (loop.var.symbol, low, high)) if step else at.scope.ranges


def span(at: Place, loop: n.Do) -> Span | None:
    start, stop, step = (at.of(bound) for bound in (loop.start, loop.stop, loop.step))
    if start.fixed and stop.fixed and step.fixed:
        return Span(loop.start, loop.stop, loop.step)
    stride = linear(loop.step).value
    if not stride or not (abs(stride) == 1 or start.fixed) or not (found := _limits(at, loop)):
        return None
    (first, last), array = found[0][:: 1 if stride > 0 else -1], found[1]
    after, before = (">=", "<=")[:: 1 if stride > 0 else -1]
    tests, checks = [], []
    if not start.fixed:
        tests.append(n.Binary(after, loop.var, loop.start))
        checks += [_overrun(loop, array, loop.start, first, stride < 0)] if array else []
    if not stop.fixed:
        tests.append(n.Binary(before, loop.var, loop.stop))
        steps = build.subtract(build.trips(loop.start, loop.stop, loop.step), 1)
        final = build.add(loop.start, build.multiply(steps, stride))
        checks += [_overrun(loop, array, final, last, stride > 0, *filter(None, [loop.running]))] if array else []
    first, last = loop.start if start.fixed else first, loop.stop if stop.fixed else last
    return Span(first, last, loop.step, build.connect("and", tests), tuple(checks))


def _limits(at: Place, loop: n.Do) -> tuple[Ends, n.Symbol | None] | None:
    """The least and greatest value of the counter on any trip that does something.

    Also an array that every trip uses, if no check keeps the loop's own bounds inside it.
    """
    certain = [each for stmt in _acting(loop.body) for each in _of_statement(at, loop, stmt)]
    for ends, index in sorted(certain, key=lambda each: bool(each[1].or_nan)):
        assert isinstance(index.base, n.Var)
        padded = at.known(index.base.symbol).padded
        checked = not (index.or_nan or padded or loop.running or linear(loop.step).value not in (1, -1))
        return ends, None if checked else index.base.symbol
    for low, high in _of_body(at, loop, loop.body):
        # Only a trip outside can tell whether it would use the arrays there, so one on each side is kept.
        doubts = [*find(loop.body, n.Check), *(index.subscripts for index in find(loop.body, n.Index) if index.or_nan)]
        margin = int(loop.var.symbol in symbols(doubts))
        return (build.subtract(low, margin), build.add(high, margin)), None
    return None


def _overrun(loop: n.Do, array: n.Symbol, bound: n.Expr, end: n.Expr, rising: bool, *more: n.Expr) -> n.Check:
    """That a loop which makes any trips does not pass an end of its span."""
    runs = n.Binary("<=" if (linear(loop.step).value or 0) > 0 else ">=", loop.start, loop.stop)
    fails = build.connect("and", [*more, runs, n.Binary(">" if rising else "<", bound, end)])
    return n.Check(fails, f"a subscript of {full_name(array)} is out of range in this loop", pos=loop.pos)


def _acting(body: n.Body) -> list[n.Stmt]:
    return [stmt for stmt in body if not isinstance(stmt, n.Comment | n.Check)]


def greatest_extent(at: Place, extent: n.Expr) -> n.Expr | None:
    """A fixed limit on a work array's extent, if the procedure surely counts that far through one of its arguments."""
    written = at.effects.of(at.procedure.body).writes.keys()
    for loop in at.procedure.body:
        if not isinstance(loop, n.Do) or loop.running or linear(loop.step).value != 1:
            continue
        start, gap = linear(loop.start).value, difference(extent, loop.stop)
        if start is None or gap is None or symbols(loop.stop).keys() & written:
            continue
        given = {symbol for symbol in at.procedure.args if not symbol.allocatable}
        for stmt in _acting(loop.body):
            for (_, last), _ in _of_statement(at, loop, stmt, given, written):
                return build.add(intrinsics.make("max", last, build.integer(start - 1, last.type)), gap)
    return None


def _of_body(at: Place, loop: n.Do, body: n.Body) -> list[Ends]:
    acting = _acting(body)
    certain = [ends for stmt in acting for ends, _ in _of_statement(at, loop, stmt)]
    if certain or not acting:
        return certain
    # Otherwise every statement must do nothing outside the same bounds.
    inner = [part for stmt in acting for part in bodies(stmt) if part]
    if not inner or not all(isinstance(stmt, n.If | n.Do | n.Block) or _is_idle(at, loop, stmt) for stmt in acting):
        return []
    each = [_of_body(at, loop, part) for part in inner if not all(_is_idle(at, loop, stmt) for stmt in part)]
    return [ends for ends in each[0] if all(ends in others for others in each[1:])] if each else []


def _is_idle(at: Place, loop: n.Do, stmt: n.Stmt) -> bool:
    """Whether it only sets a scalar that no later trip, and nothing after the loop, reads."""
    if isinstance(stmt, n.Comment | n.Check):
        return True
    if not isinstance(stmt, n.Assign) or not isinstance(stmt.target, n.Var):
        return False
    live = at.context.liveness(at.procedure)
    return stmt.target.symbol not in live.after(loop) | live.before(loop.body[0]) | {*symbols(loop.running)}


def _of_statement(
    at: Place, loop: n.Do, stmt: n.Stmt, arrays: Set[n.Symbol] | None = None, unknown: Set[n.Symbol] = frozenset()
) -> Iterator[tuple[Ends, n.Index]]:
    effect = at.effects.of(loop)
    for index in evaluated(header(stmt)):
        if not isinstance(index.base, n.Var) or index.base.symbol in effect.reshapes:
            continue
        if arrays is not None and index.base.symbol not in arrays:
            continue
        if isinstance(stmt, n.Call) and not index.rank:
            continue  # it may only mark where an empty argument starts
        for dimension, subscript in enumerate(index.subscripts):
            parts = (
                linear(subscript, False).split(loop.var.symbol)
                if isinstance(subscript, n.Expr) and not subscript.rank
                else None
            )
            if not parts or abs(parts[0]) != 1 or parts[1].symbols() & {*effect.writes, *unknown}:
                continue
            low = index.base.symbol.dims[dimension].lower or build.ONE
            bounds = (low, stored_upper(at, index.base, dimension))[:: parts[0]]
            first, last = (((linear(bound, False) - parts[1]) * parts[0]).expr(loop.var.type) for bound in bounds)
            if at.of(first).fixed and at.of(last).fixed:
                yield (first, last), index
