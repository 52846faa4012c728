"""What is known at compile time: the values of constant expressions, and fixed shapes and lengths.

Values are those that gfortran folds. They are shared, so nobody may change an array that comes from here.
"""

import math
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

import numpy as np

from fgpt.ir import nodes as n
from fgpt.ir.intrinsics import fold_arrays, fold_scalars, values
from fgpt.ir.intrinsics.table import TABLE
from fgpt.ir.intrinsics.values import NotConstant, array, each, store
from fgpt.ir.walk import last_name, walk

T = TypeVar("T")
Shape = tuple[int | None, ...]

# Such as a division by zero, a subscript out of range or shapes that differ: these are left to run time.
_UNDEFINED = (NotConstant, ArithmeticError, LookupError, ValueError)
_SHAPE_TRIPS = 10_000  # of implied DOs, for a shape that the running program can find as well
_PARAMETERS: WeakKeyDictionary[n.Symbol, tuple[n.Expr, Any]] = WeakKeyDictionary()


def evaluate(expr: n.Expr | None) -> Any:
    """A NumPy scalar or array of Fortran's shape, a str, or a dict by field name. None if it is not constant."""
    if expr is None:
        return None
    with np.errstate(all="ignore"):
        return _attempt(_Folder().value, expr)


def integer(expr: n.Expr | None) -> int | None:
    if expr is None or expr.rank or expr.type.base is not n.Base.INTEGER:
        return None
    value = expr.value if isinstance(expr, n.Literal) else evaluate(expr)
    return None if value is None else int(value)  # type: ignore[arg-type, unused-ignore]


def fold(expr: n.Expr) -> n.Literal | n.Table | n.Structure | None:
    """The constant as one node. An array of records has no such node."""
    if isinstance(expr, n.Literal | n.Table):
        return expr
    value = evaluate(expr)
    node = None if value is None else _node(value, expr.type)
    return node if isinstance(node, n.Literal | n.Table | n.Structure) else None


def shape(expr: n.Expr) -> Shape:
    """The extent of each dimension, None where only the running program knows it."""
    with np.errstate(all="ignore"):
        return _Folder(_SHAPE_TRIPS).shape(expr)


def length(expr: n.Expr) -> int | None:
    """The length of a string, if it is fixed."""
    return _attempt(_Folder().length, expr)


def width(expr: n.Expr) -> int | None:
    """The bytes in one element of intrinsic type."""
    return _attempt(_Folder().width, expr)


def _attempt(function: Callable[..., T], *args: Any) -> T | None:
    try:
        return function(*args)
    except _UNDEFINED:
        return None


def _node(value: Any, type: n.Type) -> n.Expr:
    if isinstance(value, dict):
        fields = type.derived.fields if type.derived else ()
        return n.Structure(tuple(None if value[f.name] is None else _node(value[f.name], f.type) for f in fields), type)
    if type.base is n.Base.DERIVED:
        flat = n.ArrayConstructor(tuple(_node(item, type) for item in value.ravel("F")), type)
        extents = n.Table(np.array(value.shape, np.int32), n.INTEGER)
        return flat if value.ndim == 1 else n.Intrinsic("reshape", (flat, extents, None, None), type, value.ndim)
    held = array(value)
    if type.base is n.Base.CHARACTER and held.size:
        type = n.Type(type.base, type.kind, n.Literal(len(held.flat[0]), n.INTEGER))
    return n.Table(held, type) if held.ndim else n.Literal(held.item(), type)


def _known(value: T | None) -> T:
    if value is None:
        raise NotConstant
    return value


def _merge(shapes: Iterable[Shape]) -> Shape:
    """The shape that conformable operands share."""
    axes = zip(*(shape for shape in shapes if shape), strict=False)
    return tuple(next((extent for extent in axis if extent is not None), None) for axis in axes)


def _is_elemental(node: n.Node) -> bool:
    if isinstance(node, n.Intrinsic):
        return TABLE[node.name].category == "elemental"
    return isinstance(node, n.Literal | n.Var | n.Paren | n.Convert | n.Unary | n.Binary) and not node.rank


class _Folder:
    """Its methods raise NotConstant where the answer is not known."""

    def __init__(self, trips: float = math.inf) -> None:
        self.trips_left = trips
        self.indices: dict[n.Symbol, Any] = {}  # of the implied DOs that are running

    # ------------------------------------------------------------ values

    def value(self, expr: n.Expr) -> Any:
        match expr:
            case n.Literal():
                return store(expr.value, expr.type)
            case n.Table():
                return expr.values
            case n.Var():
                return self.indices[expr.symbol] if expr.symbol in self.indices else self.parameter(expr.symbol)
            case n.Paren():
                return self.value(expr.operand)
            case n.Convert():
                return self.converted(self.value(expr.operand), expr.type)
            case n.Unary():
                return ~self.value(expr.operand) if expr.op == "not" else -self.value(expr.operand)
            case n.Binary():
                return self.binary(expr)
            case n.Index():
                return self.section(expr)
            case n.Component():
                return self.component(self.value(expr.base), expr.field)
            case n.Substring():
                whole = self.value(expr.base)
                start, stop = self.integer(expr.start, 1), self.integer(expr.stop, len(array(whole).flat[0]))
                return each(lambda text: text[start - 1 : max(stop, start - 1)], whole)[()]
            case n.ArrayConstructor():
                parts = [array(self.converted(x, expr.type)).ravel("F") for x in self.items(expr.items)]
                return np.concatenate([np.empty(0, values.dtype(expr.type)), *parts])
            case n.Structure() if expr.type.derived:
                pairs = zip(expr.type.derived.fields, expr.values, strict=True)
                return {f.name: None if x is None else self.declared(self.value(x), f) for f, x in pairs}
            case n.Intrinsic():
                return store(self.intrinsic(expr), expr.type)
        raise NotConstant

    def integer(self, expr: n.Expr | None, default: int | None = None) -> int:
        return _known(default) if expr is None else int(self.value(expr))

    def binary(self, expr: n.Binary) -> Any:
        chain = [expr]  # a long sum leans left, and would overflow the stack
        while isinstance(chain[-1].left, n.Binary):
            chain.append(chain[-1].left)
        result = self.value(chain[-1].left)
        for link in reversed(chain):
            result = store(values.operate(link.op, result, self.value(link.right), link.left.type.base), link.type)
        return result

    def parameter(self, symbol: n.Symbol) -> Any:
        if symbol.storage is not n.Storage.PARAMETER or symbol.init is None:
            raise NotConstant
        if symbol not in _PARAMETERS or _PARAMETERS[symbol][0] is not symbol.init:
            _PARAMETERS[symbol] = symbol.init, self.declared(self.value(symbol.init), symbol)
        return _PARAMETERS[symbol][1]

    def converted(self, value: Any, type: n.Type) -> Any:
        if type.base is n.Base.CHARACTER and type.length is not None:
            size = fold_arrays.limited(self.integer(type.length))
            value = each(lambda text: text[:size].ljust(size), value)
        return store(value, type)

    def declared(self, value: Any, symbol: n.Symbol) -> Any:
        """The value as a variable holds it: a scalar fills an array."""
        value = self.converted(value, symbol.type)
        if symbol.rank and not np.ndim(value):
            return np.broadcast_to(array(value), [self.extent(dim) for dim in symbol.dims])
        return value

    def component(self, record: Any, field: n.Symbol) -> Any:
        if isinstance(record, dict):
            return _known(record[field.name])
        if field.rank:
            raise NotConstant
        return store(each(lambda one: _known(one[field.name]), record), field.type)

    def items(self, items: Iterable[n.Expr | n.ImpliedDo]) -> Iterator[Any]:
        for item in items:
            if isinstance(item, n.Expr):
                yield self.value(item)
                continue
            trips = self.trips(self.integer(item.start), self.integer(item.stop), self.integer(item.step))
            self.trips_left -= fold_arrays.limited(len(trips))
            if self.trips_left < 0:
                raise NotConstant
            try:
                if len(item.items) == 1 and trips and all(map(_is_elemental, walk(item.items))):  # all trips at once
                    self.indices[item.var.symbol] = store(np.arange(trips.start, trips.stop, trips.step), item.var.type)
                    yield np.broadcast_to(array(next(self.items(item.items))), len(trips))
                    continue
                for index in trips:
                    self.indices[item.var.symbol] = store(index, item.var.type)
                    yield from self.items(item.items)
            finally:
                self.indices.pop(item.var.symbol, None)

    @staticmethod
    def trips(start: int, stop: int, step: int) -> range:
        return range(start, stop + (1 if step > 0 else -1), step)

    def triplet(self, part: n.Range, base: n.Expr, axis: int) -> range:
        start = self.declared_bounds(base, axis, "lower") if part.start is None else self.integer(part.start)
        stop = self.declared_bounds(base, axis, "upper") if part.stop is None else self.integer(part.stop)
        return self.trips(start, stop, self.integer(part.step, 1))

    def section(self, expr: n.Index) -> Any:
        result = self.value(expr.base)
        for axis, part in reversed(list(enumerate(expr.subscripts))):
            chosen = self.triplet(part, expr.base, axis) if isinstance(part, n.Range) else self.value(part)
            offsets = np.asarray(chosen, np.int64) - self.declared_bounds(expr.base, axis, "lower")
            if (offsets < 0).any():
                raise NotConstant
            result = np.take(result, offsets, axis)
        return result

    def intrinsic(self, call: n.Intrinsic) -> Any:
        spec, first = TABLE[call.name], call.args[0]
        if spec.category == "inquiry":
            return spec.fold(_known(first).type) if spec.fold else self.inquiry(call, _known(first))
        if call.name == "transfer":
            source, mold = _known(first), _known(call.args[1])
            count = _known(self.shape(call)[0]) if call.rank else None
            return fold_arrays.transfer(self.value(source), source.type, call.type, self.width(mold), count)
        function = _known(spec.fold)
        args = [None if arg is None else self.value(arg) for arg in call.args]
        if spec.category != "elemental":
            return function(call.type, *args)
        if call.name in ("bge", "bgt", "ble", "blt"):
            args = [each(fold_scalars.unsigned, x.dtype.itemsize, x) for x in args]  # type: ignore[union-attr]
        kind = call.type.kind if call.name in ("maskl", "maskr") else _known(first).type.kind
        return each(function, kind, *args)

    # ------------------------------------------------------------ shapes and lengths

    def inquiry(self, call: n.Intrinsic, subject: n.Expr) -> Any:
        if call.name == "len":
            return self.length(subject)
        if call.name not in ("size", "shape", "lbound", "ubound"):
            raise NotConstant
        dim = None if call.name == "shape" else call.args[1]
        axes = range(subject.rank) if dim is None else [self.integer(dim) - 1]
        if call.name in ("lbound", "ubound"):
            found = [self.bound(subject, axis, call.name) for axis in axes]
        else:
            extents = self.shape(subject)
            found = [_known(extents[axis]) for axis in axes]
        return np.array(found, np.int64) if call.rank else math.prod(found)

    def bound(self, subject: n.Expr, axis: int, name: str) -> int:
        """LBOUND or UBOUND, which treat an empty dimension as 1:0."""
        whole = isinstance(subject, n.Var) or (isinstance(subject, n.Component) and not subject.base.rank)
        lower = self.declared_bounds(subject, axis, "lower") if whole else 1
        if name == "lbound" and lower == 1:
            return 1
        extent = _known(self.shape(subject)[axis])
        lower = lower if extent else 1
        return lower if name == "lbound" else lower + extent - 1

    def declared_bounds(self, base: n.Expr, axis: int, which: str) -> int:
        symbol = _known(last_name(base))
        dim = symbol.dims[axis]
        if which == "upper" and dim.upper is None and symbol.storage is n.Storage.PARAMETER:
            return self.integer(dim.lower) + int(self.parameter(symbol).shape[axis]) - 1
        return self.integer(getattr(dim, which))

    def extent(self, dim: n.Dim) -> int:
        return max(self.integer(dim.upper) - self.integer(dim.lower) + 1, 0)

    def shape(self, expr: n.Expr) -> Shape:
        found = _attempt(self.extents, expr) if expr.rank else ()
        return found if found is not None and len(found) == expr.rank else (None,) * expr.rank

    def extents(self, expr: n.Expr) -> Shape:
        match expr:
            case n.Table():
                return tuple(expr.values.shape)
            case n.Var() if expr.symbol.storage is n.Storage.PARAMETER and expr.symbol.dims[-1].upper is None:
                return self.shape(_known(expr.symbol.init))
            case n.Index(base=n.Component(base=parent)) | n.Component(base=parent) if parent.rank:
                return self.shape(parent)
            case n.Var() | n.Component():
                return tuple(_attempt(self.extent, dim) for dim in _known(last_name(expr)).dims)
            case n.Index():
                parts = [(k, s) for k, s in enumerate(expr.subscripts) if isinstance(s, n.Range) or s.rank]
                return tuple(_attempt(self.selected, part, expr.base, axis) for axis, part in parts)
            case n.Substring():
                return self.shape(expr.base)
            case n.Paren() | n.Convert() | n.Unary():
                return self.shape(expr.operand)
            case n.Binary():
                shapes = []
                while isinstance(expr, n.Binary):
                    shapes.append(self.shape(expr.right))
                    expr = expr.left
                return _merge([self.shape(expr), *shapes])
            case n.ArrayConstructor():
                return (self.count(expr.items),)
            case n.Intrinsic():
                return self.result_shape(expr)
        raise NotConstant

    def selected(self, part: n.Expr | n.Range, base: n.Expr, axis: int) -> int | None:
        return len(self.triplet(part, base, axis)) if isinstance(part, n.Range) else self.shape(part)[0]

    def size(self, expr: n.Expr) -> int:
        return math.prod(_known(extent) for extent in self.shape(expr))

    def count(self, items: Iterable[n.Expr | n.ImpliedDo]) -> int:
        total = 0
        for item in items:
            if isinstance(item, n.Expr):
                total += self.size(item)
            else:
                trips = self.trips(self.integer(item.start), self.integer(item.stop), self.integer(item.step))
                total += len(trips) * self.count(item.items)
        return total

    def result_shape(self, call: n.Intrinsic) -> Shape:
        spec = TABLE[call.name]
        if spec.category == "elemental":
            return _merge(self.shape(arg) for arg in call.args if arg is not None)
        given = {name: arg for name, arg in zip(spec.params, call.args, strict=False) if arg is not None}
        first = given[spec.params[0]]
        extents = self.shape(first)
        if spec.category in ("reduction", "location", "inquiry"):
            if "dim" not in given:
                return (first.rank,)
            axis = self.integer(given["dim"]) - 1
            return extents[:axis] + extents[axis + 1 :]
        match call.name:
            case "cshift" | "eoshift":
                return extents
            case "transpose":
                return extents[::-1]
            case "matmul":
                return extents[:-1] + self.shape(given["matrix_b"])[1:]
            case "reshape":
                return tuple(self.value(given["shape"]).tolist())
            case "spread":
                axis, copies = self.integer(given["dim"]) - 1, _attempt(self.integer, given["ncopies"])
                return (*extents[:axis], copies and max(copies, 0), *extents[axis:])
            case "unpack":
                return self.shape(given["mask"])
            case "pack":
                return self.shape(given["vector"]) if "vector" in given else tuple(self.value(call).shape)
            case "transfer" if "size" in given:
                return (max(self.integer(given["size"]), 0),)
            case "transfer":
                return (-(-self.size(first) * self.width(first) // self.width(given["mold"])),)
        raise NotConstant

    def width(self, expr: n.Expr) -> int:
        if expr.type.base is n.Base.CHARACTER:
            return self.length(expr)
        return expr.type.kind * (2 if expr.type.base is n.Base.COMPLEX else 1)

    def length(self, expr: n.Expr) -> int:
        match expr:
            case n.Literal(value=str(text)):
                return len(text)
            case n.Paren():
                return self.length(expr.operand)
            case n.Binary():
                return self.length(expr.left) + self.length(expr.right)
            case n.Substring():
                stop = self.length(expr.base) if expr.stop is None else self.integer(expr.stop)
                return max(stop - self.integer(expr.start, 1) + 1, 0)
        if expr.type.length is not None:
            return max(self.integer(expr.type.length), 0)
        return len(array(self.value(expr)).flat[0])
