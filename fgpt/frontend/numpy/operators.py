"""Python's operators, with NumPy's promotion and broadcasting."""

import ast
import operator
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from fgpt.frontend.numpy import integers
from fgpt.frontend.numpy.builder import Builder
from fgpt.frontend.numpy.dtypes import convert, merge, promoted
from fgpt.frontend.numpy.errors import Fails, Unsupported
from fgpt.frontend.numpy.values import Record, Value, describe, number, operand
from fgpt.ir import build
from fgpt.ir import nodes as n
from fgpt.ir.affine import linear
from fgpt.ir.intrinsics import make

# Under its name in the IR, each operator's syntax, its value for two of Python's literals, and its names in NumPy.
OPERATORS: dict[str, tuple[type, Callable[[Any, Any], Any] | None, str]] = {
    "+": (ast.Add, operator.add, "np.add"),
    "-": (ast.Sub, operator.sub, "np.subtract"),
    "*": (ast.Mult, operator.mul, "np.multiply"),
    "/": (ast.Div, operator.truediv, "np.divide np.true_divide"),
    "//": (ast.FloorDiv, operator.floordiv, "np.floor_divide"),
    "%": (ast.Mod, operator.mod, "np.mod np.remainder"),
    "**": (ast.Pow, lambda a, b: a**b if abs(b) < 2000 else float(a) ** b, "np.power"),
    "&": (ast.BitAnd, None, ""),
    "|": (ast.BitOr, None, ""),
    "^": (ast.BitXor, None, ""),
    "<<": (ast.LShift, None, ""),
    ">>": (ast.RShift, None, ""),
    "==": (ast.Eq, operator.eq, "np.equal"),
    "/=": (ast.NotEq, operator.ne, "np.not_equal"),
    "<": (ast.Lt, operator.lt, "np.less"),
    "<=": (ast.LtE, operator.le, "np.less_equal"),
    ">": (ast.Gt, operator.gt, "np.greater"),
    ">=": (ast.GtE, operator.ge, "np.greater_equal"),
}
NAMES = {syntax: op for op, (syntax, _, _) in OPERATORS.items()}
_FOLDS = {op: fold for op, (_, fold, _) in OPERATORS.items() if fold}
_BITS = {"&": ("and", "iand"), "|": ("or", "ior"), "^": ("neqv", "ieor"), "<<": ("", "shiftl"), ">>": ("", "shifta")}


def elementwise(b: Builder, values: Sequence[Value], element: n.Expr, weak: bool = False) -> Value:
    """The value whose elements are `element`, a formula in those of `values`."""
    masks = [value.mask for value in values if value.axes]
    if any(mask != masks[0] for mask in masks):
        raise Unsupported("arrays that are indexed by a mask can be combined only under the same mask", "Use np.where.")
    axes = b.broadcast(values)
    least = max(value.rank if value.narrowest is None else value.narrowest for value in values)
    return Value(element, axes, weak, mask=masks[0] if masks else None, narrowest=least if least < len(axes) else None)


def truth(thing: Any) -> n.Expr:
    """As `bool(thing)`."""
    if isinstance(thing, Record):
        return thing.present or build.TRUE
    if thing is None or isinstance(thing, tuple):
        return n.Literal(bool(thing), n.LOGICAL)
    thing = operand(thing)
    if thing.mask is not None or not all(axis.is_single for axis in thing.axes):
        raise Unsupported("the truth value of an array is ambiguous", "Use .any(), .all(), & or np.where.")
    test = convert(thing.element, n.LOGICAL)
    return test if thing.present is None else n.Binary("and", thing.present, test)


def as_real(value: Value) -> Value:
    """Integers and booleans as the float64 that NumPy's division and functions make of them."""
    exact = value.base in (n.Base.INTEGER, n.Base.LOGICAL)
    return value.computed(convert(value.element, n.REAL8)) if exact else value


def _numeric(op: str, *values: Value) -> None:
    if any(value.base is n.Base.CHARACTER for value in values):
        raise Unsupported(f"{op} cannot be applied to {' and '.join(map(describe, values))}")


def negative(value: Value) -> Value:
    _numeric("-", value)
    if value.base is n.Base.LOGICAL:
        raise Unsupported("a boolean cannot be negated with -", "Use ~ or `not`, or convert it to a number.")
    if isinstance(value.element, n.Literal):
        return value.computed(n.Literal(-value.element.value, value.type))  # type: ignore[operator]
    return value.computed(n.Unary("-", value.element))


def inverse(value: Value) -> Value:
    if value.base is n.Base.LOGICAL and not value.weak:
        return value.computed(build.negate(value.element))
    if value.base is not n.Base.INTEGER:
        raise Unsupported(f"~ cannot be applied to {describe(value)}, or to a Python bool", "Use `not`.")
    return value.computed(make("not", value.element))


def _folded(op: str, left: Value, right: Value) -> Value | None:
    x, y = left.element, right.element
    if not (isinstance(x, n.Literal) and isinstance(y, n.Literal) and left.weak and right.weak and op in _FOLDS):
        return None
    try:
        return number(_FOLDS[op](x.value, y.value))
    except (ArithmeticError, TypeError) as error:
        raise Fails(f"this raises {type(error).__name__}", "Fix the formula.") from None


def _text(op: str, left: Value, right: Value) -> n.Expr:
    x, y = left.element, right.element
    if op == "+" and left.base is right.base:
        literal = isinstance(x, n.Literal) and isinstance(y, n.Literal)
        return number(x.value + y.value).element if literal else n.Binary("//", x, y)  # type: ignore[attr-defined]
    if op != "*" or right.base is not n.Base.INTEGER:
        _numeric(op, left, right)
    return make("repeat", x, make("max", convert(y, n.INTEGER), build.ZERO))


def binary(b: Builder, op: str, left: Value, right: Value) -> Value:
    if n.Base.CHARACTER in (left.base, right.base):
        return elementwise(b, [left, right], _text(op, left, right))
    if folded := _folded(op, left, right):
        return folded
    weak, type = left.weak and right.weak, promoted([left, right])
    if type.base is n.Base.LOGICAL:
        logical = _BITS[op][0] if op in _BITS else "" if weak else {"+": "or", "*": "and"}.get(op, "")
        if logical:
            x, y = left.element, right.element
            element = n.Binary(logical, x, y) if logical == "neqv" else build.connect(logical, [x, y])
            return elementwise(b, [left, right], element, weak)
        if op == "-" and not weak:
            raise Unsupported("NumPy cannot subtract booleans", "Use ^, or convert them to numbers.")
        type = n.INTEGER
    if op in _BITS and type.base is not n.Base.INTEGER or op in ("//", "%") and type.base is n.Base.COMPLEX:
        raise Unsupported(f"{op} cannot be applied to {describe(left)} and {describe(right)}", "Add parentheses.")
    if type.base is n.Base.INTEGER:
        if op == "/" or (op == "**" and weak and (linear(right.element).value or 0) < 0):
            type = n.REAL8
        elif weak:
            type = integers.result_type(b, op, convert(left.element, type), convert(right.element, type))
    if op == "//" and type.base is n.Base.REAL:
        left, right = b.simple(left), b.simple(right)
    x, y = convert(left.element, type), convert(right.element, type)
    if op == ">>" and weak:
        y = b.smaller(y, build.integer(8 * type.kind - 1, type))
    if op in _BITS:
        element = make(_BITS[op][1], x, y)
    elif op in ("//", "%"):
        element = _floored(b, op, x, y)
    elif op == "**":
        element = _power(b, x, y, right, weak)
    else:
        element = n.Binary(op, x, y)
    return elementwise(b, [left, right], element, weak)


def _power(b: Builder, x: n.Expr, y: n.Expr, exponent: Value, weak: bool) -> n.Expr:
    if x.type.base is not n.Base.INTEGER:
        # A small whole exponent is a product, which is quicker, and has a derivative where the base is negative.
        small = isinstance(exponent.element, n.Literal) and exponent.element.value in range(-8, 9)
        small = small and exponent.base is not n.Base.COMPLEX
        return n.Binary("**", x, convert(exponent.element, n.INTEGER) if small else y)
    if weak and not b.at_most(build.ZERO, y):
        hint = "Make the base a float, or write max(exponent, 0)."
        raise Unsupported("this power is an int or a float, depending on the sign of its exponent", hint)
    return n.Binary("**", x, y)


def _floored(b: Builder, op: str, x: n.Expr, y: n.Expr) -> n.Expr:
    rest = make("modulo", x, y)
    if op == "%":
        return rest
    if x.type.base is not n.Base.INTEGER:
        return make("anint", n.Binary("/", n.Paren(n.Binary("-", x, rest)), y))
    positive = b.at_most(build.ZERO, x) and b.at_most(build.ZERO, y)
    return n.Binary("/", x if positive else n.Paren(n.Binary("-", x, rest)), y)


def compare(b: Builder, op: str, left: Value, right: Value) -> Value:
    weak, x, y = left.weak and right.weak, left.element, right.element
    if isinstance(x, n.Literal) and isinstance(y, n.Literal) and (weak or left.base is right.base is n.Base.CHARACTER):
        return number(_FOLDS[op](x.value, y.value))
    type = promoted([left, right])
    if type.base is n.Base.CHARACTER and op in ("==", "/="):
        # Fortran pads the shorter string with blanks, and Python does not.
        same = n.Binary("and", n.Binary("==", make("len", x), make("len", y)), n.Binary("==", x, y))
        return elementwise(b, [left, right], same if op == "==" else build.negate(same), not (left.axes or right.axes))
    _numeric(op, left, right)
    if type.base is n.Base.LOGICAL and op in ("==", "/="):
        return elementwise(b, [left, right], n.Binary("eqv" if op == "==" else "neqv", x, y), weak)
    if type.base is n.Base.COMPLEX and op not in ("==", "/="):
        raise Unsupported("complex numbers have no order", "Compare their parts.")
    if type.base in (n.Base.INTEGER, n.Base.LOGICAL):
        # NumPy compares integers of different sizes exactly.
        type = n.Type(n.Base.INTEGER, max(left.type.kind, right.type.kind))
    return elementwise(b, [left, right], n.Binary(op, convert(x, type), convert(y, type)), weak)


def choose(b: Builder, condition: Value, left: Value, right: Value, weak: bool = False) -> Value:
    type = promoted([left, right])
    if not weak and left.weak and right.weak and type.base is n.Base.INTEGER:
        type = n.INTEGER8
    test = convert(condition.element, n.LOGICAL)
    element = merge(convert(left.element, type), convert(right.element, type), test)
    return elementwise(b, [condition, left, right], element, weak)


def extreme(b: Builder, name: str, left: Value, right: Value, builtin: bool) -> Value:
    """Python's `max` keeps its first argument unless the second is larger; NumPy's `maximum` keeps any NaN."""
    type, weak = promoted([left, right]), builtin and left.weak and right.weak
    if type.base is n.Base.LOGICAL:
        return binary(b, "|" if name == "max" else "&", left, right)
    if type.base is n.Base.INTEGER:
        x, y = convert(left.element, type), convert(right.element, type)
        if not (left.axes or right.axes):
            return Value((b.larger if name == "max" else b.smaller)(x, y), weak=weak)
        return elementwise(b, [left, right], make(name, x, y))
    left, right = b.simple(left), b.simple(right)
    better = compare(b, ">" if name == "max" else "<", right, left)
    if not builtin and not isinstance(right.element, n.Literal) and right.base is n.Base.REAL:
        better = replace(better, element=n.Binary("or", better.element, make("isnan", right.element)))
    return choose(b, better, right, left, weak)
