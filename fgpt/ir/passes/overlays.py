"""COMMON and EQUIVALENCE go: variables that share storage become one, and the others are written in its terms."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fgpt.ir import build, constants
from fgpt.ir import nodes as n
from fgpt.ir.analysis.affine import linear
from fgpt.ir.analysis.effects import Effects, pairs
from fgpt.ir.errors import refuse
from fgpt.ir.passes.aliases import Alias, bound_inquiry, lower_bounds, resolve
from fgpt.ir.passes.copy import declared_symbols
from fgpt.ir.passes.scalarise import ravel, scalarise, unravel
from fgpt.ir.walk import map_children, map_statements, root, symbols

_HINT = "Give each its own storage, and copy with TRANSFER where the bits matter."


def remove_overlays(program: n.Program) -> n.Program:
    """Changes declarations in place: give it a copy."""
    scopes: list[n.Module | n.Procedure] = [*program.modules.values(), *program.procedures.values()]
    if not any(scope.commons or scope.equivalences for scope in scopes):
        return program
    used = symbols(
        [[p.body, [(s.dims, s.type.length) for s in declared_symbols(p)]] for p in program.procedures.values()]
    )
    same: dict[n.Expr, Alias] = {}
    others: dict[n.Symbol, _Overlay] = {}
    holders: dict[n.Symbol, n.Symbol] = {}
    for block in _blocks(scopes):
        for cluster in _clusters({s: at for s, at in block.items() if s in used or s.init}):
            start, holder = _holder(cluster)
            for symbol, at in cluster.items():
                holders[symbol] = holder
                if (at, _shape(symbol)) != (start, _shape(holder)):
                    others[symbol] = _Overlay(symbol, holder, (at - start) // _width(holder))
                elif symbol is not holder:
                    same[n.Var(symbol)] = Alias(n.Var(holder), lower_bounds(n.Var(symbol)))
    effects, placed = Effects(program), set[n.Symbol]()

    def declared(members: tuple[n.Symbol, ...]) -> tuple[n.Symbol, ...]:
        found = dict.fromkeys(holders.get(symbol, symbol) for symbol in members)
        found = {s: None for s in found if s.storage is not n.Storage.COMMON and (s in members or s not in holders)}
        placed.update(found)
        return tuple(found)

    def change(procedure: n.Procedure) -> n.Procedure:
        for symbol in declared_symbols(procedure):
            symbol.dims = _Rewriter(others, effects).expression(resolve(symbol.dims, same))
        procedure = _Rewriter(others, effects).procedure(replace(procedure, body=_renamed(procedure.body, same)))
        return replace(procedure, locals=declared(procedure.locals), commons=(), equivalences=())

    procedures = {key: change(p) for key, p in program.procedures.items() if p.unit != "block data"}
    modules = {
        k: replace(m, symbols=declared(m.symbols), commons=(), equivalences=()) for k, m in program.modules.items()
    }
    shared = tuple(holder for holder in dict.fromkeys(holders.values()) if holder not in placed)
    return replace(program, procedures=procedures, modules={**modules, "/common/": n.Module("/common/", shared)})


def _renamed(body: n.Body, same: dict[n.Expr, Alias]) -> n.Body:
    plain = {name: alias for name, alias in same.items() if not name.rank}
    return resolve(body, same) if symbols(body).keys() & {root(name) for name in (*same, *plain)} else body


def _shape(symbol: n.Symbol) -> tuple[int, ...]:
    return tuple(extent or 0 for extent in constants.shape(n.Var(symbol)))


def _width(symbol: n.Symbol) -> int:
    width = constants.width(n.Var(symbol)) if not symbol.type.derived else None
    if width is None:
        raise refuse(symbol.pos, f"{symbol.name} cannot be in COMMON or EQUIVALENCE", "Put it in a module.")
    return width


def _bytes(symbol: n.Symbol) -> int:
    return _width(symbol) * math.prod(_shape(symbol))


def _offset(designator: n.Expr) -> int:
    """In bytes, within its variable."""
    symbol = root(designator)
    assert symbol
    if isinstance(designator, n.Substring):
        return _offset(designator.base) + (constants.integer(designator.start) or 1) - 1
    if not isinstance(designator, n.Index):
        return 0
    return (linear(_elements_before(symbol, designator.subscripts)).value or 0) * _width(symbol)


def _elements_before(symbol: n.Symbol, subscripts: Any) -> n.Expr:
    places = [
        build.add(build.subtract(s, low), 1) for s, low in zip(subscripts, lower_bounds(n.Var(symbol)), strict=False)
    ]
    return ravel(places, [build.integer(extent) for extent in _shape(symbol)][: len(places)])


def _blocks(scopes: list[n.Module | n.Procedure]) -> list[dict[n.Symbol, int]]:
    """For each stretch of storage, where its variables start."""
    named: dict[str, dict[n.Symbol, int]] = {}
    for common in (common for scope in scopes for common in scope.commons):
        end = 0
        for symbol in common.members:
            start = named.setdefault(common.name, {})[symbol] = end + -end % max(symbol.type.kind, 1)
            end = start + _bytes(symbol)
    blocks = list(named.values())
    for group in (group for scope in scopes for group in scope.equivalences):
        joined: dict[n.Symbol, int] = {}
        for designator in group:
            symbol = root(designator)
            assert symbol
            block = next((block for block in blocks if symbol in block), {symbol: 0})
            blocks = [other for other in blocks if other is not block]
            joined |= {s: at - block[symbol] - _offset(designator) for s, at in block.items() if s not in joined}
        blocks.append(joined)
    return blocks


def _clusters(block: dict[n.Symbol, int]) -> list[dict[n.Symbol, int]]:
    clusters: list[dict[n.Symbol, int]] = []
    end = 0
    for symbol, start in sorted(block.items(), key=lambda item: item[1]):
        if not clusters or start >= end:
            clusters.append({})
            end = start
        clusters[-1][symbol] = start
        end = max(end, start + _bytes(symbol))
    return clusters


def _holder(cluster: dict[n.Symbol, int]) -> tuple[int, n.Symbol]:
    """The variable that covers all the others, and where it starts."""
    first = next(iter(cluster))
    start, end = cluster[first], max(at + _bytes(symbol) for symbol, at in cluster.items())
    for symbol, at in cluster.items():
        if symbol.type != first.type or _width(symbol) != _width(first) or (at - start) % _width(first):
            raise refuse(symbol.pos, f"{symbol.name} shares its storage with {first.name}, of another type", _HINT)
    covering = [symbol for symbol, at in cluster.items() if at == start and at + _bytes(symbol) == end]
    lasting = next(
        (s for kind in (n.Storage.COMMON, n.Storage.MODULE, n.Storage.SAVED) for s in cluster if s.storage is kind),
        first,
    )
    size = build.integer((end - start) // _width(first))
    holder = (
        covering[0] if covering else replace(first, name=f"{first.name}_storage", dims=build.dims_of([size]), parts={})
    )
    if any(symbol.init for symbol in cluster):
        holder.init = _initial(cluster, start, holder)
    holder.storage, holder.owner = lasting.storage, lasting.owner
    if holder.is_state:
        holder.dims = tuple(map_children(dim, lambda bound: constants.fold(bound) or bound) for dim in holder.dims)
    return start, holder


def _initial(cluster: dict[n.Symbol, int], start: int, holder: n.Symbol) -> n.Expr:
    """What DATA leaves out of an array is zero there, so a value that is not zero wins."""
    given = {symbol: np.asarray(constants.evaluate(symbol.init)) for symbol in cluster if symbol.init}
    blank = " " * _width(holder) if holder.type.base is n.Base.CHARACTER else 0
    values = np.full(math.prod(_shape(holder)), blank, object if blank else next(iter(given.values())).dtype)
    for symbol, value in given.items():
        flat = np.broadcast_to(value, _shape(symbol)).ravel("F")
        part = values[(cluster[symbol] - start) // _width(holder) :][: flat.size]
        part[...] = np.where(flat != blank, flat, part)
    return (
        n.Table(values.reshape(_shape(holder), order="F"), holder.type)
        if holder.rank
        else n.Literal(values.item(), holder.type)
    )


@dataclass(frozen=True)
class _Overlay:
    symbol: n.Symbol
    holder: n.Symbol
    offset: int  # in elements

    def element(self, subscripts: Any) -> n.Expr:
        before = build.add(_elements_before(self.symbol, subscripts), self.offset)
        if not self.holder.rank:
            return n.Var(self.holder)
        places = unravel(before, [build.integer(extent) for extent in _shape(self.holder)])
        lows = lower_bounds(n.Var(self.holder))
        return n.Index(
            n.Var(self.holder), tuple(build.add(build.subtract(p, 1), low) for p, low in zip(places, lows, strict=True))
        )

    def whole(self) -> n.Expr:
        return n.View(n.Var(self.holder), build.integer(self.offset), tuple(map(build.integer, _shape(self.symbol))))

    def section(self, subscripts: tuple[n.Expr | n.Range, ...]) -> n.Expr:
        """For reading only."""
        array, parts = n.Var(self.symbol), list[n.Expr | n.Range]()
        for axis, part in enumerate(subscripts):
            shift = build.subtract(build.lower(array, axis), 1)
            if isinstance(part, n.Range):
                start, stop, step = build.triplet(array, axis, part)
                parts.append(n.Range(build.subtract(start, shift), build.subtract(stop, shift), step))
            else:
                parts.append(build.binary("-", part, shift) if part.rank else build.subtract(part, shift))
        return n.Index(self.whole(), tuple(parts))


class _Rewriter:
    def __init__(self, overlays: dict[n.Symbol, _Overlay], effects: Effects) -> None:
        self.overlays, self.effects = overlays, effects

    def procedure(self, procedure: n.Procedure) -> n.Procedure:
        if not symbols(procedure.body).keys() & self.overlays.keys():
            return procedure
        scope = build.Scope(procedure)

        def by_elements(stmt: n.Stmt) -> n.Stmt | n.Body:
            changed = self.effects.of(stmt).writes.keys() & self.overlays.keys()
            if isinstance(stmt, n.Assign) and changed and stmt.target.rank:
                held: list[n.Stmt] = []  # the value may use the same storage under another name
                value = scope.hold("values", n.Paren(stmt.value), held, stmt.pos)
                return *held, *scalarise(replace(stmt, value=value), scope, self.effects)
            return stmt

        def checked(stmt: n.Stmt) -> n.Stmt:
            for access in self.effects.accesses(stmt):
                whole = isinstance(stmt, n.Call) and isinstance(access.expr, n.Var)
                counter = isinstance(stmt, n.Do) and access.expr == stmt.var
                if (
                    access.write
                    and access.symbol in self.overlays
                    and access.expr
                    and (access.expr.rank and not whole or counter)
                ):
                    message = (
                        f"{access.symbol.name} shares its storage in another shape, and cannot be changed in this way"
                    )
                    raise refuse(stmt.pos, message, "Assign its elements in a DO loop.")
            if isinstance(stmt, n.Where) and self.effects.of(stmt).writes.keys() & self.overlays.keys():
                raise refuse(stmt.pos, "this WHERE assigns to shared storage", "Use a DO loop.")
            return stmt

        map_statements(procedure.body, lambda stmt: checked(stmt) if isinstance(stmt, n.Where) else stmt)
        body = map_statements(map_statements(procedure.body, by_elements), checked)
        return scope.finish(self.expression(body))

    def expression(self, tree: Any) -> Any:
        if (
            isinstance(tree, n.Index)
            and isinstance(tree.base, n.Var)
            and (overlay := self.overlays.get(tree.base.symbol))
        ):
            subscripts = map_children(tree.subscripts, self.expression)
            direct = not tree.rank and (overlay.holder.rank < 2 or not symbols(subscripts))
            return overlay.element(subscripts) if direct else overlay.section(subscripts)
        match tree:
            case n.Var(symbol) if overlay := self.overlays.get(symbol):
                return overlay.whole() if symbol.rank else overlay.element(())
            case n.Intrinsic("lbound" | "ubound", (n.Var(symbol) as array, *_)) if symbol in self.overlays:
                return bound_inquiry(tree, Alias(array, lower_bounds(array)).bound)
            case n.Assign() | n.Call() | n.FunctionCall() | n.Io():
                return self._with_places(tree)
        return map_children(tree, self.expression)

    def _with_places(self, node: Any) -> Any:
        """What may be written, or stands for the storage that follows it, is an element of the holder itself."""

        def place(expr: Any, by_storage: bool = False) -> Any:
            overlay = self.overlays.get(root(expr))  # type: ignore[arg-type]
            if overlay and isinstance(expr, n.Index) and not expr.rank:
                return overlay.element(map_children(expr.subscripts, self.expression))
            if overlay and isinstance(expr, n.Var) and by_storage:
                return overlay.element(lower_bounds(expr))
            return map_children(expr, place) if isinstance(expr, n.ImpliedDo | n.Substring) else self.expression(expr)

        if isinstance(node, n.Assign):
            return replace(node, target=place(node.target), value=self.expression(node.value))
        callee = self.effects.callee(node) if not isinstance(node, n.Io) else None
        if callee is None:
            return map_children(node, place)
        stored = {id(a) for f, a in pairs(node, callee) if f.rank and (f.dims[-1].upper or f.dims[-1].assumed_size)}
        return replace(node, args=tuple(a and place(a, id(a) in stored) for a in node.args))
