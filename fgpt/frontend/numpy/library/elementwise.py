"""Functions of single numbers, applied to every element."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial, reduce
from typing import Any

from fgpt.frontend.numpy import integers, operators
from fgpt.frontend.numpy.builder import Builder
from fgpt.frontend.numpy.dtypes import cast, convert, dtype_of, merge, promoted, strong_type
from fgpt.frontend.numpy.errors import Unsupported
from fgpt.frontend.numpy.library.arrays import as_array
from fgpt.frontend.numpy.library.table import defines
from fgpt.frontend.numpy.values import Library, Value, constant, number, operand
from fgpt.ir import build
from fgpt.ir import nodes as n
from fgpt.ir.intrinsics import make


def _strong(value: Value) -> Value:
    return cast(value, strong_type([value])) if value.weak else value


def _scalars(*things: Any) -> list[Value]:
    values = [operand(thing) for thing in things]
    if any(not axis.is_single for value in values for axis in value.axes):
        raise Unsupported("this function takes only scalars", "Use NumPy's for an array.")
    return [Value(value.element, weak=value.weak) for value in values]


def apply(b: Builder, name: str, *things: Any, real: bool = True) -> Value:
    """A Fortran intrinsic, on operands of their common type."""
    values = [as_array(b, thing) for thing in things]
    type = promoted(values) if len(values) > 1 else strong_type(values)
    if real and type.base in (n.Base.INTEGER, n.Base.LOGICAL):
        type = n.REAL8
    return operators.elementwise(b, values, make(name, *(convert(value.element, type) for value in values)))


def _both(name: str, function: Callable[..., Value], numpy: str = "") -> None:
    """As NumPy's function, and as that of `math`, which takes and gives Python floats."""

    def in_math(b: Builder, *things: Any) -> Value:
        return replace(function(b, *(cast(value, n.REAL8) for value in _scalars(*things))), weak=True)

    one = function.__code__.co_argcount - len(function.__defaults__ or ()) == 2
    defines(f"math.{name}")((lambda b, x: in_math(b, x)) if one else lambda b, x, y: in_math(b, x, y))
    defines(numpy or f"np.{name}")(function)


def _unary(name: str) -> Any:
    return lambda b, x: apply(b, name, x)


def _binary(name: str) -> Any:
    return lambda b, x, y: apply(b, name, x, y)


for _name in ("exp", "log10", "sqrt", "sin", "cos", "tan", "sinh", "cosh", "tanh", "isnan"):
    _both(_name, _unary(_name))
for _name in ("asin", "acos", "atan", "asinh", "acosh", "atanh"):
    _both(_name, _unary(_name), f"np.{_name} np.arc{_name[1:]}")
for _name in ("erf", "erfc", "gamma"):
    _both(_name, _unary(_name), f"scipy.special.{_name}")
for _name in ("no_value", "has_no_value"):
    defines(f"ft.{_name}")(_unary(f"_{_name}"))
_both("lgamma", _unary("log_gamma"), "scipy.special.gammaln")
_both("atan2", _binary("atan2"), "np.atan2 np.arctan2")
_both("hypot", _binary("hypot"))
_both("copysign", _binary("sign"))
_both("fabs", _unary("abs"))
_both("fmod", lambda b, x, y: apply(b, "mod", x, y, real=False))
defines("np.log")(_unary("log"))
defines("np.fmax")(lambda b, x, y: apply(b, "max", x, y, real=False))
defines("np.fmin")(lambda b, x, y: apply(b, "min", x, y, real=False))


@defines("math.log")
def _log(b: Builder, x: Any, base: Any = None) -> Value:
    logs = [replace(apply(b, "log", cast(value, n.REAL8)), weak=True) for value in _scalars(x, *filter(None, [base]))]
    return reduce(partial(operators.binary, b, "/"), logs)


def _operator(op: str) -> Any:
    def function(b: Builder, x: Any, y: Any) -> Value:
        left, right = as_array(b, x), as_array(b, y)
        act = operators.compare if op in n.COMPARISONS else operators.binary
        return act(b, op, _strong(left) if right.weak else left, right)

    return function


for _op, _row in operators.OPERATORS.items():
    defines(_row[-1])(_operator(_op))
_both("pow", lambda b, x, y: _operator("**")(b, x, y), "np.pow")
defines("pow")(lambda b, x, y: operators.binary(b, "**", operand(x), operand(y)))
defines("np.square")(lambda b, x: _operator("**")(b, x, number(2)))
defines("np.negative")(lambda b, x: operators.negative(_strong(operand(x))))
_both("exp2", lambda b, x: _operator("**")(b, number(2.0), x))
_both("log2", lambda b, x: _operator("/")(b, apply(b, "log", x), number(0.6931471805599453)))
_both("radians", lambda b, x: _operator("*")(b, x, number(0.017453292519943295)), "np.radians np.deg2rad")
_both("degrees", lambda b, x: _operator("*")(b, x, number(57.29577951308232)), "np.degrees np.rad2deg")
for _name, _op in (("and", "&"), ("or", "|"), ("xor", "^")):
    defines(f"np.logical_{_name}")(
        lambda b, x, y, *, op=_op: operators.binary(b, op, cast(operand(x), n.LOGICAL), cast(operand(y), n.LOGICAL))
    )
defines("np.logical_not")(lambda b, x: operators.inverse(cast(operand(x), n.LOGICAL)))


def _real(b: Builder, thing: Any) -> tuple[Value, n.Expr, Any]:
    """A real operand that can be repeated, its element, and a maker of literals of its type."""
    value = b.simple(operators.as_real(_strong(as_array(b, thing))))
    if value.base is not n.Base.REAL:
        raise Unsupported("this function takes only real numbers")
    return value, value.element, lambda x: n.Literal(float(x), value.type)


def _formula(name: str, element: Callable[[n.Expr, Any], n.Expr]) -> None:
    def function(b: Builder, thing: Any) -> Value:
        value, x, real = _real(b, thing)
        return value.computed(element(x, real))

    _both(name, function)


def _expm1(x: n.Expr, real: Any) -> n.Expr:
    half = make("tanh", n.Binary("*", real(0.5), x))
    small = n.Binary("/", n.Binary("*", real(2), half), n.Binary("-", real(1), half))
    return merge(small, n.Binary("-", make("exp", x), real(1)), n.Binary("<", make("abs", x), real(1)))


def _log1p(x: n.Expr, real: Any) -> n.Expr:
    small = n.Binary("*", real(2), make("atanh", n.Binary("/", x, n.Binary("+", real(2), x))))
    return merge(small, make("log", n.Binary("+", real(1), x)), n.Binary("<", make("abs", x), real(0.5)))


_formula("expm1", _expm1)
_formula("log1p", _log1p)
_formula("cbrt", lambda x, real: make("sign", n.Binary("**", make("abs", x), real(1 / 3)), x))
_formula("isinf", lambda x, real: n.Binary("==", make("abs", x), real("inf")))
_formula("isfinite", lambda x, real: n.Binary("<", make("abs", x), real("inf")))


@defines("np.abs np.absolute abs")
def _abs(b: Builder, thing: Any) -> Value:
    value = as_array(b, thing)
    return value.computed(value.element if value.base is n.Base.LOGICAL else make("abs", value.element))


@defines("np.sign")
def _sign(b: Builder, thing: Any) -> Value:
    value = b.simple(_strong(as_array(b, thing)))
    x, (zero, one, minus) = value.element, (convert(build.integer(k), value.type) for k in (0, 1, -1))
    rest = merge(x, zero, make("isnan", x)) if value.base is n.Base.REAL else zero
    if value.base not in (n.Base.REAL, n.Base.INTEGER):
        raise Unsupported("np.sign takes only real numbers and integers")
    return value.computed(merge(one, merge(minus, rest, n.Binary("<", x, zero)), n.Binary(">", x, zero)))


# ---------------------------------------------------------------- rounding and conversion


def _rounded(how: str, b: Builder, thing: Any) -> Value:
    if as_array(b, thing).base is n.Base.INTEGER:
        return as_array(b, thing).computed(as_array(b, thing).element)
    value, x, real = _real(b, thing)
    whole = make("anint" if how == "round" else "aint", x)
    if how == "round":  # a tie goes to the even neighbour
        even = n.Binary("*", real(2), make("anint", n.Binary("*", real(0.5), x)))
        return value.computed(merge(even, whole, n.Binary("==", make("abs", n.Binary("-", x, whole)), real(0.5))))
    if how == "trunc":
        return value.computed(whole)
    op, test = ("-", ">") if how == "floor" else ("+", "<")
    return value.computed(merge(n.Binary(op, whole, real(1)), whole, n.Binary(test, whole, x)))


@defines(".item")
def _item(b: Builder, x: Value) -> Value:
    if x.base is n.Base.INTEGER:
        return _to_int(b, x)
    return replace(cast(_scalars(x)[0], n.REAL8 if x.base is n.Base.REAL else x.type), weak=True)


def _to_int(b: Builder, x: Any) -> Value:
    (value,) = _scalars(x)
    if value.base is n.Base.REAL or (value.type == n.INTEGER8 and not value.weak):
        value = b.simple(value)
        integers.require_small(b, convert(value.element, n.REAL8))
    return replace(value if value.base is n.Base.INTEGER else cast(value, n.INTEGER8), weak=True)


for _name, _python in (("floor", "math.floor"), ("ceil", "math.ceil"), ("trunc", "math.trunc"), ("round", "round")):
    defines(f"np.{_name}" + " np.rint np.around .round" * (_name == "round"))(partial(_rounded, _name))
    defines(_python)(lambda b, x, *, how=_name: _to_int(b, _rounded(how, b, x)))
defines("int")(_to_int)
defines("float")(lambda b, x: replace(cast(_scalars(x)[0], n.REAL8), weak=True))
defines("bool")(lambda b, x: Value(operators.truth(x), weak=True))
for _name in ("float32", "float64", "int8", "int16", "int32", "int64", "complex64", "complex128", "bool", "bool_"):
    _type = dtype_of(Library(f"numpy.{_name}"))
    _short = f" ft.{_name[0]}{_name.lstrip('abcefgilmnoptx')}" * (_name[0] != "b")
    defines(f"np.{_name}{_short}")(lambda b, x, *, type=_type: cast(as_array(b, x), type))


@defines("ft.i32")
def _i32(b: Builder, x: Any) -> Value:
    """A scalar becomes a Python integer."""
    return replace(cast(operand(x), n.INTEGER), weak=not x.axes)


@defines("complex")
def _complex(b: Builder, real: Any, imag: Any = None) -> Value:
    parts = [convert(value.element, n.REAL8) for value in _scalars(real, imag or number(0))]
    if all(isinstance(part, n.Literal) for part in parts):
        return number(complex(*(constant(Value(part)) for part in parts)))
    return Value(make("cmplx", *parts, kind=build.integer(8)), weak=True)


@defines("np.real")
def _real_part(b: Builder, x: Any) -> Value:
    plain = operand(x).base is not n.Base.COMPLEX
    return x if plain else x.computed(convert(x.element, n.Type(n.Base.REAL, x.type.kind)))  # type: ignore[no-any-return]


defines("np.imag")(lambda b, z: operand(z).computed(make("aimag", z.element)))
defines("np.conj np.conjugate .conj")(lambda b, z: operand(z).computed(make("conjg", z.element)))

# ---------------------------------------------------------------- choosing


@defines("np.where")
def _where(b: Builder, condition: Any, x: Any, y: Any) -> Value:
    return operators.choose(b, as_array(b, condition), as_array(b, x), as_array(b, y))


defines("np.maximum")(lambda b, x, y: operators.extreme(b, "max", as_array(b, x), as_array(b, y), False))
defines("np.minimum")(lambda b, x, y: operators.extreme(b, "min", as_array(b, x), as_array(b, y), False))


@defines("np.clip .clip")
def _clip(b: Builder, x: Any, a_min: Any = None, a_max: Any = None, *, min: Any = None, max: Any = None) -> Value:
    value = as_array(b, x)
    for name, limit in (("max", a_min or min), ("min", a_max or max)):
        value = operators.extreme(b, name, value, as_array(b, limit), False) if limit else value
    return replace(value, view=False)
