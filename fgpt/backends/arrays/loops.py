"""Chooses the form of each loop, and writes those that stay Python loops."""

from __future__ import annotations

from dataclasses import dataclass, replace

from fgpt.backends.arrays import carries, expressions, implicit, lanes, references, scans, statements
from fgpt.backends.arrays import code as c
from fgpt.backends.arrays import values as v
from fgpt.backends.arrays.frame import Frame
from fgpt.backends.arrays.hulls import hull, overrun
from fgpt.backends.arrays.values import Facts, Value
from fgpt.backends.python.methods import place
from fgpt.ir import build
from fgpt.ir import nodes as n
from fgpt.ir.affine import linear
from fgpt.ir.walk import symbols

_UNROLLED = 48  # the largest weight, over all its trips, of a loop of at most `_FEW` trips that JAX unrolls
_FEW = 6


@dataclass(frozen=True)
class Span:
    """Fixed bounds for a counted loop. Where its own are not, `inside` tells the trips that really happen."""

    start: n.Expr
    stop: n.Expr
    step: n.Expr
    inside: n.Expr | None = None
    checks: tuple[n.Check, ...] = ()  # for after the loop: that it has left out no trips

    def steps(self, frame: Frame) -> c.Code:
        return c.call("range", *references.range_arguments(frame, self.start, self.stop, self.step))

    def counting(self, frame: Frame, loop: n.Do) -> object:
        step = linear(self.step).value
        ends = [linear(self.start), linear(self.stop)][:: 1 if (step or 0) > 0 else -1]
        known = ((loop.var.symbol, ends[0], ends[1]),) if step else ()
        return (*frame.ranges, *known)


def loop(frame: Frame, stmt: n.Do | n.While) -> None:
    if isinstance(stmt, n.While):
        compiled = implicit.only_marks(frame, stmt) or (
            _is_traced(frame, stmt) and _tried(frame, stmt, lambda: scans.iterate(frame, stmt))
        )
        if not compiled:
            _python_while(frame, stmt)
        implicit.refuse_derivative(frame, stmt, compiled)
        return
    span = _span(frame, stmt)
    if span is None or (span.inside and implicit.is_solved(frame, stmt)):
        statements.rewrite(frame, *frame.unit.as_while(frame, stmt))
    elif not lanes.vectorise(frame, stmt, span):
        _explain(frame, stmt, "lanes", "Trip by trip")
        compiled = _is_traced(frame, stmt) and not _is_short(frame, stmt, span)
        compiled = compiled and _tried(frame, stmt, lambda: scans.counted(frame, stmt, span))
        if not compiled:
            _explain(frame, stmt, "traced", "Unrolled")
            _python_for(frame, stmt, span)
        implicit.refuse_derivative(frame, stmt, compiled)
    statements.body(frame, span.checks if span else ())
    frame.facts.pop(stmt.var.symbol, None)


def _explain(frame: Frame, stmt: n.Do, form: str, outcome: str) -> None:
    if error := frame.demoted.get((id(stmt), form, frame.axes)):
        frame.out.append(c.Note(f"{outcome}, since {error.what} varies{place(error.pos)}."))


def _tried(frame: Frame, stmt: n.Stmt, attempt: object) -> bool:
    return carries.tried(frame, stmt, "traced", attempt, lambda error: error.traced)  # type: ignore[arg-type]


def _span(frame: Frame, stmt: n.Do) -> Span | None:
    start, stop, step = (expressions.value(frame, bound) for bound in (stmt.start, stmt.stop, stmt.step))
    if start.fixed and stop.fixed and step.fixed:
        return Span(stmt.start, stmt.stop, stmt.step)
    stride = linear(stmt.step).value
    ends = hull(frame, stmt) if stride == 1 or stride == -1 or (stride and start.fixed) else None
    if ends is None or stride is None:
        return None
    first, last = (ends.low, ends.high)[:: 1 if stride > 0 else -1]
    checks = []
    if ends.array and not start.fixed:
        checks.append(overrun(stmt, ends.array, stmt.start, first, stride < 0))
    if ends.array and not stop.fixed:
        final = build.add(
            stmt.start, build.multiply(build.subtract(build.trips(stmt.start, stmt.stop, stmt.step), 1), stride)
        )
        checks.append(overrun(stmt, ends.array, final, last, stride > 0, *filter(None, [stmt.running])))
    tests = [
        n.Binary(op, stmt.var, bound)
        for op, bound, value in zip(
            (">=", "<=")[:: 1 if stride > 0 else -1], (stmt.start, stmt.stop), (start, stop), strict=True
        )
        if not value.fixed
    ]
    first, last = stmt.start if start.fixed else first, stmt.stop if stop.fixed else last
    return Span(first, last, stmt.step, build.connect("and", tests), tuple(checks))


def _is_traced(frame: Frame, stmt: n.Do | n.While) -> bool:
    """Whether a Python loop would add operations to the JAX program on every trip."""
    if not frame.jax:
        return False
    effect = frame.effects.of(stmt)
    if "io" in effect.actions or any(
        s in frame.unit.needed and frame.is_kept(s, frame.live.after(stmt)) for s in effect.writes
    ):
        return False
    touched = (frame.facts.get(symbol) for symbol in (*effect.reads, *effect.writes))
    sliced = any(s in levels.arrays for levels in frame.levels for s in (*effect.reads, *effect.writes))
    return (
        bool(frame.mask and frame.mask.traced)
        or sliced
        or "replaced" in effect.actions
        or any(f and f.traced for f in touched)
    )


def _is_short(frame: Frame, stmt: n.Do, span: Span) -> bool:
    trips = linear(build.trips(span.start, span.stop, span.step)).value
    if trips is None or implicit.is_solved(frame, stmt):
        return False
    return trips <= 1 or (trips <= _FEW and trips * frame.unit.weight(stmt.body) <= _UNROLLED)


def at_head(frame: Frame, stmt: n.Do | n.While) -> frozenset[n.Symbol]:
    """What is needed between two trips."""
    test = stmt.condition if isinstance(stmt, n.While) else stmt.running
    needed = frame.live.after(stmt).union(symbols(test), frame.live.before(stmt.body[0]) if stmt.body else ())
    return needed - {stmt.var.symbol} if isinstance(stmt, n.Do) else needed


def trip(frame: Frame, stmt: n.Do, span: Span, may_break: bool) -> None:
    """The body of a counted loop, for the lanes that take this trip."""
    mask, waiting = frame.mask, frame.live.after(stmt)
    running = stmt.running and expressions.value(frame, stmt.running)
    if running and not running.fixed:
        mask = frame.hold_mask(v.both(mask, running), id(stmt))
        if may_break and not mask.traced:
            frame.out.append(c.Branch(c.unary("not", c.call(c.attribute(mask.code, "any"))), (c.BREAK,)))
    elif running:
        frame.out.append(c.Branch(v.negation(running).code, (c.BREAK,)))
    if span.inside:
        mask = frame.hold_mask(v.both(mask, expressions.value(frame, span.inside)), id(stmt), "inside")
        waiting |= frame.live.before(stmt)
    with frame.masked(mask, waiting if mask is not frame.mask else ()), frame.using(ranges=span.counting(frame, stmt)):
        statements.body(frame, stmt.body)


def _python_for(frame: Frame, stmt: n.Do, span: Span) -> None:
    def run() -> None:
        frame.facts[stmt.var.symbol] = Facts()
        if stmt.var.type != n.INTEGER:
            frame.bind(counter, v.cast(c.name(counter), stmt.var.type))
        trip(frame, stmt, span, may_break=True)

    counter, steps = frame.name(stmt.var.symbol), span.steps(frame)
    suite = carries.settle(frame, stmt, stmt.body, carries.kept(frame, stmt.body, at_head(frame, stmt), True), run)
    frame.out.append(c.Loop(steps, suite, counter))


def _python_while(frame: Frame, stmt: n.While) -> None:
    """The test is the first thing in the body, since it may need statements of its own."""
    outer, active = frame.mask, frame.unit.flag(stmt)
    mask: list[Value] = []

    def run() -> None:
        condition = expressions.value(frame, stmt.condition)
        if condition.traced:
            raise v.Varies("the number of trips of this loop", traced=True)
        mask.clear()
        if condition.lanes:
            mask.append(v.both(frame.stored(active), condition))
            frame.bind(frame.name(active), mask[0].code)
            frame.facts[active] = Facts(mask[0].lanes)
            condition = replace(condition, code=c.call(c.attribute(frame.stored(active).code, "any")), axes=())
        frame.out.append(c.Branch(v.negation(condition).code, (c.BREAK,)))
        with frame.masked(frame.stored(active) if mask else outer, frame.live.after(stmt) if mask else ()):
            statements.body(frame, stmt.body)

    frame.bind(frame.name(active), outer.code if outer and not outer.traced else c.text(True), spare=True)
    frame.facts[active] = Facts(outer.lanes if outer and not outer.traced else ())
    carried = [*carries.kept(frame, stmt.body, at_head(frame, stmt), True), active]
    suite = carries.settle(frame, stmt, stmt.body, carried, run)
    if mask and outer and outer.traced:
        raise v.Varies("the number of trips of this loop", lanes=mask[0].lanes)
    del frame.facts[active]
    first = suite[0]
    if isinstance(first, c.Branch) and first.body == (c.BREAK,) and first.test.text.startswith("not "):
        with frame.suite():
            test = expressions.value(frame, stmt.condition).code
        frame.out.append(c.Loop(test, suite[1:]))
    else:
        frame.out.append(c.Loop(c.text(True), suite))
