"""Which variables COMMON and EQUIVALENCE put in the same storage, and which of them can hold the others."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from fgpt.ir import build, constants
from fgpt.ir import nodes as n
from fgpt.ir.affine import linear
from fgpt.ir.errors import refuse
from fgpt.ir.passes.control.associate import lower_bounds
from fgpt.ir.passes.loops.scalarise import ravel
from fgpt.ir.walk import map_children, root

_HINT = "Give each its own storage, and copy with TRANSFER where the bits matter."


def fixed_shape(symbol: n.Symbol) -> tuple[int, ...]:
    return tuple(extent or 0 for extent in constants.shape(n.Var(symbol)))


def width(symbol: n.Symbol) -> int:
    size = constants.width(n.Var(symbol)) if not symbol.type.derived else None
    if size is None:
        raise refuse(symbol.pos, f"{symbol.name} cannot be in COMMON or EQUIVALENCE", "Put it in a module.")
    return size


def size_in_bytes(symbol: n.Symbol) -> int:
    return width(symbol) * math.prod(fixed_shape(symbol))


def _offset(designator: n.Expr) -> int:
    """In bytes, within its variable."""
    symbol = root(designator)
    assert symbol
    if isinstance(designator, n.Substring):
        return _offset(designator.base) + (constants.integer(designator.start) or 1) - 1
    if not isinstance(designator, n.Index):
        return 0
    return (linear(elements_before(symbol, designator.subscripts)).value or 0) * width(symbol)


def elements_before(symbol: n.Symbol, subscripts: Any) -> n.Expr:
    places = [
        build.add(build.subtract(s, low), 1) for s, low in zip(subscripts, lower_bounds(n.Var(symbol)), strict=False)
    ]
    return ravel(places, [build.integer(extent) for extent in fixed_shape(symbol)][: len(places)])


def layout(common: n.Common) -> dict[n.Symbol, int]:
    """Where each member starts, aligned as gfortran does."""
    starts, end = {}, 0
    for symbol in common.members:
        starts[symbol] = end + -end % max(symbol.type.kind, 1)
        end = starts[symbol] + size_in_bytes(symbol)
    return starts


def find_blocks(scopes: list[n.Module | n.Procedure]) -> list[dict[n.Symbol, int]]:
    """For each stretch of storage, where its variables start."""
    named: dict[str, dict[n.Symbol, int]] = {}
    for common in (common for scope in scopes for common in scope.commons):
        named.setdefault(common.name, {}).update(layout(common))
    blocks = list(named.values())
    for group in (group for scope in scopes for group in scope.equivalences):
        joined: dict[n.Symbol, int] = {}
        for designator in group:
            member = root(designator)
            assert member
            block = next((block for block in blocks if member in block), {member: 0})
            blocks = [other for other in blocks if other is not block]
            joined |= {s: at - block[member] - _offset(designator) for s, at in block.items() if s not in joined}
        blocks.append(joined)
    return blocks


def find_clusters(block: dict[n.Symbol, int]) -> list[dict[n.Symbol, int]]:
    clusters: list[dict[n.Symbol, int]] = []
    end = 0
    for symbol, start in sorted(block.items(), key=lambda item: item[1]):
        if not clusters or start >= end:
            clusters.append({})
            end = start
        clusters[-1][symbol] = start
        end = max(end, start + size_in_bytes(symbol))
    return clusters


def find_holder(cluster: dict[n.Symbol, int]) -> tuple[int, n.Symbol]:
    """A variable of the widest type that covers all the others, and where it starts."""
    widest = max(cluster, key=lambda symbol: (width(symbol), symbol.type.base is n.Base.REAL))
    unit, start, end = width(widest), min(cluster.values()), max(at + size_in_bytes(s) for s, at in cluster.items())
    start -= (start - cluster[widest]) % unit
    for symbol, at in cluster.items():
        alike = (symbol.type, width(symbol)) == (widest.type, unit)
        texts = n.Base.CHARACTER in (symbol.type.base, widest.type.base) and not alike
        flags = any(each.type.base is n.Base.LOGICAL and each.type.kind != 4 for each in (symbol, widest))
        if texts or (at - start) % width(symbol) or (symbol.type != widest.type and flags):
            raise refuse(symbol.pos, f"{symbol.name} shares its storage with {widest.name}, of another type", _HINT)
    covering = [s for s, at in cluster.items() if (at, at + size_in_bytes(s), s.type) == (start, end, widest.type)]
    kinds = (n.Storage.COMMON, n.Storage.MODULE, n.Storage.SAVED)
    lasting = [symbol for kind in kinds for symbol in cluster if symbol.storage is kind]
    dims = build.dims_of([build.integer(-((start - end) // unit))])
    holder = covering[0] if covering else replace(widest, name=f"{widest.name}_storage", dims=dims, parts={})
    if any(symbol.init for symbol in cluster):
        holder.init = _initial(cluster, start, holder)
    holder.storage, holder.owner = (*lasting, widest)[0].storage, (*lasting, widest)[0].owner
    if holder.is_state:
        holder.dims = tuple(map_children(dim, lambda bound: constants.fold(bound) or bound) for dim in holder.dims)
    return start, holder


def _initial(cluster: dict[n.Symbol, int], start: int, holder: n.Symbol) -> n.Expr:
    """What DATA leaves out of an array is zero or blank there, so any other value wins."""
    text = holder.type.base is n.Base.CHARACTER
    blank: Any = " " * width(holder) if text else 0
    values = np.full(size_in_bytes(holder) // (width(holder) if text else 1), blank, object if text else np.uint8)
    for symbol in (symbol for symbol in cluster if symbol.init):
        flat = np.broadcast_to(
            np.asarray(constants.evaluate(symbol.init), _dtype(symbol)), fixed_shape(symbol)
        ).flatten("F")
        flat = flat if text else flat.view(np.uint8)
        part = values[(cluster[symbol] - start) // (width(holder) if text else 1) :][: flat.size]
        part[...] = np.where(flat != blank, flat, part)
    values = values if text else values.view(_dtype(holder))
    values = values != 0 if holder.type.base is n.Base.LOGICAL else values
    if not holder.rank:
        return n.Literal(values.item(), holder.type)
    return n.Table(values.reshape(fixed_shape(holder), order="F"), holder.type)


def _dtype(symbol: n.Symbol) -> Any:
    letter = {n.Base.REAL: "f", n.Base.COMPLEX: "c"}.get(symbol.type.base, "i")
    return object if symbol.type.base is n.Base.CHARACTER else f"{letter}{width(symbol)}"
