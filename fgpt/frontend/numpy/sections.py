"""A formula in PLACES as a section of an array, which is what Fortran and the analysis of overlap take."""

from typing import Any, TypeGuard

from fgpt.frontend.numpy.values import PLACES, Value
from fgpt.ir import build
from fgpt.ir import nodes as n
from fgpt.ir.affine import linear
from fgpt.ir.analysis import overlap
from fgpt.ir.analysis.effects import Effects
from fgpt.ir.walk import find, rewrite, subscripts_in, symbols


def tidy(node: Any) -> Any:
    if isinstance(node, n.Index):
        return n.Index(node.base, tuple(linear(s, False).expr() if _is_scalar(s) else s for s in node.subscripts))
    return node


def _is_scalar(subscript: Any) -> TypeGuard[n.Expr]:
    return isinstance(subscript, n.Expr) and not subscript.rank


def moves(target: n.Expr) -> bool:
    """Whether the subscripts of a target read the array that it is part of."""
    return any(overlap.may_overlap(target, index) for index in find(subscripts_in(target), n.Index))


def interferes(target: n.Expr, expr: n.Expr, effects: Effects) -> bool:
    """Whether writing one element of the target may change what the expression gives for another."""
    # With an array of indices, several elements may be one.
    scattered = any(_places(term) and term not in PLACES for s in subscripts_in(target) for term in linear(s).terms)
    return overlap.interferes(_ranged(target), _ranged(expr), effects, not scattered)


def _ranged(expr: n.Expr) -> n.Expr:
    """A subscript that varies becomes a range. Its ends keep the formula, so that only equal formulas are aligned."""

    def ranged(node: Any) -> Any:
        if not isinstance(node, n.Index):
            return node
        return n.Index(node.base, tuple(n.Range(s, s) if _is_scalar(s) and _places(s) else s for s in node.subscripts))

    return rewrite(expr, ranged, n.Index)


def _places(node: Any) -> list[int]:
    found = symbols(node)
    return [k for k, place in enumerate(PLACES) if place.symbol in found]


def section(value: Value) -> n.Expr | None:
    """The Fortran array or section that the value is, if it is one."""
    element = value.element
    if not isinstance(element, n.Index) or _places(element.base):
        return None
    parts: list[n.Expr | n.Range] = []
    axis = 0
    for subscript in element.subscripts:
        if not _is_scalar(subscript) or not (places := _places(subscript)):
            parts.append(subscript)
            continue
        if places != [axis] or not (split := linear(subscript).split(PLACES[axis].symbol)) or not split[0]:
            return None
        step, first = split
        last = first + (linear(value.axes[axis].size) - 1) * step
        parts.append(n.Range(first.expr(), last.expr(), None if step == 1 else build.integer(step)))
        axis += 1
    return n.Index(element.base, tuple(parts)) if axis == value.rank else None
