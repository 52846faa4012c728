"""Assignment, in the lanes and elements that are active."""

from dataclasses import replace

from fgpt.backends.arrays import make
from fgpt.backends.arrays import nodes as a
from fgpt.backends.arrays.axes import FIXED, Axes, without
from fgpt.backends.arrays.build import references, texts
from fgpt.backends.arrays.build.builder import Builder
from fgpt.backends.arrays.build.intrinsics import reduced
from fgpt.backends.arrays.plan import storage, stores
from fgpt.backends.arrays.plan.texts import is_deferred
from fgpt.ir import constants
from fgpt.ir import nodes as n
from fgpt.ir.analysis.dependence import reduction
from fgpt.ir.analysis.effects import reallocates
from fgpt.ir.analysis.varying import keeps_shape
from fgpt.ir.walk import root

_REDUCTIONS = {"+": "sum", "*": "product", "max": "maxval", "min": "minval", "and": "all", "or": "any"}


def assign(b: Builder, stmt: n.Assign) -> None:
    if b.scope.lanes and (over := stores.reducing_lanes(b, stmt)):
        _reduce(b, stmt, over)
        return
    value, mask, symbol = b.value(stmt.value), b.selected, root(stmt.target)
    assert symbol
    if b.jax and value.type.base is n.Base.CHARACTER and stmt.value.rank:
        value = replace(value, type=n.STRING)  # it is padded, and so replaces the array by one that knows its length
    if stores.is_watched(b, stmt, value.facts):
        value = b.spread(value, mask.facts.lanes if mask else ())
        if not mask or set(mask.axes) <= set(value.axes):
            where = make.aligned(mask or make.TRUE, value.axes)
            value = make.like(make.action("ft.watch", value, where, make.literal(stmt.pos.site)), value)
    if reallocates(stmt) and not b.scope.elements:
        _reallocate(b, stmt, symbol, value)
    else:
        store(b, stmt.target, value, mask)


def store(b: Builder, target: n.Expr, value: a.Expr, mask: a.Expr | None, adds: bool = False) -> None:
    if target.type.base is n.Base.CHARACTER:
        target, value = _fitted(b, target, value)
    target = b.sliced(target)
    symbol = root(target)
    assert symbol
    if not symbol.rank:
        _scalar(b, symbol, value, mask)
        return
    place = references.locate(b, target)
    if isinstance(place, a.Rename):
        names = dict(zip(place.order, place.operands[0].axes, strict=True))
        place, value, mask = place.operands[0], make.renamed(value, names), mask and make.renamed(mask, names)
    if b.jax and not adds and not isinstance(place, a.Subscript) and (mask or value.axes == place.axes):
        b.bind(symbol, make.elementwise("where", place.type, mask, value, place) if mask else value)
        return
    if not b.jax and value.view is symbol and _strides(value) != _strides(place):
        value = make.copy(value)  # along one axis, NumPy allows for an overlap only between equal strides
    b.out.append(a.Store(place, value, mask, adds))
    if value.traced or (mask and mask.traced) or place.traced:
        b.learn(symbol, b.known(symbol)._replace(traced=True))


def _strides(part: a.Expr) -> object:
    """It is equal for two parts of an array that step through it alike."""
    match part := make.unrenamed(part):
        case a.Subscript(operands=(a.Ref(), *index)):
            return [
                x.operands[2] if isinstance(x, a.Slice) else x if x.axes or x.type != n.INTEGER else 0 for x in index
            ]
    return part


def _scalar(b: Builder, symbol: n.Symbol, value: a.Expr, mask: a.Expr | None) -> None:
    if mask and stores.merges(b, symbol):
        old = texts.by_allocation(symbol, b.stored(symbol))
        if b.facts[symbol].unset and not is_deferred(symbol):  # the assignment allocates it
            value = make.select(mask, value, make.choice(make.is_none(old), make.strong(make.zero(symbol.type)), old))
        else:
            value = make.select(mask, value, old)
    b.bind(symbol, make.strong(b.unshared(value)))


def _fitted(b: Builder, target: n.Expr, value: a.Expr) -> tuple[n.Expr, a.Expr]:
    """The whole strings that an assignment changes, and their new value."""
    if isinstance(target, n.Substring):
        ends = [b.value(end) if end else make.NONE for end in (target.start, target.stop)]
        return target.base, make.elementwise("ft.set_substring", n.STRING, b.value(target.base), *ends, value)
    symbol, known = root(target), constants.length(target)
    assert symbol
    if b.known(symbol).ragged and not symbol.allocatable:
        return _fitted(b, n.Substring(target, None, None), value)
    if is_deferred(symbol) or (known is not None and value.type.length == n.Literal(known, n.INTEGER)):
        return target, value
    length: a.Expr = make.literal(known) if known is not None else make.call("ft.len", b.stored(symbol))
    if known is None and symbol.allocatable and symbol.type.length:  # it may not be allocated yet
        length = b.value(symbol.type.length)
    return target, make.elementwise("ft.pad", n.STRING, value, length)


def _reduce(b: Builder, stmt: n.Assign, over: Axes) -> None:
    """`x = x op e` for all the lanes that share `x`."""
    found, mask = reduction(stmt), b.active
    assert found
    if stores.scatters(b, stmt, over):
        store(b, stmt.target, b.value(found[1]), mask, adds=True)
        return
    op, term = found[0], b.spread(make.strong(b.value(found[1])), without(over, mask.axes if mask else ()))
    old = b.value(stmt.target)
    start = old if op == "+" and old.type.base in n.REALS else None  # it comes first, since the order shows
    total = reduced(f"ft.{_REDUCTIONS[op]}", term, over, mask, start)
    if not start:
        total = make.elementwise(f"ft.{op}" if op in ("max", "min") else op, old.type, old, total)
    if mask and (shared := tuple(axis for axis in over if axis in mask.axes)):
        mask = reduced("ft.any", mask, shared)
    store(b, stmt.target, total, mask if isinstance(stmt.target, n.Index) else None)


def _reallocate(b: Builder, stmt: n.Assign, symbol: n.Symbol, value: a.Expr) -> None:
    if storage.keeps_array(b, stmt, symbol):
        old = b.stored(symbol)
        if not keeps_shape(stmt.value, stmt.target) and value.axes == old.axes:
            value = make.like(make.action("ft.conforming", value, old), value)
        store(b, stmt.target, value, b.active)
        return
    if symbol.type.base is n.Base.CHARACTER and symbol.type.length:
        value = make.elementwise("ft.pad", value.type, value, b.value(symbol.type.length))
    b.bind(symbol, b.unshared(b.spread(value, b.given.get(symbol, FIXED).lanes), always=True))
