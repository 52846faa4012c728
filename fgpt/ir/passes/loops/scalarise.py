"""Array statements and array intrinsics written out as loops over elements."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from fgpt.ir import build, constants, intrinsics
from fgpt.ir import nodes as n
from fgpt.ir.analysis.effects import Effects, reallocates
from fgpt.ir.analysis.overlap import interferes, is_elementwise, is_read_unseen, reads_only_itself
from fgpt.ir.passes.control.associate import select
from fgpt.ir.passes.control.constructs import from_copy
from fgpt.ir.walk import find, is_whole, map_children, map_expressions, root, statements, substitute, symbols

Place = Sequence[n.Expr]  # an element's position along each axis, from 1
_FOLDS = {"sum": "+", "product": "*", "any": "or", "all": "and", "maxval": "max", "minval": "min", "count": "+"}


def scalarise(stmt: n.Stmt, scope: build.Scope, effects: Effects) -> n.Body:
    """One assignment, WHERE or elemental call as loops; in any other statement, its own reductions.

    What has no element-by-element form (a call of an array function, RESHAPE with ORDER) is assigned whole to an
    allocatable temporary first. Not for the condition of a While, which is evaluated more than once.
    """
    out: list[n.Stmt] = []
    _Scalariser(stmt, scope, effects, out).statement(stmt)
    return tuple(out)


def needs_copy(stmt: n.Assign, effects: Effects) -> bool:
    """Whether loops over its elements would read what they have overwritten, or freed."""
    freed = reallocates(stmt) and not reads_only_itself(stmt.target, stmt.value)
    return freed or interferes(stmt.target, stmt.value, effects)


def each_element(
    array: n.Expr, use: Callable[[n.Expr], n.Stmt], stmt: n.Stmt, scope: build.Scope, effects: Effects
) -> n.Body:
    """Loops that `use` the elements of an array expression in `stmt`, in their order."""
    out: list[n.Stmt] = []
    _Scalariser(stmt, scope, effects, out).each(array, use)
    return tuple(out)


class _Scalariser:
    def __init__(self, stmt: n.Stmt, scope: build.Scope, effects: Effects, out: list[n.Stmt]) -> None:
        self.pos, self.scope, self.effects = stmt.pos, scope, effects
        self.out = out  # the innermost loop's body

    def statement(self, stmt: n.Stmt) -> None:
        callee = self.effects.callee(stmt) if isinstance(stmt, n.Call) else None
        match stmt:
            case n.Assign(target) if target.rank:
                self._assign(stmt)
            case n.Where():
                self._where(stmt, None)
            case n.Call(_, args) if callee and callee.elemental and (arrays := [a for a in args if a and a.rank]):
                args = tuple(a if a is None or a.rank or root(a) else self._prepare(a) for a in args)
                self._loops(self._shape(arrays[0]), lambda at: replace(stmt, args=self._elements(args, at)))
            case _:
                self.out.append(map_expressions(stmt, self._reduce_within))

    def each(self, array: n.Expr, use: Callable[[n.Expr], n.Stmt]) -> None:
        match array:
            case n.Intrinsic("pack", (source, mask, *vector)) if source and mask and not any(vector):
                items, test = self._prepare(source), self._prepare(mask)
                self._loops(
                    self._shape(items),
                    lambda at: n.If(self._element(test, at), (use(self._element(items, at)),), pos=self.pos),
                )
            case _:
                ready = self._prepare(array)
                self._loops(self._shape(ready), lambda at: use(self._element(ready, at)))

    def _assign(self, stmt: n.Assign) -> None:
        target, symbol = stmt.target, root(stmt.target)
        assert symbol
        value = stmt.value
        while isinstance(value, n.Paren):
            value = value.operand
        listed = isinstance(value, n.ArrayConstructor) or (isinstance(value, n.Intrinsic) and value.name == "pack")
        if value.rank and not symbol.temporary and is_read_unseen(target, value, self.effects):
            held = self.scope.array("values", value.type, value.rank)
            self._assign(n.Assign(held, n.Paren(value), pos=self.pos))
            value, listed = held, False
        elif needs_copy(stmt, self.effects):
            value = from_copy(value, symbol, self.scope, self.out, stmt)
        value = value if listed else self._prepare(value, target)
        if reallocates(stmt) and symbol not in symbols(value):
            dims = [(self._lower(value, axis), size) for axis, size in enumerate(self._shape(value))]
            ends = tuple(n.Dim(low, build.subtract(build.add(low, size), 1)) for low, size in dims)
            free = n.If(intrinsics.make("allocated", target), (n.Deallocate(target, pos=self.pos),), pos=self.pos)
            self.out += [free, n.Allocate(target, ends, pos=self.pos)]
        if listed:
            self._list(target, value)
            return
        target = self._prepare(target, target)
        self._loops(
            self._shape(target),
            lambda at: replace(stmt, target=self._element(target, at), value=self._element(value, at)),
        )

    def _lower(self, value: n.Expr, axis: int) -> n.Expr:
        return build.lower(value, axis) if is_whole(value) else build.ONE

    def _where(self, stmt: n.Where, outer: n.Expr | None, settled: bool = False) -> None:
        assignments = [inner for inner in statements([stmt]) if isinstance(inner, n.Assign)]
        if outer is None and (settled or not any(interferes(a.target, stmt, self.effects) for a in assignments)):
            ready = self._prepare_all(stmt)
            self._loops(self._shape(ready.mask), lambda at: self._branches(ready, at))
            return
        mask = self.scope.array("mask", n.LOGICAL, stmt.mask.rank)
        self._assign(n.Assign(mask, n.Paren(stmt.mask), pos=self.pos))
        for chosen, body in ((mask, stmt.body), (build.negate(mask), stmt.otherwise)):
            chosen = n.Binary("and", outer, chosen) if outer else chosen
            for inner in body:
                if isinstance(inner, n.Where):
                    self._where(inner, chosen)
                elif isinstance(inner, n.Assign) and (symbol := root(inner.target)):
                    inner = replace(inner, value=from_copy(inner.value, symbol, self.scope, self.out, inner))
                    self._where(n.Where(chosen, (inner,), pos=inner.pos), None, settled=True)

    def _prepare_all(self, stmt: Any) -> Any:
        return map_children(stmt, lambda c: self._prepare_all(c) if isinstance(c, n.Stmt) else self._prepare(c))

    def _branches(self, stmt: n.Stmt, at: Place) -> n.Stmt:
        if isinstance(stmt, n.Assign):
            return replace(stmt, target=self._element(stmt.target, at), value=self._element(stmt.value, at))
        if not isinstance(stmt, n.Where):
            return stmt
        condition = self._element(stmt.mask, at)
        body, otherwise = (tuple(self._branches(inner, at) for inner in part) for part in (stmt.body, stmt.otherwise))
        return n.If(condition, body, otherwise, pos=stmt.pos, comment=stmt.comment)

    def _list(self, target: n.Expr, value: n.Expr) -> None:
        """Fill a vector from a constructor or PACK, one element after another."""
        count = self.scope.variable("count", n.INTEGER)

        def put(item: n.Expr, mask: n.Expr | None = None) -> n.Stmt:
            step = n.Assign(count, build.add(count, 1), pos=self.pos)
            body = (step, n.Assign(self._element(target, [count]), item, pos=self.pos))
            return n.If(mask, body, pos=self.pos) if mask else n.Block(body, pos=self.pos)

        def fill(item: n.Expr | n.ImpliedDo) -> None:
            if isinstance(item, n.ImpliedDo):
                var = self.scope.variable(item.var.symbol.name, item.var.type)
                outer = self.out
                body = self.out = []
                for inner in substitute(item.items, {item.var.symbol: var}):
                    fill(inner)
                self.out = outer
                self.out += build.nest([(var, item.start, item.stop, item.step)], body, self.pos)
            else:
                ready = self._prepare(item)
                self._loops(self._shape(ready), lambda at: put(self._element(ready, at)))

        self.out.append(n.Assign(count, build.ZERO, pos=self.pos))
        if isinstance(value, n.ArrayConstructor):
            for item in value.items:
                fill(item)
            return
        assert isinstance(value, n.Intrinsic)
        array, mask, vector = (a and self._prepare(a) for a in (*value.args, None)[:3])
        assert array and mask
        if vector:
            self._assign(n.Assign(n.Index(target, (n.Range(),)) if is_whole(target) else target, vector, pos=self.pos))
        self._loops(self._shape(array), lambda at: put(self._element(array, at), self._element(mask, at)))

    def _loops(self, shape: Sequence[n.Expr], body: Callable[[Place], n.Stmt]) -> None:
        counters = [self.scope.variable("ijk"[axis % 3], n.INTEGER) for axis in range(len(shape))]
        outer, self.out = self.out, []
        last = body(counters)
        inner = (*self.out, *(last.body if isinstance(last, n.Block) else [last]))
        outer += build.nest(
            [(v, build.ONE, size, build.ONE) for v, size in zip(counters, shape, strict=True)], inner, self.pos
        )
        self.out = outer

    def _prepare(self, expr: Any, written: n.Expr | None = None) -> Any:
        """Evaluate beforehand the scalars that the loop would repeat or change, and arrays with no element form."""
        if isinstance(expr, n.Range):
            return map_children(expr, lambda part: self._prepare(part, written))
        if not expr.rank:
            if constants.evaluate(expr) is not None:
                return expr
            expr = self._reduce_within(expr)
            repeated = any(find(expr, n.FunctionCall)) or (written and interferes(written, expr, self.effects, False))
            return self.scope.hold("value", expr, self.out, self.pos) if repeated else expr
        if isinstance(expr, n.Index):
            return replace(expr, subscripts=tuple(self._prepare(s, written) for s in expr.subscripts))
        if root(expr):
            return expr
        if isinstance(expr, n.Intrinsic) and expr.name == "reshape" and not any(expr.args[2:]):
            assert expr.args[0] and expr.args[1]
            sizes = self._vector(expr.args[1], expr.rank)
            return replace(expr, args=(self._prepare(expr.args[0], written), n.ArrayConstructor(sizes, sizes[0].type)))
        if is_elementwise(expr, self.effects) or self._has_element_form(expr):
            return map_children(expr, lambda part: self._prepare(part, written))
        held = self.scope.array("values", expr.type, expr.rank)
        if isinstance(expr, n.ArrayConstructor) and (size := constants.shape(expr)[0]) is not None:
            held = self.scope.variable("values", expr.type, build.dims_of([build.integer(size)]))
            if constants.evaluate(expr) is None:
                self._list(held, expr)
                return held
        self.out.append(n.Assign(held, expr, pos=self.pos))
        return held

    def _vector(self, vector: n.Expr, size: int) -> tuple[n.Expr, ...]:
        if (values := constants.evaluate(vector)) is not None:
            return tuple(build.integer(int(value)) for value in values)
        if isinstance(vector, n.ArrayConstructor) and all(isinstance(i, n.Expr) and not i.rank for i in vector.items):
            return vector.items  # type: ignore[return-value]
        if isinstance(vector, n.Intrinsic) and vector.name == "shape" and vector.args[0]:
            return tuple(self._shape(vector.args[0]))
        ready = self._prepare(vector)
        return tuple(self._element(ready, [build.integer(i + 1)]) for i in range(size))

    def _has_element_form(self, expr: n.Expr) -> bool:
        if not isinstance(expr, n.Intrinsic):
            return False
        if expr.name in ("transpose", "matmul"):
            return True
        known = expr.name in (*_FOLDS, "spread", "cshift", "eoshift", "maxloc", "minloc", "norm2")
        located = expr.name in ("maxloc", "minloc")
        if not known or (
            located
            and (len(expr.args) > 3 and expr.args[-1] or self._dim(expr) is None and self._operand(expr).rank > 1)
        ):
            return False
        return intrinsics.argument(expr, "dim") is None or self._dim(expr) is not None

    def _dim(self, call: n.Intrinsic) -> int | None:
        dim = intrinsics.argument(call, "dim")
        number = constants.integer(dim) if dim else None
        return None if number is None else number - 1

    def _operand(self, call: n.Intrinsic, index: int = 0) -> n.Expr:
        operand = call.args[index]
        assert operand
        return operand

    def _shape(self, expr: n.Expr) -> list[n.Expr]:
        if not expr.rank:
            return []
        if is_elementwise(expr, self.effects):
            operands = expr.args if isinstance(expr, n.FunctionCall) else build.array_operands(expr)
            arrays = [operand for operand in operands if operand and operand.rank]
            return self._shape(next((a for a in arrays if not getattr(root(a), "optional", False)), arrays[0]))
        if isinstance(expr, n.ArrayConstructor) and (size := self._length(expr.items)):
            return [size]
        if isinstance(expr, n.Intrinsic) and expr.name == "pack":
            vector = intrinsics.argument(expr, "vector")
            return (
                self._shape(vector)
                if vector
                else [self._reduce_within(intrinsics.make("count", self._operand(expr, 1)))]
            )
        if isinstance(expr, n.Intrinsic) and expr.name == "reshape" and not any(expr.args[2:]):
            return list(self._vector(self._operand(expr, 1), expr.rank))
        if not isinstance(expr, n.Intrinsic) or not self._has_element_form(expr):
            return [build.extent(expr, axis) for axis in range(expr.rank)]
        shape = self._shape(self._operand(expr))
        match expr.name:
            case "transpose":
                return shape[::-1]
            case "matmul":
                return shape[:-1] + self._shape(self._operand(expr, 1))[1:]
            case "cshift" | "eoshift":
                return shape
        axis = self._dim(expr)
        if axis is None:
            return [build.ONE]
        return (
            [*shape[:axis], self._operand(expr, 2), *shape[axis:]]
            if expr.name == "spread"
            else shape[:axis] + shape[axis + 1 :]
        )

    def _length(self, items: Sequence[n.Expr | n.ImpliedDo]) -> n.Expr | None:
        total: n.Expr = build.ZERO
        for item in items:
            if isinstance(item, n.ImpliedDo):
                size = self._length(item.items)
                if size is None or item.var.symbol in symbols(size):
                    return None
                sizes = [build.trips(item.start, item.stop, item.step)]
            else:
                size, sizes = build.ONE, self._shape(item)
            for factor in sizes:
                size = build.multiply(size, build.at_least_zero(factor))
            total = build.add(total, size)
        return total

    def _elements(self, args: Sequence[n.Expr | None], at: Place) -> tuple[n.Expr | None, ...]:
        return tuple(arg and self._element(arg, at) for arg in args)

    def _element(self, expr: n.Expr, at: Place) -> n.Expr:
        if not expr.rank:
            return expr
        if isinstance(expr, n.Index) and any(isinstance(s, n.Expr) and s.rank for s in expr.subscripts):
            places = iter(at)
            parts = [
                self._element(s, [next(places)])
                if isinstance(s, n.Expr) and s.rank
                else s
                if isinstance(s, n.Expr)
                else self._point(expr, i, s, next(places))
                for i, s in enumerate(expr.subscripts)
            ]
            return n.Index(expr.base, tuple(parts))
        if root(expr):
            return select(expr, tuple(at), (build.ONE,) * expr.rank)
        if is_elementwise(expr, self.effects):
            if isinstance(expr, n.Intrinsic | n.FunctionCall):
                return replace(expr, args=self._elements(expr.args, at), rank=0)
            return map_children(expr, lambda part: self._element(part, at))
        assert isinstance(expr, n.Intrinsic)
        source = self._operand(expr)
        match expr.name:
            case "transpose":
                return self._element(source, at[::-1])
            case "spread":
                return self._element(source, [place for axis, place in enumerate(at) if axis != self._dim(expr)])
            case "reshape":
                return self._element(source, unravel(ravel(at, self._shape(expr)), self._shape(source)))
            case "cshift" | "eoshift":
                return self._shifted(expr, at)
            case "matmul":
                other, split = self._operand(expr, 1), source.rank - 1
                return self._products(expr, source, other, lambda k: ([*at[:split], *k], [*k, *at[split:]]))
        return self._reduce(expr, at)

    def _point(self, section: n.Index, axis: int, part: n.Range, place: n.Expr) -> n.Expr:
        start, _, step = build.triplet(section.base, axis, part)
        return build.add(start, build.multiply(build.subtract(place, 1), step))

    def _shifted(self, call: n.Intrinsic, at: Place) -> n.Expr:
        source, axis = self._operand(call), self._dim(call) or 0
        others, size = [*at[:axis], *at[axis + 1 :]], self._shape(source)[axis]
        place = build.add(at[axis], self._element(self._operand(call, 1), others))
        if call.name == "cshift":
            place = build.add(intrinsics.make("modulo", build.subtract(place, 1), size), 1)
            return self._element(source, [*at[:axis], place, *at[axis + 1 :]])
        boundary = intrinsics.argument(call, "boundary")
        value = self.scope.variable("shifted", call.type)
        inside = build.connect("and", [build.binary(">=", place, 1), build.binary("<=", place, size)])
        taken = n.Assign(value, self._element(source, [*at[:axis], place, *at[axis + 1 :]]), pos=self.pos)
        edge = n.Assign(value, self._element(boundary, others) if boundary else zero(call.type), pos=self.pos)
        self.out.append(n.If(inside, (taken,), (edge,), pos=self.pos))
        return value

    def _reduce_within(self, node: Any) -> Any:
        """The expression with each reduction to a scalar replaced by a variable that a loop has computed."""
        if isinstance(node, n.ImpliedDo):
            return node
        if isinstance(node, n.Intrinsic) and not node.rank and constants.evaluate(node) is None:
            if (
                node.name == "size"
                and node.args[0]
                and not is_whole(node.args[0])
                and (len(node.args) < 2 or not node.args[1] or self._dim(node) is not None)
            ):
                sizes = [build.at_least_zero(size) for size in self._shape(node.args[0])]
                axis = self._dim(node)
                total = sizes[axis or 0]
                for size in sizes[1:] if axis is None else ():
                    total = build.multiply(total, size)
                return build.convert(total, node.type)
            if node.name == "dot_product":
                a, b = (self._prepare(self._operand(node, i)) for i in (0, 1))
                a = intrinsics.make("conjg", a) if a.type.base is n.Base.COMPLEX else a
                return self._products(node, a, b, lambda k: (k, k))
            if self._has_element_form(node):
                operand = self._operand(node)
                if (
                    node.name in _FOLDS
                    and isinstance(operand, n.Intrinsic)
                    and operand.name == "pack"
                    and not any((*node.args[1:], *operand.args[2:]))
                    and node.name not in ("any", "all", "count")
                ):
                    node = intrinsics.make(node.name, self._operand(operand), mask=self._operand(operand, 1))
                return self._reduce(map_children(node, lambda part: self._prepare(part)), [])
        return map_children(node, self._reduce_within)

    def _products(
        self, call: n.Intrinsic, a: n.Expr, b: n.Expr, places: Callable[[Place], tuple[Place, Place]]
    ) -> n.Expr:
        times, plus = ("and", "or") if call.type.base is n.Base.LOGICAL else ("*", "+")
        total = self.scope.variable("total", call.type)
        self.out.append(n.Assign(total, zero(call.type), pos=self.pos))

        def step(k: Place) -> n.Stmt:
            left, right = (
                build.convert(self._element(x, at), call.type) for x, at in zip((a, b), places(k), strict=True)
            )
            return n.Assign(total, n.Binary(plus, total, n.Binary(times, left, right)), pos=self.pos)

        self._loops(self._shape(a)[-1:], step)
        return total

    def _reduce(self, call: n.Intrinsic, at: Place) -> n.Expr:
        source, axis, name = self._operand(call), self._dim(call), call.name
        mask = None if name in ("any", "all", "count", "norm2") else intrinsics.argument(call, "mask")
        total = self.scope.variable(name, call.type)
        best = self.scope.variable("best", source.type) if name in ("maxloc", "minloc") else None
        self.out += [n.Assign(v, _neutral(name, v.type), pos=self.pos) for v in (total, best) if v]

        def step(k: Place) -> n.Stmt:
            place = k if axis is None else [*at[:axis], *k, *at[axis:]]
            item = self._element(source, place)
            if best:
                better = n.Binary(">" if name == "maxloc" else "<", item, best)
                found = (
                    n.Assign(best, item, pos=self.pos),
                    n.Assign(total, build.convert(k[0], call.type), pos=self.pos),
                )
                update: n.Stmt = n.If(
                    n.Binary("or", n.Binary("==", total, zero(call.type)), better), found, pos=self.pos
                )
            elif name == "count":
                update = n.If(item, (n.Assign(total, build.add(total, 1), pos=self.pos),), pos=self.pos)
            else:
                op, item = ("+", n.Binary("*", item, item)) if name == "norm2" else (_FOLDS[name], item)
                value = intrinsics.make(op, total, item) if op in ("max", "min") else n.Binary(op, total, item)
                update = n.Assign(total, value, pos=self.pos)
            return n.If(self._element(mask, place), (update,), pos=self.pos) if mask else update

        shape = self._shape(source)
        self._loops(shape if axis is None else [shape[axis]], step)
        return intrinsics.make("sqrt", total) if name == "norm2" else total


def zero(type: n.Type) -> n.Literal:
    values = {n.Base.INTEGER: 0, n.Base.REAL: 0.0, n.Base.COMPLEX: 0j, n.Base.LOGICAL: False, n.Base.CHARACTER: ""}
    return n.Literal(values[type.base], type)  # type: ignore[arg-type]


def _neutral(name: str, type: n.Type) -> n.Expr:
    if name in ("maxval", "minval"):
        huge = intrinsics.make("huge", zero(type))
        least = (
            n.Unary("-", huge)
            if type.base is n.Base.REAL
            else n.Binary("-", n.Unary("-", huge), build.integer(1, type))
        )
        return least if name == "maxval" else huge
    return build.TRUE if name == "all" else build.convert(build.ONE, type) if name == "product" else zero(type)


def ravel(at: Place, shape: Sequence[n.Expr]) -> n.Expr:
    """How many elements come before this one."""
    offset: n.Expr = build.ZERO
    for place, size in reversed(list(zip(at, shape, strict=True))):
        offset = build.add(build.multiply(offset, size), build.subtract(place, 1))
    return offset


def unravel(offset: n.Expr, shape: Sequence[n.Expr]) -> list[n.Expr]:
    at = []
    for size in shape[:-1]:
        at.append(build.add(intrinsics.make("mod", offset, size), 1))
        offset = build.binary("/", n.Paren(offset), n.Paren(size))
    return [*at, build.add(offset, 1)]
