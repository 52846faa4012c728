"""Strings that depend on traced values. JAX makes them only when they are printed."""

from __future__ import annotations

from fgpt.backends.arrays import code as c
from fgpt.backends.arrays import values as v
from fgpt.backends.arrays.frame import Frame
from fgpt.backends.arrays.values import Facts, Value
from fgpt.ir import nodes as n


def by_point(frame: Frame, value: Value, rank: int, counted: bool = False) -> c.Code:
    """An item of output. One that is kept in a string is `counted`: it says how many lanes it was made for."""
    if not value.lanes:
        return value.code
    value = frame.widened(value, frame.axes)
    code = v.transposed(value.code, value.axes, (*frame.axes, *v.own_axes(rank)))
    return c.call("ft.Lanes", code, *[c.text(len(frame.axes))] * counted)


def chosen(frame: Frame, mask: Value, new: Value, old: Value) -> Value:
    """`new` where the traced mask holds, and `old` elsewhere."""
    if new.axes or old.axes or mask.axes != mask.lanes:
        return Value(c.call("ft.unknown_text"), new.type, traced=True)
    code = c.call("ft.chosen_text", by_point(frame, mask, 0, counted=True), new.code, old.code)
    return Value(code, new.type, traced=True)


def forget(frame: Frame, symbol: n.Symbol) -> None:
    """For a string that leaves the loop in which it is made."""
    frame.poke(symbol, c.call("ft.unknown_text", *[frame.peek(symbol)] * (not symbol.allocatable)))
    frame.facts[symbol] = Facts(traced=True)
