"""COMMON and EQUIVALENCE go: variables that share storage become one, and the others are written in its terms."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

from fgpt.ir import build, constants, intrinsics
from fgpt.ir import nodes as n
from fgpt.ir.affine import Linear, linear
from fgpt.ir.analysis.effects import Access, Effects, by_storage, pairs
from fgpt.ir.analysis.overlap import order_matters
from fgpt.ir.declarations import declared_symbols, rewrite_sizes, sizes
from fgpt.ir.errors import refuse
from fgpt.ir.passes.control.associate import Alias, bound_inquiry, lower_bounds, resolve
from fgpt.ir.passes.loops.scalarise import scalarise, unravel, zero
from fgpt.ir.passes.storage.sharing import (
    elements_before,
    find_blocks,
    find_clusters,
    find_holder,
    fixed_shape,
    size_in_bytes,
    width,
)
from fgpt.ir.walk import map_children, map_statements, rewrite, root, symbols


def remove_common_blocks(program: n.Program) -> n.Program:
    """Changes declarations in place: give it a copy."""
    if not any(scope.commons or scope.equivalences for scope in program.scopes):
        return program
    used = symbols([[p.body, sizes(declared_symbols(p))] for p in program.procedures.values()])
    same: dict[n.Expr, Alias] = {}
    others: dict[n.Symbol, _Overlay] = {}
    holders: dict[n.Symbol, n.Symbol] = {}
    starts: dict[n.Symbol, int] = {}
    for block in find_blocks(program.scopes):
        for cluster in find_clusters({s: at for s, at in block.items() if s in used or s.init}):
            start, holder = find_holder(cluster)
            for symbol, at in cluster.items():
                holders[symbol], starts[symbol] = holder, at
                if (at, fixed_shape(symbol), symbol.type) != (start, fixed_shape(holder), holder.type):
                    others[symbol] = _Overlay(symbol, holder, (at - start) // width(symbol))
                elif symbol is not holder:
                    same[n.Var(symbol)] = Alias(n.Var(holder), lower_bounds(n.Var(symbol)))
    effects, placed = Effects(program), set[n.Symbol]()

    def declared(members: tuple[n.Symbol, ...]) -> tuple[n.Symbol, ...]:
        found = dict.fromkeys(holders.get(symbol, symbol) for symbol in members)
        found = {s: None for s in found if s.storage is not n.Storage.COMMON and (s in members or s not in holders)}
        placed.update(found)
        return tuple(found)

    def reach(access: Access) -> tuple[Linear, Linear]:
        """The first byte that a callee can get at under this name, and the one after the last."""
        symbol, expr, start = access.symbol, access.expr, Linear(starts[access.symbol])
        place = expr.subscripts if isinstance(expr, n.Index) and not expr.rank else ()
        first = start.plus(linear(elements_before(symbol, place)), width(symbol))
        alone = place and access.formal and not access.formal.rank
        return first, first + width(symbol) if alone else start + size_in_bytes(symbol)

    def is_copy(access: Access) -> bool:
        overlay, expr, formal = others.get(access.symbol), access.expr, access.formal
        by_place = expr and (not expr.rank or (isinstance(expr, n.Var) and formal and by_storage(formal)))
        return bool(overlay and expr and (overlay.mixed or not by_place))

    def apart(stmt: n.Stmt) -> n.Body:
        """An argument that is passed as a copy would miss a change under another name."""
        checks: dict[n.Stmt, None] = {}
        given = [access for access in effects.accesses(stmt) if access.symbol in holders]
        for a, b in product(filter(is_copy, given), given):
            shared = a.call is b.call and a.formal is not b.formal and holders[a.symbol] is holders[b.symbol]
            if not (shared and a.callee and a.formal and b.formal and (a.write or b.write)):
                continue
            (a_first, a_end), (b_first, b_end) = reach(a), reach(b)
            if a_end.at_most(b_first) or b_end.at_most(a_first):
                continue
            if order_matters(a.callee, a.formal, b.formal, effects):
                message = f"{a.callee.name} changes storage that {a.symbol.name} and {b.symbol.name} share"
                hint = "Pass a copy for the one that is only read"
                if a.call is not stmt or a.formal.rank or b.formal.rank:
                    raise refuse(stmt.pos, message, f"{hint}.")
                tests = (build.binary(">", gap.expr(), 0) for gap in (a_end - b_first, b_end - a_first))
                checks[n.Check(build.connect("and", tests), f"{message}. {hint}", pos=stmt.pos)] = None
        return *checks, stmt

    def change(procedure: n.Procedure) -> n.Procedure:
        if others:
            procedure = replace(procedure, body=map_statements(procedure.body, apart, n.Call, n.FunctionCall))
        for symbol in declared_symbols(procedure):
            rewrite_sizes(symbol, lambda size: _Rewriter(others, effects).expression(resolve(size, same)))
        procedure = _Rewriter(others, effects).procedure(replace(procedure, body=_renamed(procedure.body, same)))
        return replace(procedure, locals=declared(procedure.locals), commons=(), equivalences=())

    procedures = {key: change(p) for key, p in program.procedures.items() if p.unit != "block data"}
    modules = {
        k: replace(m, symbols=declared(m.symbols), commons=(), equivalences=()) for k, m in program.modules.items()
    }
    shared = tuple(holder for holder in dict.fromkeys(holders.values()) if holder not in placed)
    return replace(program, procedures=procedures, modules={**modules, "/common/": n.Module("/common/", shared)})


def _renamed(body: n.Body, same: dict[n.Expr, Alias]) -> n.Body:
    return resolve(body, same) if any(n.Var(symbol) in same for symbol in symbols(body)) else body


@dataclass(frozen=True)
class _Overlay:
    symbol: n.Symbol
    holder: n.Symbol
    offset: int  # in elements

    @property
    def mixed(self) -> bool:
        return self.symbol.type != self.holder.type

    @property
    def ratio(self) -> int:
        """How many of its elements lie in one of the holder's."""
        return width(self.holder) // width(self.symbol)

    def pieces(self, subscripts: Any) -> tuple[n.Expr, n.Expr]:
        """The holder's element as a vector of this variable's type, and which of those the subscripts mean."""
        held, type = self.element(subscripts), self.symbol.type
        place = intrinsics.make(
            "mod", build.add(elements_before(self.symbol, subscripts), self.offset), build.integer(self.ratio)
        )
        place = build.add(constants.fold(place) or place, 1)
        if self._is_complex():  # as parts, which keep their derivatives
            return n.ArrayConstructor((n.Convert(held, type), intrinsics.make("aimag", held)), type), place
        return intrinsics.make("transfer", held, zero(type), build.integer(self.ratio)), place

    def joined(self, pieces: n.Expr) -> n.Expr:
        if self._is_complex():
            return n.Intrinsic(
                "cmplx", tuple(n.Index(pieces, (build.integer(k),)) for k in (1, 2)), self.holder.type, 0
            )
        return intrinsics.make("transfer", pieces, zero(self.holder.type))

    def _is_complex(self) -> bool:
        return self.symbol.type.base is n.Base.REAL and self.holder.type == n.Type(
            n.Base.COMPLEX, self.symbol.type.kind
        )

    def element(self, subscripts: Any) -> n.Expr:
        """That of the holder in which the subscripts lie."""
        before = build.add(elements_before(self.symbol, subscripts), self.offset)
        if self.ratio > 1:
            before = build.binary("/", n.Paren(before), self.ratio)
            before = constants.fold(before) or before
        if not self.holder.rank:
            return n.Var(self.holder)
        places = unravel(before, [build.integer(extent) for extent in fixed_shape(self.holder)])
        lows = lower_bounds(n.Var(self.holder))
        return n.Index(
            n.Var(self.holder), tuple(build.add(build.subtract(p, 1), low) for p, low in zip(places, lows, strict=True))
        )

    def whole(self) -> n.Expr:
        held: n.Expr = n.Var(self.holder)
        if self._is_complex():
            both = n.ArrayConstructor(
                (n.Convert(held, self.symbol.type), intrinsics.make("aimag", held)), self.symbol.type
            )
            count = build.integer(math.prod(fixed_shape(self.holder)))
            held = intrinsics.make("transpose", n.View(both, build.ZERO, (count, build.integer(2))))
        elif self.mixed:
            held = intrinsics.make("transfer", held, n.ArrayConstructor((zero(self.symbol.type),), self.symbol.type))
        return n.View(held, build.integer(self.offset), tuple(map(build.integer, fixed_shape(self.symbol))))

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
            if (
                isinstance(stmt, n.Io)
                and stmt.namelist
                and symbols(stmt.namelist.variables).keys() & self.overlays.keys()
            ):
                message = "a variable of this namelist shares its storage in another shape"
                raise refuse(stmt.pos, message, "List a copy of it.")
            if isinstance(stmt, n.Where) and self.effects.of(stmt).writes.keys() & self.overlays.keys():
                raise refuse(stmt.pos, "this WHERE assigns to shared storage", "Use a DO loop.")
            return stmt

        map_statements(procedure.body, lambda stmt: checked(stmt) if isinstance(stmt, n.Where) else stmt)
        body = map_statements(map_statements(procedure.body, by_elements), checked)
        return scope.finish(self.expression(map_statements(body, lambda stmt: self._through_pieces(stmt, scope))))

    def _through_pieces(self, stmt: n.Stmt, scope: build.Scope) -> n.Stmt | n.Body:
        """A variable of another type than its holder is written to a temporary first."""
        after: list[n.Stmt] = []
        before: list[n.Stmt] = []
        for access in list(self.effects.accesses(stmt)):
            overlay, target = self.overlays.get(access.symbol), access.expr
            if not access.write or not overlay or not overlay.mixed or target is None:
                continue
            nested = isinstance(access.call, n.FunctionCall)
            if target.rank or isinstance(stmt, n.Io) or (access.formal and access.formal.rank) or nested:
                message = (
                    f"{access.symbol.name} shares its storage with another type, and cannot be changed in this way"
                )
                raise refuse(stmt.pos, message, "Assign its elements one by one.")
            subscripts = target.subscripts if isinstance(target, n.Index) else ()
            if access.call:  # which may change them
                subscripts = tuple(scope.hold("at", each, before, stmt.pos) for each in subscripts)  # type: ignore[arg-type]
            new = scope.variable(access.symbol.name, target.type)
            pieces = scope.variable("pieces", target.type, build.dims_of([build.integer(overlay.ratio)]))
            vector, place = overlay.pieces(subscripts)
            if isinstance(stmt, n.Assign) and stmt.target is target:
                stmt = replace(stmt, target=new)
            else:
                before.append(n.Assign(new, target, pos=stmt.pos))
                stmt = rewrite(stmt, lambda node, old=target, new=new: new if node is old else node)  # type: ignore[misc]
            sets = (
                (pieces, vector),
                (n.Index(pieces, (place,)), new),
                (overlay.element(subscripts), overlay.joined(pieces)),
            )
            after += [n.Assign(*pair, pos=stmt.pos) for pair in sets]
        return (*before, stmt, *after)

    def expression(self, tree: Any) -> Any:
        if (
            isinstance(tree, n.Index)
            and isinstance(tree.base, n.Var)
            and (overlay := self.overlays.get(tree.base.symbol))
        ):
            subscripts = map_children(tree.subscripts, self.expression)
            if overlay.mixed and not tree.rank:
                vector, place = overlay.pieces(subscripts)
                return n.Index(vector, (place,))
            direct = not tree.rank and (overlay.holder.rank < 2 or not symbols(subscripts))
            return overlay.element(subscripts) if direct else overlay.section(subscripts)
        match tree:
            case n.Var(symbol) if overlay := self.overlays.get(symbol):
                if overlay.mixed and not symbol.rank:
                    return n.Index(overlay.pieces(())[0], overlay.pieces(())[1:])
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
            if overlay and overlay.mixed:
                return self.expression(n.Var(overlay.symbol) if by_storage and isinstance(expr, n.Var) else expr)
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
        stored = {id(a) for f, a in pairs(node, callee) if by_storage(f)}
        return replace(node, args=tuple(a and place(a, id(a) in stored) for a in node.args))
