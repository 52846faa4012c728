"""Array constructors and implied DO lists."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from fgpt.backends.arrays import make
from fgpt.backends.arrays import nodes as a
from fgpt.backends.arrays.axes import own, union
from fgpt.backends.arrays.build import texts
from fgpt.backends.arrays.build.builder import Builder
from fgpt.backends.arrays.build.references import counts
from fgpt.backends.arrays.plan import constructors
from fgpt.backends.arrays.plan.texts import is_text
from fgpt.ir import constants
from fgpt.ir import nodes as n

_CODE = n.Type(n.Base.INTEGER, 2)  # of one letter of a traced string


def constructor(b: Builder, expr: n.ArrayConstructor) -> a.Expr:
    if isinstance(folded := constants.fold(expr), n.Table):
        return b.value(folded)
    if not b.lazy and constructors.at_once(b, expr) is not None:
        return _at_once(b, expr)
    facts = b.of(expr)
    items = listing(b, expr.items, lambda item: b.spread(make.strong(b.value(item)), facts.lanes))
    if facts.lanes:
        found = make.call("xp.stack", items, make.literal(union(facts.lanes, [own(0)]).index(own(0))))
    else:
        found = make.call("ft.vector", items, make.dtype(_CODE if facts.traced and is_text(expr) else expr.type))
    typed = make.typed(texts.moved(found, expr.type, facts.traced), expr.type, facts, 1)
    length = constants.length(expr) if expr.type.base is n.Base.CHARACTER else None
    return typed if length is None else make.elementwise("ft.pad", expr.type, typed, make.literal(length))


def _at_once(b: Builder, expr: n.ArrayConstructor) -> a.Expr:
    """`[(f(i), i = 1, n)]`, with all values of `i` at once."""
    (loop,) = expr.items
    assert isinstance(loop, n.ImpliedDo) and isinstance(loop.items[0], n.Expr)
    values = counts(b, "np.arange", loop.start, loop.stop, loop.step, dtype=make.dtype(loop.var.type))
    with constructors.as_lane(b, loop) as axis:
        b.bind(loop.var.symbol, replace(values, type=loop.var.type, axes=(axis,)))
        b.sizes[axis] = make.call("len", b.stored(loop.var.symbol))
        return make.renamed(b.spread(b.value(loop.items[0]), (axis,)), {axis: own(0)})


def listing(b: Builder, items: Sequence[n.Expr | n.ImpliedDo], build: Callable[[n.Expr], a.Expr]) -> a.Expr:
    parts = []
    for item in items:
        if isinstance(item, n.Expr):
            parts.append(build(item))
            continue
        steps, lazy = counts(b, "range", item.start, item.stop, item.step), b.lazy
        b.lazy = True
        with constructors.counting(b, item):
            inner = listing(b, item.items, build)
        b.lazy = lazy
        parts.append(a.Spliced(b.variable(item.var.symbol), b.temporary("item", "item"), operands=(steps, inner)))
    return make.listed(parts)
