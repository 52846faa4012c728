"""Fortran expressions as array IR with the same value."""

import numpy as np

from fgpt.backends.arrays import make
from fgpt.backends.arrays import nodes as a
from fgpt.backends.arrays.axes import own_axes
from fgpt.backends.arrays.build import calls, constructors, intrinsics, operators, references, texts
from fgpt.backends.arrays.build.builder import Builder
from fgpt.backends.arrays.plan.values import is_elementwise
from fgpt.ir import constants
from fgpt.ir import nodes as n
from fgpt.ir.walk import symbols

_DEEPEST = 80  # Python's parser gives up at 200 nested brackets


def value(b: Builder, expr: n.Expr) -> a.Expr:
    if b.scope.elements and not is_elementwise(b, expr):
        with b.inside(elements=None):
            return value(b, expr)
    found = _value(b, expr)
    if _is_folded(b, expr, found) and isinstance(folded := constants.fold(expr), n.Literal | n.Table):
        return _value(b, folded)
    return b.hold(found, "part") if found.depth > _DEEPEST and not b.lazy else found


def _value(b: Builder, expr: n.Expr) -> a.Expr:
    if b.from_zero and expr.type.base is n.Base.INTEGER and (counted := operators.counted(b, expr)):
        return counted
    match expr:
        case n.Var() | n.Index():
            return references.load(b, expr)
        case n.Literal(constant):
            return make.literal(constant, expr.type)
        case n.Binary("and" | "or"):
            return operators.connective(b, expr)
        case n.Binary():
            return operators.binary(b, expr)
        case n.Paren(operand):
            return value(b, operand)
        case n.Convert():
            return operators.convert(b, expr)
        case n.Unary(op, operand):
            return make.negation(value(b, operand)) if op == "not" else make.negative(value(b, operand))
        case n.Intrinsic():
            return intrinsics.intrinsic(b, expr)
        case n.Table(values):
            return a.Table(values, b.procedure.name, type=expr.type, axes=own_axes(np.ndim(values)))
        case n.Substring():
            return texts.substring(b, expr)
        case n.FunctionCall():
            return calls.function(b, expr)
        case n.ArrayConstructor():
            return constructors.constructor(b, expr)
    assert isinstance(expr, n.View)
    return references.view(b, expr)


def _is_folded(b: Builder, expr: n.Expr, found: a.Expr) -> bool:
    """gfortran rounds functions of constants correctly, which NumPy may not. Plain arithmetic keeps its names."""
    if not found.operands or found.acts or not all(variable in b.invariants for variable in found.uses):
        return False
    if isinstance(expr, n.Intrinsic):
        return True
    if isinstance(expr, n.Binary) and (expr.op == "**" or expr.type.base is n.Base.COMPLEX):
        return True
    return isinstance(expr, n.Binary | n.Convert) and not expr.rank and not found.uses and not symbols(expr)
