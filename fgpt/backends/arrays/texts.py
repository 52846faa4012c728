"""Strings that depend on traced values. JAX makes them only when they are printed."""

from __future__ import annotations

from collections.abc import Sequence

from fgpt.backends.arrays import code as c
from fgpt.backends.arrays import expressions
from fgpt.backends.arrays import values as v
from fgpt.backends.arrays.frame import Frame
from fgpt.backends.arrays.values import Facts, Value
from fgpt.ir import build
from fgpt.ir import nodes as n
from fgpt.ir.walk import symbols


def by_point(frame: Frame, value: Value, rank: int, counted: bool = False) -> c.Code:
    """An item of output. One that is kept in a string is `counted`: it says how many lanes it was made for."""
    if not value.lanes:
        return value.code
    value = frame.widened(value, frame.axes)
    code = v.transposed(value.code, value.axes, (*frame.axes, *v.own_axes(rank)))
    return c.call("ft.Lanes", code, *[c.text(len(frame.axes))] * counted)


def item(frame: Frame, expr: n.Expr, kept: bool = False) -> c.Code:
    """An item of output, which may be `kept` in a string. The data may choose any part of a string here."""
    try:
        if frame.jax and is_chosen(frame, expr) and (code := _later(frame, expr)):
            return code
        return by_point(frame, v.strong(expressions.value(frame, expr)), expr.rank, kept)
    except v.Varies as error:
        if isinstance(error, v.Ragged) or not error.traced:
            raise
        return c.call("ft.unknown_text")  # most such output reports trouble, and never happens


def _later(frame: Frame, expr: n.Expr) -> c.Code | None:
    operands: Sequence[n.Expr | None]
    match expr:
        case n.Paren(operand):
            return _later(frame, operand)
        case n.Index(n.Var() as base, subscripts):
            places = (
                build.subtract(s, build.lower(base, i)) for i, s in enumerate(subscripts) if isinstance(s, n.Expr)
            )
            function, operands = "element", [base, *places]
        case n.Substring(base, start, stop):
            function, operands = "substring", [base, start, stop]
        case n.Binary("//", left, right):
            function, operands = "concat", [left, right]
        case n.Intrinsic(
            "trim" | "adjustl" | "adjustr" | "repeat" | "achar" | "char" | "len_trim" as function, operands
        ):
            pass
        case _:
            return None
    return c.call("ft.later", c.text(f"ft.{function}"), *(item(frame, x, True) if x else c.NONE for x in operands))


def is_chosen(frame: Frame, expr: n.Expr) -> bool:
    """Whether it is one string, or the length of one, in which something is traced or differs between lanes."""
    measured = isinstance(expr, n.Intrinsic) and expr.name == "len_trim" and expr.type == n.INTEGER
    if expr.rank or not (measured or expr.type.base is n.Base.CHARACTER):
        return False
    return any(not frame.stored(symbol).fixed for symbol in symbols(expr) if symbol in frame.facts)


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
