"""Independent loops, with all their trips at once."""

from collections import Counter
from dataclasses import replace
from functools import partial

from fgpt.backends.arrays.axes import Axis, Facts, union, without
from fgpt.backends.arrays.plan import absent, branches, grids, spans
from fgpt.backends.arrays.plan import steps as s
from fgpt.backends.arrays.plan.calls import shows_order
from fgpt.backends.arrays.plan.context import is_member
from fgpt.backends.arrays.plan.names import mask_name, plain
from fgpt.backends.arrays.plan.planner import Planner
from fgpt.backends.arrays.plan.scope import Known, Lane, Obstacle, Order
from fgpt.backends.arrays.plan.spans import Span
from fgpt.backends.arrays.plan.texts import is_text
from fgpt.ir import build
from fgpt.ir import nodes as n
from fgpt.ir.affine import linear
from fgpt.ir.analysis.dependence import LoopClass
from fgpt.ir.analysis.effects import callees
from fgpt.ir.analysis.sums import is_plain_sum
from fgpt.ir.passes.loops.distribution import Distribution
from fgpt.ir.walk import find, holds, root, statements, symbols

_WORTH_MARKS = 30  # the least weight of a trip


def objection(p: Planner, loop: n.Do, span: Span) -> str:
    """Why the loop must run trip by trip, or would gain nothing, whatever its body's values vary with."""
    kind = _class_here(p, loop, span)
    if not kind.independent:
        return kind.reason
    needed = [x for x in p.effects.of(loop).writes if x in p.context.needed and p.is_kept(x, p.live.after(loop))]
    if needed and (kind.carried or kind.marked):
        return f"the last value of {needed[0].name} is used afterwards"
    whole = p.scope.axes or p.context.solver(p.procedure, loop)
    if kind.carried and (whole or not p.rewrites.distributed(p.procedure, loop, kind, span)):
        return f"{kind.carried[0].name} is carried from one trip to the next"
    if kind.marked and not p.rewrites.distributed(p.procedure, loop, kind, span):
        return f"the last value of {kind.marked[0].name} is used afterwards"
    if linear(build.trips(*span.bounds)).value in (0, 1):
        return "it makes at most one trip"
    allocated = [x for x in p.effects.of(loop).reshapes if x.type.base is n.Base.DERIVED] or [
        x for x in kind.last if x.allocatable
    ]
    if allocated:
        return f"it allocates {allocated[0].name}"
    if left := (kind.last if span.inside else ()) or (kind.leftovers if p.scope.axes or span.inside else ()):
        return f"the last value of {left[0].name} is used afterwards"
    for symbol in (x for x, op in kind.reductions.items() if x.type.base in n.REALS and op in "+*"):
        if linear(span.step).value == -1 or not is_plain_sum(loop, symbol):
            return f"the order of its terms decides how {symbol.name} rounds"
    return "the loops around it run at once already" if kind.reductions and len(p.scope.axes) > 1 else ""


def vectorise(p: Planner, loop: n.Do, span: Span) -> Obstacle | None:
    """Gives what rules this form out."""
    if p.jax and not p.scope.axes and not span.inside and _over_columns(p, loop):
        return None
    kind = _class_here(p, loop, span)
    if (kind.carried or kind.marked) and (made := p.rewrites.distributed(p.procedure, loop, kind, span)):
        return p.attempt(loop, "distributed", partial(_distributed, p, made), lambda _: True)
    if kind.leftovers:
        p.instead(p.rewrites.noting_trips(p.procedure, loop))
        return None
    position = _position(loop)
    axis = (-1 if position and not _runs_columns(p, loop) else 1, -position, -len(p.scope.lanes))
    return p.attempt(loop, "vector", lambda: _guarded(p, loop, span, kind, axis), lambda found: axis in found.lanes)


def _over_columns(p: Planner, outer: n.Do) -> bool:
    """Plans the loop and the one inside it as one, if they run over a grid."""
    inner = grids.inner_loop(p.context, p.procedure, outer)
    if inner is None or not (p.of(inner.start) | p.of(inner.stop)).fixed:
        return False
    made = p.rewrites.over_columns(p.procedure, outer, inner)
    (loop,) = made.body
    assert isinstance(loop, n.Do)
    span = Span(loop.start, loop.stop, loop.step)

    def plan() -> None:
        with p.inside(anchored=False):
            p.obstacle = vectorise(p, loop, span) or p.obstacle

    if objection(p, loop, span) or p.attempt(outer, "columns", plan, lambda _: True):
        return False
    p.add(s.Decision, inner, "vector", "it runs over the columns together with the loop around it")
    return True


def _class_here(p: Planner, loop: n.Do, span: Span) -> LoopClass:
    """Where no one lane is the last for all points, marks tell which value stays."""
    kind = p.context.loop_class(p.procedure, loop)
    unsure = (
        *(x for x in kind.last if span.inside or x.allocatable),
        *(kind.leftovers if p.scope.axes or span.inside else ()),
    )
    marked = [symbol for symbol in unsure if p.context.dependences.can_mark(loop, symbol)]
    if not marked or p.context.weight(p.procedure, loop.body) < _WORTH_MARKS:
        return kind
    last, leftovers = (tuple(x for x in each if x not in marked) for each in (kind.last, kind.leftovers))
    return replace(kind, last=last, leftovers=leftovers, marked=(*kind.marked, *marked))


def _distributed(p: Planner, made: Distribution) -> None:
    temporaries = made.scope.added
    lanes = tuple(replace(lane, private=lane.private.union(temporaries)) for lane in p.scope.lanes)
    with p.inside(anchored=False, lanes=lanes):
        for symbol in temporaries:
            p.declare(symbol)
        p.body(tuple(made.before))
        span = spans.span(p, made.loop)
        assert span
        p.obstacle = p.obstacle or vectorise(p, made.loop, span) or p.obstacle
        p.body(tuple(made.after))
    p.drop(*temporaries)


def despite_messages(p: Planner, loop: n.Do, span: Span) -> bool:
    """JAX: plans a loop whose trips are independent but for their error status, if it is one."""
    inner = (stmt for stmt in statements(loop.body, n.Do) if isinstance(stmt, n.Do) and stmt.running)
    if p.scope.axes or p.scope.order.trips is not None or span.inside:
        return False
    if _position(loop) and not all(map(_position, inner)):
        return False  # its inner loop runs over the columns
    made = p.rewrites.apart(p.procedure, loop)
    if not made or objection(p, made.loop, span):
        return False
    sliced = {array for slices in p.scope.scans for array in slices.written}
    if any(root(p.sliced(section)) in sliced for section in made.saved):
        return False

    def plan() -> None:
        for symbol in made.temporaries:
            p.declare(symbol)
        with p.inside(anchored=False):
            p.body(made.before)
            obstacle = vectorise(p, made.loop, span)
            p.obstacle = p.obstacle or obstacle
            p.body(made.after)
        p.drop(*made.temporaries)

    return p.attempt(loop, "apart", plan, lambda _: True) is None


def _position(loop: n.Do) -> int:
    """The subscript in which the counter mostly stands, so that few references need a transpose."""
    places = Counter(
        place
        for index in find(loop.body, n.Index)
        for place, subscript in enumerate(index.subscripts)
        if len(index.subscripts) > 1 and loop.var.symbol in symbols(subscript)
    )
    return places.most_common(1)[0][0] if places else 0


def _runs_columns(p: Planner, loop: n.Do) -> bool:
    """Whether its callees' own loops do the work. Those fill the vector unit only if the lanes lie side by side."""
    inner = (stmt for stmt in statements(loop.body, n.Call) if isinstance(stmt, n.Do))
    looping = any("loop" in p.effects.procedure(callee).actions for _, callee in p.effects.called(loop.body))
    return looping and all(map(_position, inner))


def _guarded(p: Planner, loop: n.Do, span: Span, kind: LoopClass, axis: Axis) -> None:
    """What is the same in every lane happens even if there are none, so such a loop may need a test."""
    totals = f", but for {', '.join(symbol.name for symbol in kind.reductions)}" if kind.reductions else ""
    totals = ", but for the first that leaves it" if id(loop) in p.rewrites.leaving else totals
    p.add(s.Decision, loop, "vector", f"its trips are independent{totals}")
    trips, effect, run = build.trips(*span.bounds), p.effects.of(loop), partial(_vector, p, loop, span, kind, axis)
    risky = bool(kind.last or effect.actions & {"stop", "print"})
    risky = risky or any(x.optional or x in p.context.lacking for x in (*effect.reads, *effect.writes))
    risky = risky or any(map(is_text, effect.writes))  # no points would tell no length
    if risky and not p.is_natural(linear(trips) - 1):
        branches.switch(p, build.binary(">", trips, 0), run, lambda: None, p.live.after(loop))
    else:
        run()


def _vector(p: Planner, loop: n.Do, span: Span, kind: LoopClass, axis: Axis) -> None:
    scope, before, counter, effect = p.scope, p.facts, loop.var.symbol, p.effects.of(loop)
    backwards = linear(span.step).value == -1
    rising = replace(span, start=span.stop, stop=span.start, step=build.ONE) if backwards else span
    written = p.effects.of(loop.body).writes
    scalars = [x for x in written if not x.rank and x not in kind.reductions and x.type.base is not n.Base.DERIVED]
    private = list(dict.fromkeys([*kind.private, *scalars]))
    lane = Lane(axis, loop, *rising.bounds, frozenset(private), kind.reductions)
    starts = "print" in effect.actions and p.jax and scope.on_device and not scope.axes
    going, held = p.rewrites.leaving.get(id(loop)), starts or (scope.order.held and shows_order(p, effect))
    trips = (axis,) if going and _may_fail(p, loop) else scope.order.trips
    inside = scope._replace(
        axes=union(scope.axes, [axis]),
        lanes=(*scope.lanes, lane),
        ranges=rising.ranges(p, loop),
        waiting=scope.waiting.difference(scalars).union(kind.reductions),
        order=Order((*scope.order.nest, (axis, backwards)), held, trips=trips),
    )
    p.scope, mask = inside, p.flag(loop, "inside", mask_name(span.inside)) if span.inside else None
    p.learn(counter, Facts((axis,)))
    with p.collecting() as steps:
        if mask and span.inside:
            p.define(mask, span.inside, scope.mask)
        with p.masked(mask or scope.mask):
            p.body(loop.body)
            if going and (held or trips):
                p.add(s.Silence, going)
        p.drop(*filter(None, [mask]))
    p.scope, end = scope, p.facts
    saved = {x: _spare(p, loop, x, "outside") for x in private if _is_saved(p, x, axis, before)}
    p.steps += [s.Copy(scope, before, spare, symbol) for symbol, spare in saved.items()]
    p.steps.append(s.Vector(scope, before, lane, tuple(steps), inside))
    p.facts = {**end, **{spare: before[symbol] for symbol, spare in saved.items()}}
    for symbol in private:
        trip = p.rewrites.last_trips.get((id(loop), symbol))
        last = build.subtract(n.Var(trip), 1) if trip else build.integer(0 if backwards else -1)
        leave = partial(_leave, p, loop, symbol, axis, saved.get(symbol), last if symbol in kind.last else None)
        if symbol.optional and symbol in kind.last:
            lacking = partial(_stay_absent, p, symbol, axis, saved.get(symbol))
            branches.switch(p, absent.presence([symbol]), leave, lacking, p.live.after(loop))
        else:
            leave()
    p.drop(counter)
    if any(axis in facts.lanes for facts in p.facts.values() if facts.lanes):
        p.block("a variable of this loop", Facts((axis,)))


def _may_fail(p: Planner, loop: n.Do) -> bool:
    reached = p.effects.reached(callees(loop))
    return any(holds(each, n.Check, n.Stop) for each in (loop, *map(p.context.program.procedures.get, reached)))


def _is_saved(p: Planner, symbol: n.Symbol, axis: Axis, before: Known) -> bool:
    """Whether the value from before the loop is wanted after it, if only for its shape."""
    if symbol not in before or symbol not in p.facts:
        return False
    if p.scope.mask and symbol in p.scope.waiting and not symbol.rank:
        return True
    return axis in p.facts[symbol].lanes and (symbol.rank > 0 or is_member(symbol) or is_text(symbol))


def _spare(p: Planner, loop: n.Do, symbol: n.Symbol, role: str) -> n.Symbol:
    return p.context.variable(
        (id(loop), symbol, role), f"{plain(symbol)}_{role}", symbol.type, (n.Dim(),) * symbol.rank
    )


def _leave(p: Planner, loop: n.Do, symbol: n.Symbol, axis: Axis, saved: n.Symbol | None, last: n.Expr | None) -> None:
    """A private variable gets back its value from before the loop, and then takes that of the `last` lane."""
    facts = p.known(symbol)
    if not saved and axis not in facts.lanes:
        return
    value = _spare(p, loop, symbol, "last")
    if last:
        p.add(s.Copy, value, symbol, (axis, last) if axis in facts.lanes else None)
        p.learn(value, Facts(without(facts.lanes, [axis]), facts.traced) | p.of(last))
    p.drop(symbol)
    if saved:
        p.add(s.Copy, symbol, saved)
        p.learn(symbol, p.facts[saved])
    if last:
        with p.masked(p.scope.mask if saved else None):
            p.plain(n.Assign(n.Var(symbol), n.Var(value), pos=loop.pos))
    p.drop(value, *filter(None, [saved]))


def _stay_absent(p: Planner, symbol: n.Symbol, axis: Axis, saved: n.Symbol | None) -> None:
    p.drop(*filter(None, [saved]))
    facts = p.known(symbol)._replace(lanes=without(p.known(symbol).lanes, [axis]))
    p.add(s.Declare, symbol, facts)
    p.learn(symbol, facts)
