"""Strings that the data chooses, and values that become part of one."""

from dataclasses import replace

from fgpt.backends.arrays import make
from fgpt.backends.arrays import nodes as a
from fgpt.backends.arrays.axes import own_axes
from fgpt.backends.arrays.build.builder import Builder
from fgpt.backends.arrays.plan import io
from fgpt.backends.arrays.plan.texts import is_deferred, is_ragged, substring_length
from fgpt.ir import nodes as n


def by_point(b: Builder, value: a.Expr, rank: int) -> a.Expr:
    """An item of output."""
    if not value.facts.lanes:
        return value
    axes = b.scope.axes
    return make.call("ft.Lanes", make.aligned(b.spread(value, axes), (*axes, *own_axes(rank))))


def item(b: Builder, expr: n.Expr) -> a.Expr:
    if not io.is_printable(b, expr):
        return make.call("ft.unknown_text")
    return by_point(b, make.strong(b.value(expr)), expr.rank)


def blank(b: Builder, text: n.Expr) -> a.Expr:
    """As many blanks as it has characters."""
    length = b.value(n.Intrinsic("len", (text, None), n.INTEGER, 0))
    return make.elementwise("*", n.STRING, make.literal(" "), length)


def by_allocation(symbol: n.Symbol, value: a.Expr) -> a.Expr:
    """The value of a variable that is about to differ between points."""
    if not is_deferred(symbol):
        return value
    return replace(make.like(make.call("ft.as_text", value), value), traced=True)


def substring(b: Builder, expr: n.Substring) -> a.Expr:
    ends = [b.value(end) if end else make.NONE for end in (expr.start, expr.stop)]
    found = make.elementwise("ft.substring", expr.type, b.value(expr.base), *ends)
    if all(end.facts.fixed for end in ends) or is_ragged(b, expr):
        return found
    return make.elementwise("ft.pad", expr.type, found, b.value(substring_length(expr)))


def repeated(b: Builder, text: a.Expr, copies: a.Expr) -> a.Expr:
    """A point that is not active may ask for any number of copies."""
    if b.active and not copies.facts.fixed:
        copies = make.where(b.active, copies, make.zero(copies.type))
    return make.elementwise("ft.repeat", n.STRING, text, copies)


def moved(call: a.Call, type: n.Type, traced: bool) -> a.Call:
    """The call of a function that only rearranges arrays, in the form that takes these."""
    if not traced or type.base is not n.Base.CHARACTER:
        return call
    function = a.Library(str(call.function).replace("xp.", "jnp."))
    return a.Call("ft.by_letter", call.keywords, operands=(function, *call.operands))
