"""Array constructors and implied DO lists."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

from fgpt.backends.arrays import code as c
from fgpt.backends.arrays import expressions, references
from fgpt.backends.arrays import values as v
from fgpt.backends.arrays.frame import Frame
from fgpt.backends.arrays.values import Facts, Value
from fgpt.ir import constants
from fgpt.ir import nodes as n
from fgpt.ir.walk import find


def constructor(frame: Frame, expr: n.ArrayConstructor) -> Value:
    if folded := expressions.fold(frame, expr):
        return folded
    with frame.whole():
        if single := _elementwise(frame, expr):
            return single
        found: list[Value] = []

        def item(part: n.Expr) -> c.Code:
            found.append(v.strong(expressions.value(frame, part)))
            return found[-1].code

        items = listing(frame, expr.items, item)
    lanes, traced = v.union(*(value.lanes for value in found)), any(value.traced for value in found)
    if lanes and (any(find(expr, n.ImpliedDo)) or any(value.axes != value.lanes for value in found)):
        raise v.Ragged("this array constructor", lanes=lanes)
    axes = v.union(lanes, [v.own(0)])
    if lanes:
        items = c.listed([frame.widened(value, lanes).code for value in found], "[", "]")
        code = c.call(f"{v.library(*found)}.stack", items, c.text(axes.index(v.own(0))))
    else:
        code = c.call("ft.vector", items, v.dtype(expr.type))
    if expr.type.base is n.Base.CHARACTER and (length := constants.length(expr)) is not None:
        code = c.call("ft.pad", code, c.text(length))
    return Value(code, expr.type, axes, traced)


def _elementwise(frame: Frame, expr: n.ArrayConstructor) -> Value | None:
    """`[(f(i), i = 1, n)]`, with all values of `i` at once."""
    match expr.items:
        case (n.ImpliedDo((n.Expr(rank=0) as item,)) as loop,) if expr.type.base is not n.Base.CHARACTER:
            axis = (1, 1, -len(frame.sizes))
            counter = c.call("np.arange", *_bounds(frame, loop), dtype=v.dtype(loop.var.type))
            held = frame.hold(Value(counter, loop.var.type, (axis,)), loop.var.symbol.name, loop.var.symbol)
            facts = frame.facts | {loop.var.symbol: Facts((axis,))}
            sizes = frame.sizes | {axis: c.call("len", held.code)}
            try:
                with frame.using(facts=facts, sizes=sizes, inherited=v.union(frame.inherited, [axis])):
                    found = frame.widened(expressions.value(frame, item), (axis,))
            except v.Varies as error:
                if axis not in error.lanes:
                    raise
                return None
            return v.relabelled(found, {axis: v.own(0)})
    return None


def _bounds(frame: Frame, loop: n.ImpliedDo) -> list[c.Code]:
    for bound in (loop.start, loop.stop, loop.step):
        if not (found := expressions.value(frame, bound)).fixed:
            raise v.Ragged("the length of this implied DO", found)
    return references.range_arguments(frame, loop.start, loop.stop, loop.step)


def listing(frame: Frame, items: Sequence[n.Expr | n.ImpliedDo], spell: Callable[[n.Expr], c.Code]) -> c.Code:
    """A Python list of the items."""
    parts = []
    for item in items:
        if isinstance(item, n.Expr):
            parts.append(spell(item))
            continue
        counter, each = frame.name(item.var.symbol), frame.fresh("item", "item")
        steps = c.call("range", *_bounds(frame, item))
        with frame.suite() as before, frame.using(facts=frame.facts | {item.var.symbol: Facts()}):
            inner = listing(frame, item.items, spell)
        if any(isinstance(line, c.Line) for line in before):
            raise v.Ragged("this implied DO", lanes=frame.axes, traced=frame.jax)
        code = c.made(f"*[{each} for {counter} in {steps.text} for {each} in {inner.text}]", c.ATOM, (steps, inner))
        parts.append(replace(code, uses=steps.uses | (inner.uses - {counter})))
    return c.listed(parts, "[", "]")
