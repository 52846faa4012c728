"""Independent loops, with all their trips at once."""

from __future__ import annotations

from collections import Counter
from dataclasses import replace
from typing import TYPE_CHECKING

from fgpt.backends.arrays import branches, carries, expressions, order, references, statements, stores
from fgpt.backends.arrays import code as c
from fgpt.backends.arrays import values as v
from fgpt.backends.arrays.frame import Frame, Lane, is_member
from fgpt.backends.arrays.values import Facts
from fgpt.ir import build
from fgpt.ir import nodes as n
from fgpt.ir.affine import linear
from fgpt.ir.analysis.dependence import LoopClass
from fgpt.ir.analysis.sums import is_plain_sum
from fgpt.ir.walk import find, symbols

if TYPE_CHECKING:
    from fgpt.backends.arrays.loops import Span


def vectorise(frame: Frame, loop: n.Do, span: Span) -> bool:
    """False if the loop must run trip by trip."""
    kind = frame.unit.classify(frame, loop)
    if not kind.independent or not _pays(frame, loop, span, kind):
        return False
    if kind.leftovers:
        statements.rewrite(frame, *frame.unit.noting_trips(frame, loop))
        return True
    position = _position(loop)
    axis = (-1 if position else 1, -position, -len(frame.lanes))
    return carries.tried(
        frame, loop, "lanes", lambda: _guarded(frame, loop, span, kind, axis), lambda e: axis in e.lanes
    )


def _pays(frame: Frame, loop: n.Do, span: Span, kind: LoopClass) -> bool:
    effect = frame.effects.of(loop)
    if (kind.last and span.inside) or any(s.type.base is n.Base.DERIVED for s in effect.reshapes):
        return False
    if linear(build.trips(span.start, span.stop, span.step)).value in (0, 1) or any(s.allocatable for s in kind.last):
        return False
    if kind.leftovers and (frame.axes or span.inside):
        return False
    rounding = [s for s, op in kind.reductions.items() if s.type.base in v.REALS and op in "+*"]
    if rounding and (linear(span.step).value == -1 or not all(is_plain_sum(loop, symbol) for symbol in rounding)):
        return False
    return not kind.reductions or len(frame.axes) < 2


def _position(loop: n.Do) -> int:
    """The subscript in which the counter mostly stands, so that few references need a transpose."""
    places = Counter(
        place
        for index in find(loop.body, n.Index)
        for place, subscript in enumerate(index.subscripts)
        if len(index.subscripts) > 1 and loop.var.symbol in symbols(subscript)
    )
    return places.most_common(1)[0][0] if places else 0


def _guarded(frame: Frame, loop: n.Do, span: Span, kind: LoopClass, axis: v.Axis) -> None:
    """What is the same in every lane happens even if there are none, so such a loop may need a test."""
    trips, effect = build.trips(span.start, span.stop, span.step), frame.effects.of(loop)
    risky = kind.last or effect.actions & {"stop", "print"} or any(s.optional for s in (*effect.reads, *effect.writes))
    if not risky or references.is_natural(frame, linear(trips) - 1):
        _run(frame, loop, span, kind, axis)
        return
    test = expressions.value(frame, build.binary(">", trips, 0)).code
    branches.choose(frame, test, [lambda: _run(frame, loop, span, kind, axis), lambda: None], frame.live.after(loop))


def _run(frame: Frame, loop: n.Do, span: Span, kind: LoopClass, axis: v.Axis) -> None:
    backwards = linear(span.step).value == -1
    rising = replace(span, start=span.stop, stop=span.start, step=build.ONE) if backwards else span
    written = frame.effects.of(loop.body).writes
    scalars = [s for s in written if not s.rank and s not in kind.reductions and s.type.base is not n.Base.DERIVED]
    private = list(dict.fromkeys([*kind.private, *scalars]))
    lane = Lane(axis, loop, rising.start, rising.stop, rising.step, frozenset(private), kind.reductions)
    size = expressions.value(frame, build.trips(rising.start, rising.stop, rising.step)).code
    steps = references.range_arguments(frame, rising.start, rising.stop, rising.step)
    frame.bind(frame.name(loop.var.symbol), c.call("np.arange", *steps, dtype=v.dtype(loop.var.type)), spare=True)
    before = dict(frame.facts)
    frame.facts[loop.var.symbol] = Facts((axis,))
    changes = {
        "lanes": (*frame.lanes, lane),
        "sizes": frame.sizes | {axis: size},
        "ranges": rising.counting(frame, loop),
    }
    with frame.suite() as out, frame.using(waiting=frame.waiting - set(scalars), **changes):
        mask = frame.mask
        if span.inside:
            mask = frame.hold_mask(v.both(mask, expressions.value(frame, span.inside)), id(loop))
        with frame.masked(mask, kind.reductions), order.trips_at_once(frame, loop, axis, backwards):
            statements.body(frame, loop.body)
    for code, name in lane.slices.items():
        frame.bind(name, code, spare=True)
    saved = {
        s: frame.fresh(f"{s.name.rstrip('_')}_outside", (s, axis)) for s in private if _is_saved(frame, s, axis, before)
    }
    for symbol, name in saved.items():
        frame.bind(name, frame.peek(symbol), spare=True)
    frame.out += out
    for symbol in private:
        last = _last(frame, loop, symbol, backwards) if symbol in kind.last else None
        _leave(frame, symbol, axis, saved.get(symbol), before.get(symbol), last)
    if any(axis in facts.lanes for symbol, facts in frame.facts.items() if symbol is not loop.var.symbol):
        raise v.Varies("a variable of this loop", lanes=(axis,))


def _is_saved(frame: Frame, symbol: n.Symbol, axis: v.Axis, before: dict[n.Symbol, Facts]) -> bool:
    """Whether the value from before the loop is wanted after it, if only for its shape."""
    if symbol not in before or symbol not in frame.facts:
        return False
    if frame.mask and symbol in frame.waiting and not symbol.rank:
        return True
    return axis in frame.facts[symbol].lanes and (symbol.rank > 0 or is_member(symbol))


def _last(frame: Frame, loop: n.Do, symbol: n.Symbol, backwards: bool) -> v.Value:
    """The lane whose value stays."""
    if trip := frame.unit.noted.get((id(loop), symbol)):
        return expressions.value(frame, build.subtract(n.Var(trip), 1))
    return v.literal(0 if backwards else -1, n.INTEGER)


def _leave(
    frame: Frame, symbol: n.Symbol, axis: v.Axis, saved: str | None, before: Facts | None, last: v.Value | None
) -> None:
    value = frame.stored(symbol)
    if last and axis in value.axes:
        array = c.call("ft.safe", value.code) if last.code.uses else value.code
        code = c.subscript(array, [*[c.ALL] * value.axes.index(axis), last.code])
        axes = tuple(a for a in value.axes if a != axis)
        value = replace(value, code=code, axes=axes, traced=value.traced or last.traced)
    elif not saved:
        if axis in value.axes:
            del frame.facts[symbol]
        return
    if saved and before:
        value = frame.hold(value, f"{symbol.name.rstrip('_')}_last", ("last", symbol))
        frame.poke(symbol, c.name(saved))
        frame.facts[symbol] = before
    if last:
        stores.store(frame, n.Var(symbol), value, frame.mask if saved else None)
