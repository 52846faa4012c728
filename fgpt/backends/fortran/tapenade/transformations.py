"""Loops for the array intrinsics that have no element-by-element form, which the shared pass leaves whole."""

from collections.abc import Callable, Sequence

from fgpt.backends.fortran.tapenade.arguments import element
from fgpt.backends.fortran.tapenade.signatures import total_size
from fgpt.ir import build, constants, intrinsics, walk
from fgpt.ir import nodes as n
from fgpt.ir.errors import Position, refuse
from fgpt.ir.passes.control.associate import bound_inquiry, select
from fgpt.ir.walk import is_whole

_LOCATIONS = ("maxloc", "minloc", "findloc")


def is_left_whole(expr: n.Node) -> bool:
    if not isinstance(expr, n.Intrinsic) or constants.evaluate(expr) is not None:
        return False
    return expr.name in (*_LOCATIONS, "unpack", "norm2") or (expr.name == "reshape" and any(expr.args[2:]))


def inquiry(call: n.Node) -> n.Node:
    """SHAPE, LBOUND and UBOUND, in terms of one axis at a time."""
    match call:
        case n.Intrinsic("shape", (n.Expr() as array,)):
            sizes = (build.convert(build.inquiry("size", array, axis), call.type) for axis in range(array.rank))
            return n.ArrayConstructor(tuple(sizes), call.type)
        case n.Intrinsic("lbound" | "ubound", (n.Expr() as array, dim)) if dim is None or not is_whole(array):
            if is_whole(array):
                return bound_inquiry(call, lambda name, axis: build.inquiry(name, array, axis))
            return bound_inquiry(
                call, lambda name, k: build.ONE if name == "lbound" else build.inquiry("size", array, k)
            )
    return call


def list_size(items: Sequence[n.Expr | n.ImpliedDo], scope: build.Scope, out: list[n.Stmt], pos: Position) -> n.Expr:
    """How many elements a constructor has."""
    total: n.Expr = build.ZERO
    for item in items:
        if isinstance(item, n.Expr):
            total = build.add(total, intrinsics.make("size", item) if item.rank else 1)
            continue
        inner: list[n.Stmt] = []
        each = list_size(item.items, scope, inner, pos)
        if inner or item.var.symbol in walk.symbols(each):
            count, var = scope.variable("count", n.INTEGER), scope.variable("i", item.var.type)
            step = walk.substitute((*inner, n.Assign(count, build.add(count, each), pos=pos)), {item.var.symbol: var})
            out += [
                n.Assign(count, build.ZERO, pos=pos),
                *build.nest([(var, item.start, item.stop, item.step)], step, pos),
            ]
            total = build.add(total, count)
        else:
            total = build.add(
                total, build.multiply(build.at_least_zero(build.trips(item.start, item.stop, item.step)), each)
            )
    return total


class Transformation:
    """Computes one call into a new variable, by statements added to `out`."""

    def __init__(self, call: n.Intrinsic, scope: build.Scope, out: list[n.Stmt], pos: Position) -> None:
        self.call, self.scope, self.out, self.pos = call, scope, out, pos
        self.args = {
            name: self._variable(name, arg)
            for name, arg in zip(intrinsics.TABLE[call.name].params, call.args, strict=False)
            if arg
        }

    def result(self) -> n.Expr:
        if self.call.name in _LOCATIONS:
            return self._location()
        return {"unpack": self._unpack, "reshape": self._reshape, "norm2": self._norm}[self.call.name]()

    def _variable(self, name: str, arg: n.Expr) -> n.Expr:
        if constants.evaluate(arg) is not None and name in ("dim", "order") or isinstance(arg, n.Var):
            return arg
        return self.scope.hold(name, n.Paren(arg) if arg.rank else arg, self.out, self.pos)

    def _new(self, shape: Sequence[n.Expr]) -> n.Var:
        result = self.scope.array(self.call.name, self.call.type, len(shape))
        self.out += [n.Allocate(result, build.dims_of(shape), pos=self.pos)] if shape else []
        return result

    def _loops(self, shape: Sequence[n.Expr], body: Callable[[list[n.Var]], Sequence[n.Stmt]]) -> n.Body:
        at = [self.scope.variable("i", n.INTEGER) for _ in shape]
        return build.nest(
            [(v, build.ONE, size, build.ONE) for v, size in zip(at, shape, strict=True)], body(at), self.pos
        )

    def _set(self, target: n.Expr, value: n.Expr) -> n.Stmt:
        return n.Assign(target, build.convert(value, target.type), pos=self.pos)

    def _counter(self) -> tuple[n.Var, n.Stmt]:
        count = self.scope.variable("count", n.INTEGER)
        self.out.append(self._set(count, build.ZERO))
        return count, self._set(count, build.add(count, 1))

    def _constant(self, name: str) -> list[int]:
        values = constants.evaluate(self.args[name])
        if values is None or isinstance(values, str | dict):
            raise refuse(self.pos, f"{name.upper()}= of {self.call.name.upper()} is not a constant", "Write a loop.")
        return [int(value) - 1 for value in values.reshape(-1)]

    def _unpack(self) -> n.Expr:
        vector, mask, field = (self.args[name] for name in ("vector", "mask", "field"))
        result, (count, step) = self._new(_shape(mask)), self._counter()

        def body(at: Sequence[n.Expr]) -> list[n.Stmt]:
            taken = (step, self._set(_at(result, at), _at(vector, [count])))
            return [n.If(_at(mask, at), taken, (self._set(_at(result, at), _at(field, at)),), pos=self.pos)]

        self.out += self._loops(_shape(mask), body)
        return result

    def _reshape(self) -> n.Expr:
        source, pad, rank = self.args["source"], self.args.get("pad"), self.call.rank
        sizes = [_at(self.args["shape"], [build.integer(axis + 1)]) for axis in range(rank)]
        if (known := constants.evaluate(self.call.args[1] or source)) is not None and not isinstance(known, str | dict):
            sizes = [build.integer(int(size)) for size in known.reshape(-1)]
        order = self._constant("order") if "order" in self.args else list(range(rank))
        result, (count, step) = self._new(sizes), self._counter()

        def body(at: Sequence[n.Expr]) -> list[n.Stmt]:
            target = _at(result, [at[order.index(axis)] for axis in range(rank)])
            copy = self._set(target, element(source, count))
            if pad:
                again = intrinsics.make("mod", build.subtract(count, total_size(source)), total_size(pad))
                inside = build.binary("<", count, total_size(source))
                copy = n.If(inside, (copy,), (self._set(target, element(pad, again)),), pos=self.pos)
            return [copy, step]

        self.out += self._loops([sizes[axis] for axis in order], body)
        return result

    def _along(
        self,
        array: n.Expr,
        search: Callable[[n.Expr, list[n.Expr], Callable[..., list[n.Expr]]], Sequence[n.Stmt]],
        whole: Sequence[n.Expr],
    ) -> n.Expr:
        """`search(result, extents, place)` reduces over `extents`; `place` completes its position in `array`."""
        shape = _shape(array)
        if "dim" not in self.args:
            result = self._new(whole)
            self.out += search(result, shape, list)
            return result
        (axis,) = self._constant("dim")
        rest = shape[:axis] + shape[axis + 1 :]
        result = self._new(rest)
        self.out += self._loops(
            rest, lambda at: search(_at(result, at), [shape[axis]], lambda k: [*at[:axis], *k, *at[axis:]])
        )
        return result

    def _norm(self) -> n.Expr:
        """HYPOT, like NORM2, does not overflow on the way."""
        array = self.args["x"]

        def search(total: n.Expr, extents: list[n.Expr], place: Callable[..., list[n.Expr]]) -> list[n.Stmt]:
            loops = self._loops(
                extents, lambda k: [self._set(total, intrinsics.make("hypot", total, _at(array, place(k))))]
            )
            return [self._set(total, n.Literal(0.0, total.type)), *loops]

        return self._along(array, search, [])

    def _location(self) -> n.Expr:
        array, mask, back = self.args["array"], self.args.get("mask"), self.args.get("back", build.FALSE)
        best = self.args.get("value") or self.scope.variable("best", array.type)
        better = {"maxloc": ">", "minloc": "<"}.get(self.call.name)

        def search(found: n.Expr, extents: list[n.Expr], place: Callable[..., list[n.Expr]]) -> list[n.Stmt]:
            parts = [_at(found, [build.integer(axis + 1)]) for axis in range(len(extents))]
            none = build.binary("==", parts[0], 0)

            def body(k: Sequence[n.Expr]) -> list[n.Stmt]:
                item = _at(array, place(k))
                same = n.Binary("eqv" if item.type.base is n.Base.LOGICAL else "==", item, best)
                tests = [] if back == build.FALSE else [build.connect("and", [back, same])]
                taken = [self._set(part, index) for part, index in zip(parts, k, strict=True)]
                if better:  # a NaN is the answer only until a number turns up
                    unordered = n.Binary("and", n.Binary("/=", best, best), n.Binary("==", item, item))
                    tests += [none, n.Binary(better, item, best), *[unordered] * (item.type.base is n.Base.REAL)]
                    taken.append(self._set(best, item))
                else:
                    tests.append(n.Binary("and", none, same))
                test = n.If(build.connect("or", tests), tuple(taken), pos=self.pos)
                return [n.If(_at(mask, place(k)), (test,), pos=self.pos) if mask else test]

            return [*(self._set(part, build.ZERO) for part in parts), *self._loops(extents, body)]

        return self._along(array, search, [build.integer(array.rank)])


def _shape(array: n.Expr) -> list[n.Expr]:
    return [build.extent(array, axis) for axis in range(array.rank)]


def _at(array: n.Expr, at: Sequence[n.Expr]) -> n.Expr:
    return select(array, tuple(at), (build.ONE,) * array.rank) if array.rank else array
