"""Fortran expressions as Python ones with the same value."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from fgpt.backends.arrays import calls, constructors, functions, references
from fgpt.backends.arrays import code as c
from fgpt.backends.arrays import values as v
from fgpt.backends.arrays.frame import Frame
from fgpt.backends.arrays.values import Value
from fgpt.ir import constants
from fgpt.ir import nodes as n
from fgpt.ir.errors import refuse
from fgpt.ir.walk import find, symbols
from fgpt.runtime.intrinsics.numeric import has_round_powers

_DEEPEST = 80  # Python's parser gives up at 200 nested brackets
_SPELLING = {"/=": "!=", "eqv": "==", "neqv": "!="}


def value(frame: Frame, expr: n.Expr) -> Value:
    found = _value(frame, expr)
    if found.constant and _is_folded(expr, found) and (folded := fold(frame, expr)):
        return folded
    if found.code.depth > _DEEPEST:
        return frame.hold(found, "part", ("part", id(expr)), numbered=True)
    return found


def fixed(frame: Frame, expr: n.Expr, what: str) -> c.Code:
    with frame.whole():
        found = value(frame, expr)
    if not found.fixed:
        raise v.Varies(what, found)
    return found.code


def _value(frame: Frame, expr: n.Expr) -> Value:
    match expr:
        case n.Literal():
            return v.literal(expr.value, expr.type)
        case n.Table():
            return table(frame, expr.values, expr.type)
        case n.Var() | n.Index():
            return references.load(frame, expr)
        case n.Paren(operand):
            return value(frame, operand)
        case n.Convert():
            return _convert(frame, expr)
        case n.Unary("not", operand):
            return v.negation(value(frame, operand))
        case n.Unary(_, operand):
            inner = value(frame, operand)
            return replace(v.result(c.unary("-", inner.code), expr.type, inner), weak=inner.weak)
        case n.Binary("and" | "or"):
            return _connective(frame, expr)
        case n.Binary():
            return _binary(frame, expr)
        case n.Substring(base, start, stop):
            text = value(frame, base)
            ends = [fixed(frame, end, "this substring") if end else c.NONE for end in (start, stop)]
            return replace(v.result(c.call("ft.substring", text.code, *ends), expr.type, text), constant=False)
        case n.Intrinsic():
            return functions.intrinsic(frame, expr)
        case n.FunctionCall():
            return calls.function(frame, expr)
        case n.ArrayConstructor():
            return constructors.constructor(frame, expr)
        case n.View():
            return calls.view(frame, expr)
    raise refuse(frame.stmt.pos, "this use of a derived type or procedure cannot be translated", "Simplify it.")


def variable(frame: Frame, symbol: n.Symbol) -> Value:
    if symbol.storage is not n.Storage.PARAMETER:
        return frame.stored(symbol)
    view = symbol if symbol.rank else None
    return Value(frame.unit.constant(frame, symbol), symbol.type, v.own_axes(symbol.rank), constant=True, view=view)


def table(frame: Frame, values: object, type: n.Type) -> Value:
    source = frame.unit.tables.source(values, type, frame.procedure.name)
    return Value(c.text(source), type, v.own_axes(np.ndim(values)), constant=True)  # type: ignore[arg-type]


def fold(frame: Frame, expr: n.Expr) -> Value | None:
    found = constants.fold(expr)
    if isinstance(found, n.Literal):
        return v.literal(found.value, found.type)
    return table(frame, found.values, found.type) if isinstance(found, n.Table) else None


def _is_folded(expr: n.Expr, found: Value) -> bool:
    """gfortran rounds functions of constants correctly, which NumPy may not. Plain arithmetic keeps its names."""
    if isinstance(expr, n.Intrinsic) or (isinstance(expr, n.Binary) and expr.op == "**"):
        return True
    if isinstance(expr, n.Binary) and expr.type.base is n.Base.COMPLEX:
        return True
    return isinstance(expr, n.Binary | n.Convert) and not expr.rank and not symbols(expr)


def _convert(frame: Frame, expr: n.Convert) -> Value:
    inner = value(frame, expr.operand)
    if expr.type.base in (n.Base.CHARACTER, n.Base.DERIVED) or expr.type == inner.type:
        return inner
    if expr.type.base is n.Base.LOGICAL:
        if inner.type.base is n.Base.LOGICAL:
            return inner
        return v.result(c.binary("!=", inner.code, c.text(0)), expr.type, inner)
    return v.result(v.cast(v.strong(inner).code, expr.type), expr.type, inner)


def _connective(frame: Frame, expr: n.Binary) -> Value:
    """Fortran may evaluate either operand first, and programs count on a subscript out of range doing no harm."""
    with frame.using(unsure=frame.unsure or _tests_subscript(expr.right, expr.left)):
        left = value(frame, expr.left)
    plain = left.fixed and not expr.rank
    with frame.using(unsure=frame.unsure or (not plain and not expr.rank), known=dict(frame.known)):
        right = value(frame, expr.right)
    if plain and right.fixed:
        return v.result(c.binary(expr.op, left.code, right.code), expr.type, left, right)
    if plain:
        with frame.using(unsure=True):
            right = value(frame, expr.right)
    return v.result(c.binary("&" if expr.op == "and" else "|", *v.together(left, right)), expr.type, left, right)


def _tests_subscript(test: n.Expr, other: n.Expr) -> bool:
    subscripts = symbols([index.subscripts for index in find(other, n.Index)])
    sides = [side for op in find(test, n.Binary) if op.op in n.COMPARISONS for side in (op.left, op.right)]
    return any(not any(find(side, n.Index)) and subscripts.keys() & symbols(side).keys() for side in sides)


def _binary(frame: Frame, expr: n.Binary) -> Value:
    op, base = expr.op, expr.left.type.base
    left, right = value(frame, expr.left), value(frame, expr.right)
    if base is n.Base.CHARACTER:
        return _strings(expr, left, right)
    left = v.strong(left) if right.weak or (op == "**" and right.type != left.type) else left
    if expr.left.type == n.REAL8 and op != "**":
        left, right = _implicit(left, expr.left, right), _implicit(right, expr.right, left, expr.left)
    first, second = v.together(left, right)
    if base is n.Base.INTEGER and op in ("/", "**"):
        code = c.call("ft.idiv" if op == "/" else "ft.ipow", first, second)
    elif base is n.Base.COMPLEX and (op == "/" or (op == "*" and not any(map(_is_real, (expr.left, expr.right))))):
        code = c.call("ft.cdiv" if op == "/" else "ft.cmul", first, second)
    elif op == "**" and second.text != "2" and (frame.jax or not _is_plain_power(expr)):
        code = c.call("ft.power", first, second)
    else:
        if op == "*" and expr.type == n.INTEGER:  # a large factor means a hash, which counts on wrapping round
            first, second = (_wrapping(x, e) for x, e in ((first, expr.left), (second, expr.right)))
        code = c.binary(_SPELLING.get(op, op), first, second)
    return v.result(code, expr.type, left, right)


def _is_real(factor: n.Expr) -> bool:
    """Then each part of a complex product rounds once, however it is computed."""
    return isinstance(factor, n.Convert) and factor.operand.type.base is not n.Base.COMPLEX


def _is_plain_power(expr: n.Binary) -> bool:
    """Whether NumPy's `**` will do, which may miss a round result by a bit."""
    if expr.left.type != n.REAL8 or expr.right.type != n.REAL8 or expr.right.rank:
        return False
    exponent = constants.evaluate(expr.right)
    return exponent is not None and (exponent == 0.5 or not has_round_powers(float(exponent)))


def _implicit(operand: Value, expr: n.Expr, other: Value, other_expr: n.Expr | None = None) -> Value:
    """Beside an 8-byte real, an integer needs no cast."""
    if other.weak or operand.weak or not _is_from_integer(expr) or operand.traced or operand.axes:
        return operand
    if (other_expr and _is_from_integer(other_expr)) or not operand.code.text.startswith("ft.f64("):
        return operand
    inner = operand.code.text[len("ft.f64(") : -1]
    return replace(operand, code=replace(operand.code, text=inner)) if inner.isidentifier() else operand


def _is_from_integer(expr: n.Expr) -> bool:
    return isinstance(expr, n.Convert) and expr.operand.type == n.INTEGER


def _wrapping(code: c.Code, expr: n.Expr) -> c.Code:
    large = isinstance(expr, n.Literal | n.Var) and abs(constants.integer(expr) or 0) > 10_000
    return c.call("np.int32", code) if large else code


def _strings(expr: n.Binary, left: Value, right: Value) -> Value:
    first, second = v.together(left, right)
    if expr.op == "//":
        code = c.call("ft.concat", first, second) if left.axes or right.axes else c.binary("+", first, second)
        return v.result(code, expr.type, left, right)
    if left.traced or right.traced:
        raise v.Varies("this string", traced=True)
    code = c.binary(_SPELLING.get(expr.op, expr.op), c.call("ft.compare", first, second), c.text(0))
    return v.result(code, expr.type, left, right)
