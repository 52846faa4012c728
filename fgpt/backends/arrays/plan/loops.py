"""Chooses the form of each loop: the first of these that is legal, and worth while.

vector   All trips at once.
scan     JAX compiles the body once, and gives each trip its own slices of the arrays.
iterate  JAX compiles the body once, and repeats it while any point is active.
for      A Python loop, which JAX unrolls.
while    A Python loop with no count.
"""

from collections.abc import Callable

from fgpt.backends.arrays.axes import FIXED, TRACED, Facts
from fgpt.backends.arrays.plan import io, scans, spans, trips, vectors
from fgpt.backends.arrays.plan import steps as s
from fgpt.backends.arrays.plan.planner import Planner
from fgpt.backends.arrays.plan.scope import Obstacle
from fgpt.backends.arrays.plan.spans import Span
from fgpt.backends.arrays.plan.texts import is_text
from fgpt.ir import build
from fgpt.ir import nodes as n
from fgpt.ir.affine import linear
from fgpt.ir.walk import calls, find, root, symbols

_UNROLLED = 48  # the largest weight, over all its trips, of a loop of at most `_FEW` trips that JAX unrolls
_FEW = 6
_MANY = 16  # an unrolled loop of more trips is reported


def counted(p: Planner, loop: n.Do) -> None:
    span = spans.span(p, loop)
    if span is None or (span.inside and p.context.is_solved(p.procedure, loop)):
        p.instead(p.rewrites.as_while(p.procedure, loop))
    elif reason := vectors.objection(p, loop, span) or _setback(p, "Trip by trip", vectors.vectorise(p, loop, span)):
        unrolled = _stays_python(p, loop) or _is_short(p, loop, span)
        if not unrolled and not vectors.despite_messages(p, loop, span):
            unrolled = _compile(p, loop, lambda: scans.counted(p, loop, span, reason))
        if unrolled:
            both = f"{reason}; {unrolled}" if p.jax and unrolled != reason else reason
            p.add(s.Decision, loop, "for", both, _covers_grid(p, loop, span))
            _python_for(p, loop, span)
        scans.refuse_derivative(p, loop, compiled=not unrolled)
    p.body(span.checks if span else ())
    p.drop(loop.var.symbol)


def open_ended(p: Planner, loop: n.While) -> None:
    reason, unrolled = "its number of trips is not known beforehand", ""
    if not scans.only_marks(p, loop):
        unrolled = _stays_python(p, loop) or _compile(p, loop, lambda: scans.iterate(p, loop, reason))
    if unrolled:
        p.add(s.Decision, loop, "while", f"{reason}; {unrolled}" if p.jax else reason)
        _python_while(p, loop, unrolled)
    scans.refuse_derivative(p, loop, compiled=not unrolled)


def _compile(p: Planner, loop: n.Do | n.While, plan: Callable[[], None]) -> str:
    """Gives why JAX cannot compile the loop."""
    return _setback(p, "Unrolled", p.attempt(loop, "compiled", plan, lambda obstacle: obstacle.traced))


def _setback(p: Planner, outcome: str, obstacle: Obstacle | None) -> str:
    if obstacle is None:
        return ""
    reason = f"{obstacle.what} varies" + (f" ({obstacle.pos.site})" if obstacle.pos.line else "")
    p.add(s.Remark, f"{outcome}, since {reason}.")
    return reason


def _stays_python(p: Planner, loop: n.Do | n.While) -> str:
    """Why the loop is not compiled. A Python loop is best unless it adds to the JAX program on every trip."""
    effect = p.effects.of(loop)
    if not p.jax or not io.can_repeat(p, loop):
        return "JAX does not compile its input or output"
    for symbol in effect.writes:
        if symbol in p.context.needed and p.is_kept(symbol, p.live.after(loop)):
            return f"JAX must know {symbol.name} when it traces"
    touched = (*effect.reads, *effect.writes)
    # Work on known strings, such as a change of case, adds nothing under a mask unless it is merged.
    apart = any(map(is_text, effect.writes)) and not any(x.rank or p.is_awaited(x) for x in effect.writes)
    masked = (p.mask or FIXED).traced and not (apart and effect.actions <= {"loop", "iterate"})
    traced = masked or "replaced" in effect.actions or any(p.known(x).traced for x in touched)
    sliced = any(symbol in slices.arrays for slices in p.scope.scans for symbol in touched)
    return "" if traced or sliced else "nothing in it is traced"


def _is_short(p: Planner, loop: n.Do, span: Span) -> str:
    count = linear(build.trips(*span.bounds)).value
    if count is None or p.context.is_solved(p.procedure, loop):
        return ""
    short = count <= 1 or (count <= _FEW and count * p.context.weight(p.procedure, loop.body) <= _UNROLLED)
    return "it is short" if short else ""


def _covers_grid(p: Planner, loop: n.Do, span: Span) -> bool:
    """Whether it may make many trips, each on its own part of traced reals."""
    count = linear(build.trips(*span.bounds)).value
    if not p.scope.on_device or (count is not None and count <= _MANY):
        return False
    stepped = (x.target.symbol for x in loop.body if isinstance(x, n.Assign) and isinstance(x.target, n.Var))
    counters = {loop.var.symbol, *(symbol for symbol in stepped if symbol.type.base is n.Base.INTEGER)}
    used = [x for x in find(loop.body, n.Index) if x.type.base in n.REALS and counters & symbols(x.subscripts).keys()]
    passed = any(n.Var(counter) in call.args for call in calls(loop.body) for counter in counters)
    fields = map(root, used) if not passed else (x for x in p.effects.of(loop).reads if x.rank)
    return any(symbol and p.known(symbol).traced for symbol in fields)


def _python_for(p: Planner, loop: n.Do, span: Span) -> None:
    def run() -> None:
        p.learn(loop.var.symbol, FIXED)
        trips.counted_trip(p, loop, span, may_leave=True)

    carried = trips.kept(p, loop.body, trips.between_trips(p, loop), arrays=True)
    steps = trips.settle(p, loop, loop.body, carried, run)
    p.add(s.Repeat, loop, span.bounds, steps)


def _python_while(p: Planner, loop: n.While, why: str) -> None:
    outer, active = p.scope.mask, p.flag(loop, "active", "active")
    traced = (p.mask or FIXED).traced

    def run() -> None:
        condition = p.of(loop.condition)
        if condition.traced or (condition.lanes and traced):
            what = f"JAX cannot compile this loop, since {why}, and its number of trips"
            p.block(what, TRACED if condition.traced else Facts(condition.lanes))
        if condition.lanes:
            p.define(active, loop.condition, active)
        p.add(s.Leave, n.Var(active) if condition.lanes else loop.condition)
        with p.masked(active, p.live.after(loop)) if condition.lanes else p.masked(outer):
            p.body(loop.body)

    p.define(active, n.Var(outer) if outer and not traced else build.TRUE, None)
    carried = trips.kept(p, loop.body, trips.between_trips(p, loop), arrays=True)
    steps = trips.settle(p, loop, loop.body, [*carried, active], run)
    p.add(s.Repeat, loop, None, steps)
    p.drop(active)
