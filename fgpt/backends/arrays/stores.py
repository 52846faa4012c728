"""Assignment, in the lanes and elements that are active."""

from __future__ import annotations

from dataclasses import replace

from fgpt.backends.arrays import code as c
from fgpt.backends.arrays import expressions, references, texts
from fgpt.backends.arrays import values as v
from fgpt.backends.arrays.frame import Frame
from fgpt.backends.arrays.values import Facts, Value
from fgpt.ir import constants
from fgpt.ir import nodes as n
from fgpt.ir.passes.calls.presence import asks_allocation
from fgpt.ir.walk import root


def store(frame: Frame, target: n.Expr, value: Value, mask: Value | None) -> None:
    if target.type.base is n.Base.CHARACTER:
        target, value = _fitted(frame, target, value)
    target = references.sliced(frame, target)
    symbol = root(target)
    assert symbol
    if not symbol.rank:
        _scalar(frame, symbol, value, mask)
        return
    place = references.locate(frame, target)
    used = v.union(place.axes, value.lanes, mask.lanes if mask else ())
    if _wanted(frame, symbol, used) != frame.facts.get(symbol, Facts()).lanes:
        if frame.name(symbol).partition(".")[0] in value.code.uses:  # written for the axes that the array has now
            value = frame.hold(value, f"new_{symbol.name}", ("widened", symbol))
        widen(frame, symbol, used, value.traced)
        place = references.locate(frame, target)
    if extra := tuple(axis for axis in used if axis not in place.axes):
        raise v.Varies(f"the value of {symbol.name}", lanes=extra)
    if mask and symbol.type.base is n.Base.CHARACTER:
        raise v.Varies(f"the string {symbol.name}", mask)
    new, where = v.aligned(value, place.axes), mask and v.aligned(mask, place.axes)
    traced = place.traced or value.traced or bool(mask and mask.traced)
    array = place.base.code
    if place.safe:
        update = c.call(c.attribute(c.subscript(c.call("ft.safe_at", array), place.index), "set"), new, where=where)
        frame.emit(update, *[array] * frame.jax)
    elif not frame.jax and where and place.axes:
        frame.emit(c.call("np.copyto", c.subscript(array, place.index) if place.index else array, new, where=where))
    elif not frame.jax and where:
        frame.out.append(c.Branch(where, (c.Line(new, (c.subscript(array, place.index),)),)))
    elif not frame.jax:
        frame.emit(new, c.subscript(array, place.index or [c.ALL]))
    elif not place.index and mask:
        frame.emit(c.call(f"{'jnp' if traced else 'np'}.where", v.aligned(mask, place.axes), new, array), array)
    elif not place.index and len(value.axes) == len(place.axes):
        frame.emit(new, array)
        traced = value.traced
    else:
        at = c.call("ft.at", array)
        frame.emit(
            c.call(c.attribute(c.subscript(at, place.index) if place.index else at, "set"), new, where=where), array
        )
    frame.facts[symbol] = replace(frame.facts.get(symbol, Facts()), traced=traced)


def widen(frame: Frame, symbol: n.Symbol, lanes: v.Axes, traced: bool) -> None:
    """Give each of these lanes its own copy of an array, if it may have one and has none yet."""
    facts, wanted = frame.facts.get(symbol, Facts()), _wanted(frame, symbol, lanes)
    if wanted != facts.lanes:
        frame.conform(symbol, replace(facts, lanes=wanted, traced=facts.traced or traced))


def _wanted(frame: Frame, symbol: n.Symbol, lanes: v.Axes) -> v.Axes:
    return v.union(frame.facts.get(symbol, Facts()).lanes, set(lanes) & set(frame.owners(symbol)))


def _scalar(frame: Frame, symbol: n.Symbol, value: Value, mask: Value | None) -> None:
    text = symbol.type.base is n.Base.CHARACTER
    if mask and symbol in frame.facts and (symbol in frame.waiting or symbol in frame.slices):
        old = frame.stored(symbol)
        if frame.facts[symbol].unset and not text:  # the assignment allocates it
            if asks_allocation(frame.procedure, symbol, frame.effects):
                raise v.Varies(f"whether {symbol.name} is allocated", mask)
            blank = v.strong(v.zero(symbol.type)).code
            old = replace(old, code=c.choice(c.binary("is", old.code, c.NONE), blank, old.code))
        if not text:
            value = v.select(mask, value, old)
        elif mask.traced and symbol not in frame.unit.needed:
            value = texts.chosen(frame, mask, value, frame.stored(symbol))
        else:
            raise v.Varies(f"the string {symbol.name}", mask)
    if text and value.lanes:
        raise v.Varies(f"the string {symbol.name}", lanes=value.lanes)
    frame.bind(frame.name(symbol), v.strong(unshared(frame, value)).code)
    frame.facts[symbol] = Facts(value.lanes, value.traced)


def unshared(frame: Frame, value: Value, always: bool = False) -> Value:
    """A value that no later assignment to an array can change."""
    if frame.jax or value.view is None or value.view.storage is n.Storage.PARAMETER and not always:
        return value
    if always or frame.inherited or value.view in frame.written:
        return replace(value, code=c.call(c.attribute(value.code, "copy")), view=None)
    return value


def _fitted(frame: Frame, target: n.Expr, value: Value) -> tuple[n.Expr, Value]:
    """The whole strings that an assignment changes, and their new value."""
    if isinstance(target, n.Substring):
        old = expressions.value(frame, target.base)
        ends = [
            expressions.fixed(frame, end, "this substring") if end else c.NONE for end in (target.start, target.stop)
        ]
        before, new = v.together(old, value)
        return target.base, v.result(c.call("ft.set_substring", before, *ends, new), n.STRING, old, value)
    symbol = root(target)
    assert symbol
    if isinstance(target, n.Var) and symbol.allocatable and symbol.type.length is None and not symbol.rank:
        return target, value
    known = constants.length(target)
    if known is not None and value.type.length == n.Literal(known, n.INTEGER):
        return target, value
    length = c.text(known) if known is not None else c.call("ft.len", frame.stored(symbol).code)
    return target, v.result(c.call("ft.pad", value.code, length), n.STRING, value)
