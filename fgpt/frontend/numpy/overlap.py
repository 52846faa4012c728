"""Which elements a formula in PLACES refers to."""

from __future__ import annotations

from typing import Any, TypeGuard

from fgpt.frontend.numpy.values import PLACES, Value, memory
from fgpt.ir import build
from fgpt.ir import nodes as n
from fgpt.ir.affine import linear
from fgpt.ir.walk import find, rewrite, symbols


def tidy(node: Any) -> Any:
    if isinstance(node, n.Index):
        return n.Index(node.base, tuple(linear(s, False).expr() if _is_scalar(s) else s for s in node.subscripts))
    return node


def _is_scalar(subscript: Any) -> TypeGuard[n.Expr]:
    return isinstance(subscript, n.Expr) and not subscript.rank


def children(node: Any) -> list[Any]:
    parts = [part for value in vars(node).values() for part in (value if isinstance(value, tuple) else [value])]
    return [part for part in parts if isinstance(part, n.Node)]


def _subscripts(designator: n.Expr) -> list[Any]:
    inner = _subscripts(designator.base) if isinstance(designator, n.Index | n.Component) else []
    return [*inner, *designator.subscripts] if isinstance(designator, n.Index) else inner


def moves(target: n.Expr) -> bool:
    """Whether the subscripts of a target read the array that it is part of."""
    return any(memory(index) == memory(target) for index in find(_subscripts(target), n.Index))


def interferes(target: n.Expr, expr: n.Expr) -> bool:
    """Whether writing one element of the target may change what the expression gives for another."""
    written, own = memory(target), rewrite(target, tidy)
    # With an array of indices, several elements may be one.
    scattered = any(_places(term) and term not in PLACES for s in _subscripts(own) for term in linear(s).terms)

    def reads(node: Any) -> bool:
        if isinstance(node, n.Intrinsic) and node.name in ("size", "allocated", "present"):
            return False
        if not isinstance(node, n.Index | n.Component):
            return any(map(reads, children(node)))
        if memory(node) == written and (scattered or not (rewrite(node, tidy) == own or _apart(node, own))):
            return True
        return any(map(reads, _subscripts(node)))

    return reads(expr)


def _apart(a: n.Expr, b: n.Expr) -> bool:
    """Whether they are in different rows of one array, such as `t[k]` and `t[k - 1]`."""
    pairs = zip(_subscripts(a), _subscripts(b), strict=True)
    return any((linear(x) - linear(y)).value for x, y in pairs if not _places(x))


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
    for subscript in _subscripts(element)[-len(element.subscripts) :]:
        if not (places := _places(subscript)):
            parts.append(subscript)
            continue
        if places != [axis] or not (split := linear(subscript).split(PLACES[axis].symbol)) or not split[0]:
            return None
        step, first = split
        last = first + (linear(value.axes[axis].size) - 1) * step
        parts.append(n.Range(first.expr(), last.expr(), None if step == 1 else build.integer(step)))
        axis += 1
    return n.Index(element.base, tuple(parts)) if axis == value.rank else None
