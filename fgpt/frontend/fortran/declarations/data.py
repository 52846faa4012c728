"""DATA statements, folded into the initial values of their variables."""

import itertools
import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from fgpt.frontend.fortran import syntax
from fgpt.frontend.fortran.names.scopes import Context, Scope
from fgpt.frontend.fortran.syntax import Syntax, listed, name, rule
from fgpt.frontend.fortran.types import literals, operands, values
from fgpt.frontend.source import limits
from fgpt.frontend.source.parse import parse
from fgpt.frontend.source.statement import Statement
from fgpt.ir import build, constants, intrinsics, walk
from fgpt.ir import nodes as n
from fgpt.ir.intrinsics.values import dtype

# One scalar of a variable: each step names a variable or component and an element of it, counted from zero.
Path = tuple[tuple[n.Symbol, tuple[int, ...]], ...]
Place = tuple[Path, slice | None]  # with the substring, if any
Cells = np.ndarray[Any, Any]  # the elements of one variable or component; a record is a dict of Cells by field


def _names(node: Syntax) -> Iterator[str]:
    for item in listed(node):
        yield from _names(item.items[0]) if rule(item) == "Data_Implied_Do" else syntax.first_names([item])


def _sets(scope: Scope, variable: str) -> Iterator[tuple[Statement, Syntax]]:
    parsed = scope.library.data_statements
    for statement in scope.data.get(variable, ()):
        if id(statement) not in parsed:
            parsed[id(statement)] = [(set(_names(one.items[0])), one) for one in parse(statement, "spec").items]
        yield from ((statement, one) for names, one in parsed[id(statement)] if variable in names)


def defines(scope: Scope, variable: str) -> bool:
    return any(True for _ in _sets(scope, variable))


def apply(scope: Scope, variable: str) -> None:
    """Carry out the DATA that names the variable. Others in the same lists get their values too."""
    library = scope.library
    for statement, one in _sets(scope, variable):
        if (scope, id(one)) not in library.data_done:
            with library.resolving((scope, id(one)), statement.pos, "this DATA statement"):
                library.data_done.add((scope, id(one)))
                _assign(Context(scope, statement.pos), *one.items)
        elif (scope, id(one)) in library.failures:
            raise library.failures[scope, id(one)]


def _assign(cx: Context, objects: Syntax, constants_list: Syntax) -> None:
    targets = [_object(cx, item) for item in listed(objects)]
    if _filled(cx, targets, listed(constants_list)):
        return
    places = (place for target in targets for place in _places(cx, target, {}))
    supply = _supply(cx, constants_list)
    store = cx.library.data_cells
    touched: dict[n.Symbol, None] = {}
    for path, substring in places:
        value = next(supply, None)
        if value is None:
            raise cx.refuse("this DATA statement has more variables than values")
        symbol, given = path[0][0], cx.library.data_given
        key = path, substring and (substring.start, substring.stop)
        if (symbol.init and symbol not in store) or given.setdefault(key, value) != value:
            raise cx.refuse(f"DATA gives '{symbol.name}' a second value", "Give each element one.")
        touched[symbol] = None
        _store(cx, store, path, substring, value)
    for symbol in touched:
        symbol.init = _expression(symbol, store[symbol])


def _filled(cx: Context, targets: list[n.Expr | n.ImpliedDo], given: list[Syntax]) -> bool:
    """The short path for `data a /1000000*0.0/`."""
    target, item = targets[0], given[0]
    if targets[1:] or given[1:] or not isinstance(target, n.Var) or rule(item) != "Data_Stmt_Value":
        return False
    symbol = target.symbol
    if (
        not symbol.is_state
        or symbol.init
        or target.type.base not in n.NUMBERS
        or _size(symbol) != operands.constant_integer(cx, item.items[0])
    ):
        return False
    value = constants.fold(values.convert(cx, cx.lower(item.items[1]), symbol.type))
    if isinstance(value, n.Literal) and not (symbol.pointer or symbol.allocatable):
        symbol.init = value
    return symbol.init is not None and symbol.init is value


def _size(symbol: n.Symbol) -> int:
    return math.prod(size or 0 for size in values.declared_shape(symbol))


def _supply(cx: Context, node: Syntax) -> Iterator[n.Expr]:
    if table := literals.table(cx, node):
        yield from (n.Literal(value, table.type) for value in table.values.tolist())
        return
    for item in listed(node):
        repeat, value = item.items if rule(item) == "Data_Stmt_Value" else (None, item)
        yield from itertools.repeat(cx.lower(value), operands.constant_integer(cx, repeat) if repeat else 1)


def _object(cx: Context, node: Syntax) -> n.Expr | n.ImpliedDo:
    if rule(node) != "Data_Implied_Do":
        return cx.lower(node)
    items, variable, start, stop, step = node.items
    index = n.Symbol(name(variable), n.INTEGER)
    inner = cx.nested(index)
    first, last, stride = (operands.integer(cx, e) if e else build.ONE for e in (start, stop, step))
    return n.ImpliedDo(tuple(_object(inner, item) for item in listed(items)), n.Var(index), first, last, stride)


def _number(cx: Context, value: n.Expr | None, indices: dict[n.Symbol, n.Expr]) -> int:
    found = constants.integer(walk.substitute(value, indices)) if value else None
    if found is None:
        raise cx.refuse("subscripts and bounds in DATA must be constant")
    return found


def _span(
    cx: Context, start: n.Expr | None, stop: n.Expr | None, step: n.Expr | None, at: dict[n.Symbol, n.Expr]
) -> range:
    stride = _number(cx, step or build.ONE, at)
    if not stride:
        raise cx.refuse("a step must not be zero")
    return range(_number(cx, start, at), _number(cx, stop, at) + (1 if stride > 0 else -1), stride)


def _places(cx: Context, item: n.Expr | n.ImpliedDo, indices: dict[n.Symbol, n.Expr]) -> Iterator[Place]:
    if isinstance(item, n.ImpliedDo):
        for value in _span(cx, item.start, item.stop, item.step, indices):
            for inner in item.items:
                yield from _places(cx, inner, {**indices, item.var.symbol: build.integer(value)})
    elif isinstance(item, n.Substring):
        span = _span(cx, item.start or build.ONE, item.stop or item.base.type.length, None, indices)
        yield from ((path, slice(span.start - 1, span.stop - 1)) for path in _paths(cx, item.base, indices))
    else:
        yield from ((path, None) for path in _paths(cx, item, indices))


def _paths(cx: Context, item: n.Expr, indices: dict[n.Symbol, n.Expr]) -> Iterator[Path]:
    symbol = walk.last_name(item)
    if symbol is None or symbol.storage in (n.Storage.PARAMETER, n.Storage.DUMMY):
        raise cx.refuse("DATA can only set variables that are not arguments")
    if symbol.pointer or symbol.allocatable:
        raise cx.unsupported("DATA for a pointer")
    if symbol not in cx.library.data_cells and _size(symbol) > limits.DATA_ELEMENTS:
        message = f"'{symbol.name}' has more than the limit of {limits.DATA_ELEMENTS} elements for DATA"
        raise cx.refuse(message, "Fill it with assignments.")
    whole = item.base if isinstance(item, n.Index) else item
    subscripts = item.subscripts if isinstance(item, n.Index) else (n.Range(),) * symbol.rank
    axes = []
    for subscript, dim in zip(subscripts, symbol.dims, strict=True):
        part = subscript if isinstance(subscript, n.Range) else n.Range(subscript, subscript)
        span = _span(cx, part.start or dim.lower, part.stop or dim.upper, part.step, indices)
        allowed = _span(cx, dim.lower, dim.upper, None, {})
        if span and (span[0] not in allowed or span[-1] not in allowed):
            raise cx.refuse(f"DATA sets an element outside the bounds of '{symbol.name}'")
        axes.append([i - allowed.start for i in span])
    for outer in _paths(cx, whole.base, indices) if isinstance(whole, n.Component) else [()]:
        for element in itertools.product(*reversed(axes)):
            yield *outer, (symbol, element[::-1])


def _blank(symbol: n.Symbol) -> Cells:
    cells = np.zeros([size or 0 for size in values.declared_shape(symbol)], dtype(symbol.type))
    if symbol.type.base is n.Base.CHARACTER:
        cells[...] = " " * (symbol.type.length and constants.integer(symbol.type.length) or 0)
    elif symbol.type.base is n.Base.DERIVED:
        for element in np.ndindex(cells.shape):
            cells[element] = {}
    return cells


def _store(cx: Context, store: dict[n.Symbol, Cells], path: Path, substring: slice | None, value: n.Expr) -> None:
    (symbol, element), rest = path[0], path[1:]
    if symbol not in store:
        store[symbol] = _blank(symbol)
    cells = store[symbol]
    if rest:
        _store(cx, cells[element], rest, substring, value)
        return
    converted = values.convert(cx, value, symbol.type)
    known = converted.value if isinstance(converted, n.Literal) else constants.evaluate(converted)
    if known is None or value.rank:
        raise cx.refuse("the values in DATA must be scalar constants")
    if symbol.type.base is n.Base.DERIVED:
        cells[element] = converted
    elif isinstance(known, str):
        text = list(cells[element])
        width = len(text[substring or slice(None)])
        text[substring or slice(None)] = known[:width].ljust(width)
        cells[element] = "".join(text)
    else:
        cells[element] = known


def _expression(symbol: n.Symbol, cells: Cells) -> n.Expr:
    derived = symbol.type.derived
    if derived is None:
        return n.Table(cells, symbol.type) if symbol.rank else n.Literal(cells.item(), symbol.type)

    def value(field: n.Symbol, record: dict[n.Symbol, Cells]) -> n.Expr | None:
        if field in record:
            return _expression(field, record[field])
        return field.init or (None if field.pointer or field.allocatable else _expression(field, _blank(field)))

    items = tuple(
        record
        if isinstance(record, n.Expr)
        else n.Structure(tuple(value(f, record) for f in derived.fields), symbol.type)
        for record in cells.ravel("F")
    )
    if symbol.rank < 2:
        return n.ArrayConstructor(items, symbol.type) if symbol.rank else items[0]
    extents = n.Table(np.array(cells.shape, np.int32), n.INTEGER)
    return intrinsics.make("reshape", n.ArrayConstructor(items, symbol.type), extents)
