"""LBOUND and UBOUND of an empty axis are 1 and 0. Later passes take them for the bounds that the array was given."""

from typing import Any

from fgpt.ir import build, constants, intrinsics, walk
from fgpt.ir import nodes as n
from fgpt.ir.declarations import declared_symbols


def bound_empty_axes(procedure: n.Procedure) -> n.Procedure:
    selectors: dict[n.Expr, n.Expr] = {}

    def change(node: Any) -> Any:
        if not walk.holds(node, "lbound", "ubound"):
            return node
        match node:
            case n.Associate():
                selectors.update(zip(node.names, node.selectors, strict=True))
            case n.Do(var, low, high, step) if _is_span(low, high, step) and not is_used_elsewhere(var):
                return walk.map_bodies(node, lambda body: map(change, body))
            case n.Range(low, high, step) if _is_span(low, high, step):
                return node
            case n.Dim(low, high) if _is_span(low, high):
                return node
            case n.Intrinsic("lbound" | "ubound", (n.Expr() as array, dim)) if _may_differ(array, selectors):
                return _true_bound(node, array, dim)
        return walk.map_children(node, change)

    def is_used_elsewhere(counter: n.Var) -> bool:
        rest = walk.map_statements(procedure.body, lambda s: () if getattr(s, "var", None) == counter else s, n.Do)
        return counter.symbol.storage is not n.Storage.LOCAL or counter.symbol in walk.symbols(rest)

    for symbol in declared_symbols(procedure):
        symbol.dims, symbol.type = walk.map_children((symbol.dims, symbol.type), change)
    return walk.changed(procedure, body=tuple(map(change, procedure.body)))


def _is_span(low: n.Expr | None, high: n.Expr | None, step: n.Expr | None = None) -> bool:
    """Whether it runs over a whole axis, and so is empty with either pair of bounds."""
    stride = constants.integer(step or build.ONE)
    match (low, high)[:: -1 if stride and stride < 0 else 1]:
        case n.Intrinsic("lbound", first), n.Intrinsic("ubound", second):
            return stride is not None and first == second
    return False


def _may_differ(array: n.Expr, selectors: dict[n.Expr, n.Expr]) -> bool:
    while array in selectors:
        array = selectors[array]
    symbol = walk.last_name(array) if walk.is_whole(array) else None
    if not symbol or None not in constants.shape(array):
        return False
    return symbol.pointer or symbol.shifted or any(dim.lower not in (None, build.ONE) for dim in symbol.dims)


def _true_bound(call: n.Intrinsic, array: n.Expr, dim: n.Expr | None) -> n.Expr:
    """The last axis of an assumed-size array has no size to ask for, and keeps its lower bound."""
    symbol, last = walk.last_name(array), array.rank
    if not (symbol and symbol.dims[-1].assumed_size) or dim and (constants.integer(dim) or last) < last:
        size = intrinsics.make("size", array, dim) if dim else intrinsics.make("shape", array)
        filled: n.Expr = n.Binary(">", size, build.ZERO)
    elif last == 1 or dim and constants.integer(dim):
        return call
    elif dim:
        size = intrinsics.make("size", array, intrinsics.make("min", dim, build.integer(last - 1, dim.type)))
        filled = n.Binary("or", n.Binary(">", size, build.ZERO), build.binary("==", dim, last))
    else:
        sizes = (n.Binary(">", build.inquiry("size", array, axis), build.ZERO) for axis in range(last - 1))
        filled = n.ArrayConstructor((*sizes, build.TRUE), n.LOGICAL)
    return intrinsics.make("merge", call, build.integer(call.name == "lbound", call.type), filled)
