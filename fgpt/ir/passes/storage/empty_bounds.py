"""LBOUND and UBOUND of an empty axis are 1 and 0. Later passes take them for the bounds that the array was given."""

from typing import Any

from fgpt.ir import build, constants, intrinsics, walk
from fgpt.ir import nodes as n


def bound_empty_axes(procedure: n.Procedure) -> n.Procedure:
    def change(node: Any) -> Any:
        match node:
            case n.Do(start=low, stop=high) if _is_span(low, high) or _is_span(high, low):
                return walk.map_bodies(node, lambda body: map(change, body))
            case n.Range(low, high) | n.Dim(low, high) if _is_span(low, high):
                return node  # empty either way
            case n.Intrinsic("lbound" | "ubound" as name, (n.Expr() as array, dim)) if _may_differ(array):
                size = intrinsics.make("size", array, dim) if dim else intrinsics.make("shape", array)
                empty = build.integer(name == "lbound", node.type)
                return intrinsics.make("merge", node, empty, n.Binary(">", size, build.ZERO))
        return walk.map_children(node, change) if walk.holds(node, "lbound", "ubound") else node

    return walk.changed(procedure, body=tuple(map(change, procedure.body)))


def _is_span(low: n.Expr | None, high: n.Expr | None) -> bool:
    match low, high:
        case n.Intrinsic("lbound", first), n.Intrinsic("ubound", second):
            return first == second
    return False


def _may_differ(array: n.Expr) -> bool:
    symbol = walk.last_name(array) if walk.is_whole(array) else None
    if not symbol or any(dim.assumed_size for dim in symbol.dims) or None not in constants.shape(array):
        return False
    return symbol.pointer or symbol.shifted or any(dim.lower not in (None, build.ONE) for dim in symbol.dims)
