"""NumPy's types: how they combine, and how a value is converted."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from fgpt.frontend.numpy.errors import Unsupported
from fgpt.frontend.numpy.values import Library, Value, constant, describe
from fgpt.ir import build, constants, intrinsics
from fgpt.ir import nodes as n
from fgpt.ir.affine import linear
from fgpt.ir.intrinsics.values import dtype


def type_of(held: np.dtype[Any]) -> n.Type:
    bases = {"b": n.Base.LOGICAL, "i": n.Base.INTEGER, "f": n.Base.REAL, "c": n.Base.COMPLEX, "O": n.Base.CHARACTER}
    if held.kind not in bases or held.name in ("float16", "float128", "complex256"):
        raise Unsupported(f"the dtype {held} is not supported", "Use a signed integer, float32 or float64.")
    return n.Type(bases[held.kind], {"b": 4, "O": 1, "c": held.itemsize // 2}.get(held.kind, held.itemsize))


def promoted(values: Sequence[Value]) -> n.Type:
    """The type in which NumPy combines these."""
    if any(value.base is n.Base.CHARACTER for value in values):
        if any(value.base is not n.Base.CHARACTER for value in values):
            raise Unsupported(f"cannot combine {' and '.join(map(describe, values))}")
        return n.STRING
    if all(value.weak for value in values) and all(value.base is n.Base.INTEGER for value in values):
        return max((value.type for value in values), key=lambda type: type.kind)
    return type_of(np.result_type(*(dtype(v.type).type().item() if v.weak else dtype(v.type) for v in values)))


def strong_type(values: Sequence[Value]) -> n.Type:
    """That of an array made of these."""
    return promoted([Value(convert(value.element, value.stored_type)) for value in values])


def cast(value: Value, type: n.Type) -> Value:
    return replace(value.computed(convert(value.element, type)), weak=False)


def convert(expr: n.Expr, type: n.Type) -> n.Expr:
    """As `astype` does it."""
    old = expr.type.base
    if n.Base.CHARACTER in (old, type.base):
        if old is not type.base:
            raise Unsupported(f"cannot convert {describe(Value(expr))} to {type.base.value}")
        return expr
    if expr.type == type:
        return expr
    if n.Base.LOGICAL in (old, type.base):
        return _truth(expr, type)
    if old is type.base is n.Base.INTEGER and type.kind < expr.type.kind:
        form = linear(expr, False)
        if abs(form.constant) < 2**31 and all(abs(factor) < 2**31 for factor in form.terms.values()):
            return form.expr(type)
    converted = n.Convert(expr, type)
    return (isinstance(expr, n.Literal) and constants.fold(converted)) or converted


def _truth(expr: n.Expr, type: n.Type) -> n.Expr:
    if type.base is n.Base.LOGICAL:
        test = n.Binary("/=", expr, convert(build.ZERO, expr.type))
        return constants.fold(test) or test
    return merge(convert(build.ONE, type), convert(build.ZERO, type), expr)


def merge(a: n.Expr, b: n.Expr, condition: n.Expr) -> n.Expr:
    if isinstance(condition, n.Literal):
        return a if condition.value else b
    return intrinsics.make("merge", a, b, condition)


def dtype_of(thing: Any, default: n.Type = n.REAL8) -> n.Type:
    """The type that a `dtype=` names."""
    if thing is None:
        return default
    name = thing.name.removeprefix("numpy.") if isinstance(thing, Library) else constant(thing)
    try:
        return type_of(np.dtype({"str": "O"}.get(name, name) or "?!"))
    except TypeError:
        raise Unsupported(f"{describe(thing)} is not a dtype", "Use one such as np.float64.") from None
