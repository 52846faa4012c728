"""Array statements and array intrinsics written out as loops over elements."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial, reduce
from typing import Any, TypeVar, cast

from fgpt.ir import build, constants, intrinsics
from fgpt.ir import nodes as n
from fgpt.ir.analysis.effects import Effects, pairs, reallocates
from fgpt.ir.analysis.overlap import interferes, is_elementwise, is_read_unseen, may_overlap, reads_only_itself
from fgpt.ir.build import convert
from fgpt.ir.errors import Position
from fgpt.ir.passes.control.associate import lower_bounds, map_subscripts
from fgpt.ir.passes.control.constructs import from_copy
from fgpt.ir.walk import (
    as_section,
    find,
    is_whole,
    map_children,
    map_expressions,
    rewrite,
    root,
    statements,
    substitute,
    symbols,
)

T = TypeVar("T")
Place = Sequence[n.Expr]  # an element's position along each axis, from 1
_FOLDS = {"sum": "+", "product": "*", "any": "or", "all": "and", "maxval": "max", "minval": "min", "count": "+"}
_LOCATIONS = {"maxloc": ">", "minloc": "<", "findloc": "=="}


def scalarise(stmt: n.Stmt, scope: build.Scope, effects: Effects, hypot: bool = False) -> n.Body:
    """One assignment, WHERE or elemental call as loops; in any other statement, its own reductions.

    What has no element-by-element form, such as a call of an array function, is assigned whole to an allocatable
    temporary first. Not for the condition of a While, which is evaluated more than once. With `hypot`, NORM2 does not
    overflow on the way, but is no longer a sum that can run in parallel.
    """
    loops = _Scalariser(stmt.pos, scope, effects, hypot)
    return loops.nested(lambda: loops.statement(stmt))


def needs_copy(stmt: n.Assign, effects: Effects) -> bool:
    """Whether loops over its elements would read what they have overwritten, or freed."""
    freed = reallocates(stmt) and not reads_only_itself(stmt.target, stmt.value)
    return freed or interferes(stmt.target, stmt.value, effects)


def name_tables(tree: T, scope: build.Scope) -> T:
    """With a name for each constant array, so that it can have subscripts."""

    def named(node: Any) -> Any:
        listed = isinstance(node, n.Table | n.ArrayConstructor | n.Intrinsic) and node.rank
        if not listed or not isinstance(table := constants.fold(node), n.Table):
            return node
        type = table.type
        if type.base is n.Base.CHARACTER:
            type = replace(type, length=build.integer(max(map(len, table.values.flat), default=0)))
        dims = build.dims_of(map(build.integer, table.values.shape))
        return scope.variable("table", type, dims, storage=n.Storage.PARAMETER, init=table)

    return rewrite(tree, named)


def each_element(
    array: n.Expr, use: Callable[[n.Expr], n.Stmt], stmt: n.Stmt, scope: build.Scope, effects: Effects
) -> n.Body:
    """Loops that `use` the elements of an array expression in `stmt`, in their order."""
    loops = _Scalariser(stmt.pos, scope, effects)
    return loops.nested(lambda: loops.each(array, use))


class _Scalariser:
    def __init__(self, pos: Position, scope: build.Scope, effects: Effects, hypot: bool = False) -> None:
        self.pos, self.scope, self.effects, self.hypot = pos, scope, effects, hypot
        self.out: list[n.Stmt] = []  # the innermost loop's body

    def nested(self, make: Callable[[], n.Stmt | None]) -> n.Body:
        """The statements that `make` adds, and then the one that it gives."""
        outer, self.out = self.out, []
        last = make()
        inner, self.out = self.out, outer
        return *inner, *filter(None, [last])

    def _set(self, target: n.Expr, value: n.Expr) -> n.Stmt:
        return n.Assign(target, value, pos=self.pos)

    def _if(self, test: n.Expr, *body: n.Stmt) -> n.Stmt:
        return n.If(test, body, pos=self.pos)

    def statement(self, stmt: n.Stmt) -> None:
        callee = self.effects.callee(stmt) if isinstance(stmt, n.Call) else None
        match stmt:
            case n.Assign(target) if target.rank:
                self._assign(stmt)
            case n.Where():
                self._where(stmt, None)
            case n.Call(_, args) if callee and callee.elemental and any(a and a.rank for a in args):
                outputs = [a for f, a in pairs(stmt, callee) if f in self.effects.procedure(callee).writes]
                args = tuple(a and self._input(a, outputs) for a in args)
                self._loops(
                    next(a for a in args if a and a.rank), lambda at: replace(stmt, args=self._elements(args, at))
                )
            case _:
                self.out.append(map_expressions(stmt, self._reduce_within))

    def _input(self, actual: n.Expr, outputs: list[n.Expr]) -> n.Expr:
        """A scalar or a formula that an elemental call reads keeps its value from before the call, as in gfortran."""
        if actual.rank and not root(actual):
            for output in (each for each in outputs if interferes(each, actual, self.effects)):
                actual = from_copy(actual, cast(n.Symbol, root(output)), self.scope, self.out, n.Stmt(pos=self.pos))
        if not actual.rank and actual not in outputs and any(may_overlap(actual, output) for output in outputs):
            return self.scope.hold("input", actual, self.out, self.pos)
        return actual if root(actual) and not actual.rank else self._prepare(actual)

    def each(self, array: n.Expr, use: Callable[[n.Expr], n.Stmt]) -> None:
        match array:
            case n.Intrinsic("pack", (source, mask, *vector)) if source and mask and not any(vector):
                items, test = self._prepare(source), self._prepare(mask)
                self._loops(items, lambda at: self._if(self._element(test, at), use(self._element(items, at))))
            case _:
                ready = self._prepare(array)
                self._loops(ready, lambda at: use(self._element(ready, at)))

    def _assign(self, stmt: n.Assign) -> None:
        target, symbol = stmt.target, root(stmt.target)
        assert symbol
        value = stmt.value
        while isinstance(value, n.Paren):
            value = value.operand
        target = map_subscripts(target, lambda s: from_copy(s, symbol, self.scope, self.out, stmt) if s.rank else s)
        listed = isinstance(value, n.ArrayConstructor) or getattr(value, "name", "") in ("pack", "unpack")
        if value.rank and not symbol.temporary and is_read_unseen(target, value, self.effects):
            held = self.scope.array("values", value.type, value.rank)
            self._assign(n.Assign(held, n.Paren(value), pos=self.pos))
            value, listed = held, False
        elif needs_copy(stmt, self.effects):
            value = from_copy(value, symbol, self.scope, self.out, stmt)
        value = value if listed else self._prepare(value, target)
        if reallocates(stmt) and symbol not in symbols(value):
            dims = zip(lower_bounds(value), self._shape(value), strict=True)
            ends = tuple(n.Dim(low, build.subtract(build.add(low, size), 1)) for low, size in dims)
            self.out += [build.free(target, self.pos), n.Allocate(target, ends, pos=self.pos)]
        if listed:
            self._list(target, value)
        else:
            ready = replace(stmt, target=self._prepare(target, target), value=value)
            self._loops(ready.target, partial(self._branches, ready))

    def _where(self, stmt: n.Where, outer: n.Expr | None, settled: bool = False) -> None:
        assignments = [inner for inner in statements([stmt]) if isinstance(inner, n.Assign)]
        if outer is None and (settled or not any(interferes(a.target, stmt, self.effects) for a in assignments)):
            ready = self._prepare_all(stmt)
            self._loops(ready.mask, lambda at: self._branches(ready, at))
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
        """Fill an array from a constructor, PACK or UNPACK, one element after another."""
        count = self.scope.variable("count", n.INTEGER)

        def step() -> None:
            self.out.append(self._set(count, build.add(count, 1)))

        def put(array: n.Expr, at: Place) -> n.Stmt:
            item = self._element(array, at)
            step()
            return self._set(self._element(target, [count]), item)

        def fill(items: Sequence[n.Expr | n.ImpliedDo]) -> None:
            for item in items:
                if isinstance(item, n.ImpliedDo):
                    self._implied(item, fill)
                else:
                    self._loops(ready := self._prepare(item), partial(put, ready))

        def take() -> n.Expr:
            step()
            return self._element(array, [count])

        def unpacked(at: Place) -> n.Stmt:
            return self._choice(
                self._element(target, at), self._element(mask, at), take, lambda: self._element(rest, at)
            )

        self.out.append(self._set(count, build.ZERO))
        if isinstance(value, n.ArrayConstructor):
            return fill(value.items)
        assert isinstance(value, n.Intrinsic)
        array, mask, rest = (arg and self._prepare(arg) for arg in cast(Any, (*value.args, None)[:3]))
        if value.name == "unpack":
            target = self._prepare(target, target)
            return self._loops(mask, unpacked)
        if rest:
            self._assign(n.Assign(as_section(target), rest, pos=self.pos))
        self._loops(array, lambda at: self._if(self._element(mask, at), *self.nested(partial(put, array, at))))

    def _implied(self, loop: n.ImpliedDo, use: Callable[[Any], n.Stmt | None]) -> None:
        var = self.scope.variable(loop.var.symbol.name, loop.var.type)
        body = self.nested(lambda: use(substitute(loop.items, {loop.var.symbol: var})))
        self.out += build.nest([(var, loop.start, loop.stop, loop.step)], body, self.pos)

    def _choice(self, target: n.Expr, test: n.Expr, *values: Callable[[], n.Expr]) -> n.Stmt:
        """Only the one of the two values that is taken is worked out."""
        yes, no = (self.nested(partial(lambda value: self._set(target, value()), value)) for value in values)
        return n.If(test, yes, no, pos=self.pos)

    def _loops(self, over: n.Expr | Sequence[n.Expr], body: Callable[[Place], n.Stmt]) -> None:
        """Over the elements of an array, or over some extents."""
        shape = self._shape(over) if isinstance(over, n.Expr) else over
        counters = [self.scope.variable("ijk"[axis % 3], n.INTEGER) for axis in range(len(shape))]
        indices = [(var, build.ONE, size, build.ONE) for var, size in zip(counters, shape, strict=True)]
        inner = self.nested(lambda: body(counters))
        self.out += build.nest(indices, inner, self.pos)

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
            if isinstance(expr.base, n.FunctionCall):
                expr = replace(expr, base=self.scope.hold("values", expr.base, self.out, self.pos))
            return replace(expr, subscripts=tuple(self._prepare(s, written) for s in expr.subscripts))
        if root(expr):
            return expr
        if is_elementwise(expr, self.effects) or self._has_element_form(expr):
            if getattr(expr, "name", "") == "reshape":
                source, shape, pad, order = cast(Any, (*expr.args, None, None)[:4])
                sizes = self._vector(shape, expr.rank)
                source, pad = (part and self._prepare(part, written) for part in (source, pad))
                return replace(expr, args=(source, n.ArrayConstructor(sizes, sizes[0].type), pad, order))
            expr = map_children(expr, lambda part: self._prepare(part, written))
            if getattr(expr, "name", "") not in _LOCATIONS or expr.args[0].rank == 1 or self._dim(expr) is not None:
                return expr
            expr = n.ArrayConstructor(tuple(self._locate(expr, [])), expr.type)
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
        known = (*_FOLDS, *_LOCATIONS, "norm2", "spread", "cshift", "eoshift", "reshape", "transpose", "matmul")
        if not isinstance(expr, n.Intrinsic) or expr.name not in known:
            return False
        axes = intrinsics.argument(expr, "order" if expr.name == "reshape" else "dim")
        return axes is None or constants.evaluate(axes) is not None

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
        match expr:
            case n.ArrayConstructor(items):
                return [self._length(items)]
            case n.Intrinsic("pack", (_, _, n.Expr() as like)) | n.Intrinsic("unpack", (_, n.Expr() as like, _)):
                return self._shape(like)
            case n.Intrinsic("pack", (_, mask, *_)):
                return [self._reduce_within(intrinsics.make("count", mask))]
            case n.Intrinsic("reshape", (_, n.Expr() as sizes, *_)):
                return list(self._vector(sizes, expr.rank))
        if not isinstance(expr, n.Intrinsic) or not self._has_element_form(expr):
            return build.shape(expr)
        shape, axis = self._shape(self._operand(expr)), self._dim(expr)
        match expr.name:
            case "transpose":
                return shape[::-1]
            case "matmul":
                return shape[:-1] + self._shape(self._operand(expr, 1))[1:]
            case "cshift" | "eoshift":
                return shape
            case "spread":
                return [*shape[:axis], self._operand(expr, 2), *shape[axis:]]
        return [build.integer(len(shape))] if axis is None else shape[:axis] + shape[axis + 1 :]

    def _size(self, array: n.Expr) -> n.Expr:
        return reduce(build.multiply, map(build.at_least_zero, self._shape(array)), cast(n.Expr, build.ONE))

    def _length(self, items: Sequence[n.Expr | n.ImpliedDo]) -> n.Expr:
        sizes = (self._size(item) if isinstance(item, n.Expr) else self._repeated(item) for item in items)
        return reduce(build.add, sizes, cast(n.Expr, build.ZERO))

    def _repeated(self, loop: n.ImpliedDo) -> n.Expr:
        """How many elements it has. A loop counts them, unless each trip has as many as the others."""
        each: list[n.Expr] = []
        if not self.nested(lambda: each.append(self._length(loop.items))) and loop.var.symbol not in symbols(each):
            return build.multiply(each[0], build.at_least_zero(build.trips(loop.start, loop.stop, loop.step)))
        count = self.scope.variable("count", n.INTEGER)
        self.out.append(self._set(count, build.ZERO))
        self._implied(loop, lambda items: self._set(count, build.add(count, self._length(items))))
        return count

    def _elements(self, args: Sequence[n.Expr | None], at: Place) -> tuple[n.Expr | None, ...]:
        return tuple(arg and self._element(arg, at) for arg in args)

    def _element(self, expr: n.Expr, at: Place) -> n.Expr:
        if not expr.rank:
            return expr
        if isinstance(expr, n.Index) and any(isinstance(s, n.Expr) and s.rank for s in expr.subscripts):
            places, parts = iter(at), list(expr.subscripts)
            for axis, part in enumerate(parts):
                if isinstance(part, n.Range):
                    start, _, step = build.triplet(expr.base, axis, part)
                    parts[axis] = build.add(start, build.multiply(build.subtract(next(places), 1), step))
                elif part.rank:
                    parts[axis] = self._element(part, [next(places)])
            return n.Index(expr.base, tuple(parts), expr.or_nan)
        if root(expr):
            return build.select(expr, tuple(at), (build.ONE,) * expr.rank)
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
                return self._reshaped(expr, at)
            case "cshift" | "eoshift":
                return self._shifted(expr, at)
            case "matmul":
                other, split = self._operand(expr, 1), source.rank - 1
                return self._products(expr, source, other, lambda k: ([*at[:split], *k], [*k, *at[split:]]))
        return self._reduce(expr, at)

    def _reshaped(self, call: n.Intrinsic, at: Place) -> n.Expr:
        source, shape = self._operand(call), self._shape(call)
        pad, order = (intrinsics.argument(call, name) for name in ("pad", "order"))
        axes = [int(axis) - 1 for axis in constants.evaluate(order)] if order else range(call.rank)
        offset = ravel([at[axis] for axis in axes], [shape[axis] for axis in axes])

        def numbered(array: n.Expr, offset: n.Expr) -> n.Expr:
            return self._element(array, unravel(offset, self._shape(array)))

        if not pad:
            return numbered(source, offset)
        value, size = self.scope.variable("padded", call.type), self._size(source)
        beyond = intrinsics.make("mod", build.subtract(offset, size), self._size(pad))
        inside = build.binary("<", offset, size)
        self.out.append(self._choice(value, inside, partial(numbered, source, offset), partial(numbered, pad, beyond)))
        return value

    def _shifted(self, call: n.Intrinsic, at: Place) -> n.Expr:
        source, axis = self._operand(call), self._dim(call) or 0
        others, size = [*at[:axis], *at[axis + 1 :]], self._shape(source)[axis]
        place = build.add(at[axis], self._element(self._operand(call, 1), others))
        if call.name == "cshift":
            place = build.add(intrinsics.make("modulo", build.subtract(place, 1), size), 1)
            return self._element(source, [*at[:axis], place, *at[axis + 1 :]])
        boundary = intrinsics.argument(call, "boundary") or zero(call.type)
        value = self.scope.variable("shifted", call.type)
        inside = build.connect("and", [build.binary(">=", place, 1), build.binary("<=", place, size)])
        taken = partial(self._element, source, [*at[:axis], place, *at[axis + 1 :]])
        self.out.append(self._choice(value, inside, taken, partial(self._element, boundary, others)))
        return value

    def _reduce_within(self, node: Any) -> Any:
        """The expression with each reduction to a scalar replaced by a variable that a loop has computed."""
        if isinstance(node, n.ImpliedDo):
            return node
        if not isinstance(node, n.Intrinsic) or node.rank or constants.evaluate(node) is not None:
            return map_children(node, self._reduce_within)
        match node:
            case n.Intrinsic("size", (n.Expr() as array, *dim)) if not is_whole(array):
                if (axis := self._dim(node)) is not None:
                    return convert(build.at_least_zero(self._shape(array)[axis]), node.type)
                if not any(dim):
                    return convert(self._size(array), node.type)
            case n.Intrinsic("dot_product", args):
                a, b = map(self._prepare, args)
                a = intrinsics.make("conjg", a) if a.type.base is n.Base.COMPLEX else a
                return self._products(node, a, b, lambda k: (k, k))
            case n.Intrinsic("sum" | "product" | "maxval" | "minval", (n.Intrinsic("pack", packed), *rest)):
                if not any((*rest, *packed[2:])):
                    node = intrinsics.make(node.name, packed[0], mask=cast(n.Expr, packed[1]))
        if self._has_element_form(node):
            return self._reduce(map_children(node, self._prepare), [])
        return map_children(node, self._reduce_within)

    def _products(
        self, call: n.Intrinsic, a: n.Expr, b: n.Expr, places: Callable[[Place], tuple[Place, Place]]
    ) -> n.Expr:
        times, plus = ("and", "or") if call.type.base is n.Base.LOGICAL else ("*", "+")
        total = self.scope.variable("total", call.type)
        self.out.append(n.Assign(total, zero(call.type), pos=self.pos))

        def step(k: Place) -> n.Stmt:
            left, right = (convert(self._element(x, at), call.type) for x, at in zip((a, b), places(k), strict=True))
            return self._set(total, n.Binary(plus, total, n.Binary(times, left, right)))

        self._loops(self._shape(a)[-1:], step)
        return total

    def _along(self, call: n.Intrinsic, at: Place, update: Callable[[n.Expr, Place], n.Stmt]) -> None:
        """`update` for each element that goes into one of the result, with its place along the axes that go."""
        source, axis = self._operand(call), self._dim(call)
        mask = None if call.name in ("any", "all", "count") else intrinsics.argument(call, "mask")

        def step(k: Place) -> n.Stmt:
            place = k if axis is None else [*at[:axis], *k, *at[axis:]]
            made = update(self._element(source, place), k)
            return self._if(self._element(mask, place), made) if mask else made

        shape = self._shape(source)
        self._loops(shape if axis is None else [shape[axis]], step)

    def _reduce(self, call: n.Intrinsic, at: Place) -> n.Expr:
        if call.name in _LOCATIONS:
            return self._locate(call, at)[0]
        total, squares = self.scope.variable(call.name, call.type), call.name == "norm2" and not self.hypot
        op = "+" if squares else _FOLDS.get(call.name, "hypot")

        def update(item: n.Expr, _: Place) -> n.Stmt:
            if call.name == "count":
                return self._if(item, self._set(total, build.add(total, 1)))
            item = n.Binary("*", item, item) if squares else item
            named = op in ("max", "min", "hypot")
            return self._set(total, intrinsics.make(op, total, item) if named else n.Binary(op, total, item))

        self.out.append(self._set(total, _neutral(call.name, call.type)))
        self._along(call, at, update)
        return intrinsics.make("sqrt", total) if squares else total

    def _locate(self, call: n.Intrinsic, at: Place) -> list[n.Var]:
        """The place along each axis that is searched."""
        source, op = self._operand(call), _LOCATIONS[call.name]
        sought, back = (intrinsics.argument(call, name) for name in ("value", "back"))
        found = [
            self.scope.variable(call.name, call.type) for _ in range(source.rank if self._dim(call) is None else 1)
        ]
        best, none = sought or self.scope.variable("best", source.type), build.binary("==", found[0], 0)

        def update(item: n.Expr, k: Place) -> n.Stmt:
            same = n.Binary("eqv" if item.type.base is n.Base.LOGICAL else "==", item, best)
            tests = [n.Binary("and", none, same)] if sought else [none, n.Binary(op, item, best)]
            if not sought and item.type.base is n.Base.REAL:  # a NaN is the answer only until a number turns up
                tests.append(n.Binary("and", n.Binary("/=", best, best), n.Binary("==", item, item)))
            tests += [build.connect("and", [back, same])] if back else []
            taken = (self._set(var, convert(place, var.type)) for var, place in zip(found, k, strict=True))
            return self._if(build.connect("or", tests), *([] if sought else [self._set(best, item)]), *taken)

        self.out += [self._set(var, zero(var.type)) for var in (found if sought else (*found, best))]
        self._along(call, at, update)
        return found


def zero(type: n.Type) -> n.Literal:
    values = {n.Base.INTEGER: 0, n.Base.REAL: 0.0, n.Base.COMPLEX: 0j, n.Base.LOGICAL: False, n.Base.CHARACTER: ""}
    return n.Literal(values[type.base], type)  # type: ignore[arg-type]


def _neutral(name: str, type: n.Type) -> n.Expr:
    if name in ("maxval", "minval"):
        huge = intrinsics.make("huge", zero(type))
        least: n.Expr = n.Unary("-", huge)
        least = least if type.base is n.Base.REAL else n.Binary("-", least, build.integer(1, type))
        return least if name == "maxval" else huge
    return build.TRUE if name == "all" else convert(build.ONE, type) if name == "product" else zero(type)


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
