"""Strings that depend on traced values. JAX makes them only when they are printed."""

from fgpt.backends.arrays import make
from fgpt.backends.arrays import nodes as a
from fgpt.backends.arrays.axes import TRACED, own_axes
from fgpt.backends.arrays.build.builder import Builder
from fgpt.backends.arrays.plan import io
from fgpt.ir import nodes as n


def by_point(b: Builder, value: a.Expr, rank: int, counted: bool = False) -> a.Expr:
    """An item of output. One that is kept in a string is `counted`: it says how many lanes it was made for."""
    if not value.facts.lanes:
        return value
    axes = b.scope.axes
    points = make.aligned(b.spread(value, axes), (*axes, *own_axes(rank)))
    return make.call("ft.Lanes", points, *[make.literal(len(axes))] * counted)


def item(b: Builder, expr: n.Expr, kept: bool = False) -> a.Expr:
    """An item of output, which may be `kept` in a string. The data may choose any part of a string here."""
    if later := io.postponed(b, expr):
        operands = (item(b, operand, kept=True) if operand else make.NONE for operand in later[1])
        return make.call("ft.later", a.Library(f"ft.{later[0]}"), *operands)
    if not io.is_printable(b, expr):
        return make.call("ft.unknown_text")
    return by_point(b, make.strong(b.value(expr)), expr.rank, kept)


def chosen(b: Builder, mask: a.Expr, new: a.Expr, old: a.Expr) -> a.Expr:
    """`new` where the traced mask holds, and `old` elsewhere."""
    if new.axes or old.axes or mask.axes != mask.facts.lanes:
        return make.typed(make.call("ft.unknown_text"), new.type, TRACED)
    return make.typed(make.call("ft.chosen_text", by_point(b, mask, 0, counted=True), new, old), new.type, TRACED)


def forget(b: Builder, symbol: n.Symbol) -> None:
    old = [b.peek(symbol)] * (not symbol.allocatable)
    b.poke(symbol, make.typed(make.call("ft.unknown_text", *old), symbol.type, TRACED, symbol.rank))
