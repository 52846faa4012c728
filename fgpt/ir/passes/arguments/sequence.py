"""Sequence association made explicit: an array dummy gets an argument of exactly its declared shape."""

from dataclasses import replace
from typing import Any

from fgpt.ir import build
from fgpt.ir import nodes as n
from fgpt.ir.affine import difference, linear
from fgpt.ir.analysis.effects import Effects, by_storage, dummy_extents, formals, has_shape
from fgpt.ir.walk import changed, rewrite, root


def conform_arguments(procedure: n.Procedure, effects: Effects) -> n.Procedure:
    def change(node: Any) -> Any:
        callee = effects.callee(node) if isinstance(node, n.Call | n.FunctionCall) else None
        if callee is None or callee.replacement:
            return node
        args = tuple(
            conformed(actual, dummy_extents(formal, node, callee)) if actual and takes_view(formal, callee) else actual
            for formal, actual in zip(formals(callee), node.args, strict=False)
        )
        return node if all(new is old for new, old in zip(args, node.args, strict=True)) else replace(node, args=args)

    return changed(procedure, body=rewrite(procedure.body, change, n.Call, n.FunctionCall))


def takes_view(formal: n.Symbol, callee: n.Procedure) -> bool:
    if not formal.rank or formal is callee.result or (formal.type.base is n.Base.DERIVED and formal.type is not n.BOX):
        return False
    if formal.part_of and not formal.part_of.rank:
        return False
    return by_storage(formal)


def conformed(actual: n.Expr, extents: list[n.Expr | None]) -> n.Expr:
    if has_shape(actual, extents):
        return actual
    if actual.rank or not isinstance(actual, n.Index):
        return n.View(actual, build.ZERO, tuple(extents))
    if section := holding_section(actual, extents):
        return conformed(section, extents)
    symbol = root(actual)
    own = symbol.rank - symbol.part_of.rank if symbol and symbol.part_of else 0
    if not 0 < own < len(actual.subscripts):
        return n.View(actual.base, build.offset_of(actual), tuple(extents))
    # What follows a component in memory is not the same component of the next record.
    first = n.Index(actual.base, (*actual.subscripts[:own], *build.first_element(actual.base).subscripts[own:]))
    return n.View(
        n.Index(actual.base, (*[n.Range()] * own, *actual.subscripts[own:])), build.offset_of(first), tuple(extents)
    )


def holding_section(element: n.Index, extents: list[n.Expr | None], proved: bool = True) -> n.Expr | None:
    """The section that starts at an element and holds all of the dummy. If `proved`, it surely lies in the array."""
    base, last = element.base, len(extents) - 1
    subscripts = [s for s in element.subscripts if isinstance(s, n.Expr)]
    if last >= len(subscripts):
        return None
    for axis, size in enumerate(extents[:-1]):
        from_start = difference(subscripts[axis], build.lower(base, axis)) == 0
        if not from_start or size is None or difference(size, build.extent(base, axis)) != 0:
            return None
    start, count = subscripts[last], extents[-1]
    stop = count and build.subtract(build.add(start, count), 1)
    fits = stop is not None and linear(stop).at_most(linear(build.upper(base, last)))
    if not fits and (last < len(subscripts) - 1 or (proved and stop)):
        return None
    return n.Index(base, (*(n.Range(),) * last, n.Range(start, stop), *subscripts[last + 1 :]))
