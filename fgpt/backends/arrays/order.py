"""Keeps output in the Fortran's order where loops run all their trips at once.

JAX holds the output of such a loop, and sorts it by trip when the loop ends. NumPy prints at once, so its loops may
print only on the way to a STOP, and then for the first trip that takes that way.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from fgpt.backends.arrays import code as c
from fgpt.backends.arrays import texts
from fgpt.backends.arrays import values as v
from fgpt.backends.arrays.frame import Frame, Order
from fgpt.backends.arrays.values import Facts, Value
from fgpt.ir import nodes as n
from fgpt.ir.analysis.effects import Effect


@contextmanager
def trips_at_once(frame: Frame, loop: n.Do, axis: v.Axis, backwards: bool) -> Iterator[None]:
    """Around the body of a loop whose lane has just been opened."""
    effect, outer = frame.effects.of(loop), frame.order
    starts = "print" in effect.actions and frame.jax and frame.on_device and frame.axes == (axis,)
    held = starts or (outer.held and is_seen(frame, effect))
    if held:
        place, cut = frame.axes.index(axis), starts and {"stop", "iterate"} <= effect.actions
        frame.emit(c.call("ft.hold_output", axis=_unless_zero(place), backwards=_flag(backwards), cut=_flag(cut)))
    with frame.using(order=Order((*outer.nest, (axis, backwards)), held)):
        yield
    for symbol in effect.writes:
        if symbol.type.base is n.Base.CHARACTER and not symbol.rank and frame.facts.get(symbol, Facts()).traced:
            texts.forget(frame, symbol)
    if held:
        frame.emit(c.call("ft.release_output", stops=_flag(starts and "stop" in effect.actions)))


def is_seen(frame: Frame, effect: Effect) -> bool:
    """Whether output shows in which order the trips do this."""
    return "print" in effect.actions or (frame.order.held and "stop" in effect.actions)


def _unless_zero(number: int) -> c.Code | None:
    return c.text(number) if number else None


def _flag(value: bool) -> c.Code | None:
    return c.text(True) if value else None


@contextmanager
def branch(frame: Frame, body: n.Body) -> Iterator[None]:
    """Around a masked branch. If it reports trouble and stops, only the first point to take it does so."""
    mask, order = frame.mask, frame.order
    assert mask
    reports = frame.axes and "print" in frame.effects.of(body).actions and _stops(frame, body, set())
    if not reports or order.held or mask.traced or len(order.nest) != len(frame.axes):
        yield
        return
    places = tuple(~frame.axes.index(axis) if backwards else frame.axes.index(axis) for axis, backwards in order.nest)
    given = [c.text(places)] * (places != tuple(range(len(places))))
    mask = frame.widened(mask, frame.axes)
    mask = frame.hold_mask(replace(mask, code=c.call("ft.first_point", mask.code, *given)), id(body[0]), "first")
    with frame.masked(mask), frame.using(order=replace(order, single=True)):
        yield


def _stops(frame: Frame, body: n.Body, seen: set[str]) -> bool:
    """Whether it is certain to."""
    for stmt in body:
        callee = frame.effects.callee(stmt) if isinstance(stmt, n.Call) else None
        if isinstance(stmt, n.Stop):
            return True
        if callee and callee.key not in seen:
            seen.add(callee.key)
            if _stops(frame, callee.body, seen):
                return True
    return False


def all_points(frame: Frame) -> Value:
    """The current mask, with an axis for every lane."""
    return frame.widened(frame.mask or v.literal(True, n.LOGICAL), frame.axes)
