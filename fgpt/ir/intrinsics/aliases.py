"""Intrinsics that never reach the IR: specific names, conversions, and those that others can express."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from fgpt.ir import constants
from fgpt.ir import nodes as n
from fgpt.ir.intrinsics import values
from fgpt.ir.intrinsics.signatures import Bound, Mismatch, bind, call, convert, integer, with_kind
from fgpt.ir.intrinsics.table import TABLE, Parameter, parameters

_MATH = "sqrt exp log log10 sin cos tan asin acos atan atan2 sinh cosh tanh asinh acosh atanh erf erfc gamma"
_DEGREES = "sind cosd tand asind acosd atand atan2d"

GENERIC_NAMES = {
    **{f"d{name}": name for name in f"{_MATH} {_DEGREES} abs mod sign dim conjg".split()},
    **{f"{c}{name}": name for c in ("c", "cd", "z") for name in ("abs", "sqrt", "exp", "log", "sin", "cos")},
    **{f"{d}bes{name}": f"bessel_{name}" for d in ("", "d") for name in ("j0", "j1", "jn", "y0", "y1", "yn")},
    **dict.fromkeys(("lgamma", "algama", "dlgama"), "log_gamma"),
    **dict.fromkeys(("imag", "dimag", "imagpart"), "aimag"),
    **dict.fromkeys(("ifix", "idint"), "int"),
    **dict.fromkeys(("float", "sngl", "dreal", "realpart"), "real"),
    **{"alog": "log", "alog10": "log10", "amod": "mod", "iabs": "abs", "isign": "sign", "idim": "dim"},
    **{"dint": "aint", "dnint": "anint", "idnint": "nint", "dfloat": "dble", "lnblnk": "len_trim"},
    **{"lshift": "shiftl", "rshift": "shifta", "ieee_is_nan": "isnan", "c_sizeof": "sizeof"},
    **{"ieee_scalb": "scale", "ieee_selected_real_kind": "selected_real_kind"},
}

# Whatever the kind of their arguments, the result is converted: (generic name, type of the result, its kind or 0).
CONVERTED_NAMES = {
    f"{before}{name}{after}": (name, base, kind)
    for name in ("max", "min")
    for before, after, base, kind in (
        *(("a", after, n.Base.REAL, 0) for after in "01"),
        *(("", after, n.Base.INTEGER, 4) for after in "01"),
        ("d", "1", n.Base.REAL, 8),
    )
}

# gfortran's numbers for the values of IEEE_CLASS_TYPE, and what IEEE_VALUE gives for each.
IEEE_CLASSES = {
    "ieee_signaling_nan": (1, math.nan),
    "ieee_quiet_nan": (2, math.nan),
    "ieee_negative_inf": (3, -math.inf),
    "ieee_negative_normal": (4, -42.0),
    "ieee_negative_zero": (6, -0.0),
    "ieee_positive_zero": (7, 0.0),
    "ieee_positive_normal": (9, 42.0),
    "ieee_positive_inf": (10, math.inf),
}

Expand = Callable[[Bound, int], n.Expr]  # from the arguments and the default real kind


@dataclass(frozen=True)
class Alias:
    signature: tuple[Parameter, ...]
    expand: Expand


def generic(name: str, *args: n.Expr) -> n.Expr:
    spec = TABLE[name]
    return call(spec, bind(spec.signature, [(None, arg) for arg in args]))


def _real(given: Bound, default: int) -> n.Expr:
    a = given["a"]
    return convert(a, with_kind(n.Base.REAL, given, a.type.kind if a.type.base is n.Base.COMPLEX else default))


def _cmplx(given: Bound, default: int) -> n.Expr:
    type = with_kind(n.Base.COMPLEX, given, default)
    if "y" not in given:
        return convert(given["x"], type)
    return generic("cmplx", *(convert(given[name], n.Type(n.Base.REAL, type.kind)) for name in "xy"))


def _complex(given: Bound, default: int) -> n.Expr:
    return _cmplx(given, given["x"].type.kind if given["x"].type.base is n.Base.REAL else default)


def _whole(name: str) -> Expand:
    return lambda given, _: generic(name, convert(given["a"], with_kind(n.Base.REAL, given, given["a"].type.kind)))


def _atan(given: Bound, default: int) -> n.Expr:
    return generic("atan2" if len(given) == 2 else "atan", *given.values())


def _bessel(name: str) -> Expand:
    """With two orders it gives all those between them."""

    def expand(given: Bound, default: int) -> n.Expr:
        *orders, x = given.values()
        if len(orders) != 2:
            return generic(name, *given.values())
        order = n.Var(n.Symbol("order", n.INTEGER))
        first, last = (convert(bound, n.INTEGER) for bound in orders)
        return generic(name, n.ArrayConstructor((n.ImpliedDo((order,), order, first, last, integer(1)),), n.INTEGER), x)

    return expand


def _bitwise(name: str, op: str) -> Expand:
    def expand(given: Bound, default: int) -> n.Expr:
        i, j = given.values()
        return n.Paren(n.Binary(op, i, j)) if i.type.base is n.Base.LOGICAL else generic(name, i, j)

    return expand


def _bytes(expr: n.Expr, type: n.Type, unit: int) -> n.Expr:
    """The size of one element, in units of 1/`unit` bytes."""
    if (width := constants.width(expr)) is not None:
        return n.Literal(width * unit, type)
    return n.Paren(n.Binary("*", n.Literal(unit, type), convert(generic("len", expr), type)))


def _sizeof(given: Bound, default: int) -> n.Expr:
    x = given["x"]
    width = _bytes(x, n.INTEGER8, 1)
    return n.Paren(n.Binary("*", width, convert(generic("size", x), n.INTEGER8))) if x.rank else width


def _ieee_value(given: Bound, default: int) -> n.Expr:
    x, wanted = given.values()
    held = constants.evaluate(wanted)
    number = next(iter(held.values())) if isinstance(held, dict) else held
    value = next((value for code, value in IEEE_CLASSES.values() if not wanted.rank and code == number), None)
    if value is None:
        raise Mismatch("its CLASS argument must be a named constant", f"Use one of: {', '.join(IEEE_CLASSES)}.")
    # Fortran has no literal for these, but it can spell their bits.
    bits = n.Literal(int(values.store(value, x.type).view(f"i{x.type.kind}")), n.Type(n.Base.INTEGER, x.type.kind))
    result = generic("transfer", bits, n.Literal(0.0, x.type))
    return generic("merge", result, x, n.Literal(True, n.LOGICAL)) if x.rank else result


def _is_finite(given: Bound, default: int) -> n.Expr:
    return n.Paren(n.Binary("<=", generic("abs", given["x"]), generic("huge", given["x"])))


def _is_normal(given: Bound, default: int) -> n.Expr:
    x = given["x"]
    large = n.Binary(">=", generic("abs", x), generic("tiny", x))
    return n.Paren(
        n.Binary("or", n.Binary("and", _is_finite(given, default), large), n.Binary("==", x, n.Literal(0.0, x.type)))
    )


def _next_after(given: Bound, default: int) -> n.Expr:
    x, y = given["x"], convert(given["y"], n.REAL8)
    wide = convert(x, n.REAL8)
    towards = generic("merge", n.Literal(1.0, x.type), n.Literal(-1.0, x.type), n.Binary(">", y, wide))
    moves = n.Binary("or", n.Binary(">", y, wide), n.Binary("<", y, wide))
    stays = generic("merge", convert(y, x.type), x, generic("isnan", y))
    return generic("merge", generic("nearest", x, towards), stays, moves)


def _is_contiguous(given: Bound, default: int) -> n.Expr:
    array = given["array"]
    if isinstance(array, n.Var):
        symbol, last = array.symbol, array.symbol.dims[-1]
        if symbol.contiguous or symbol.allocatable or last.upper or last.assumed_size:
            return n.Literal(True, n.LOGICAL)
    raise Mismatch("the answer depends on how gfortran lays out its argument", "Remove the test: Python needs none.")


def _is_negative(given: Bound, default: int) -> n.Expr:
    x = given["x"]
    below = n.Binary("<", generic("sign", n.Literal(1.0, x.type), x), n.Literal(0.0, x.type))
    return n.Paren(n.Binary("and", below, n.Unary("not", generic("isnan", x))))


def _unordered(given: Bound, default: int) -> n.Expr:
    return n.Paren(n.Binary("or", generic("isnan", given["x"]), generic("isnan", given["y"])))


def _copy_sign(given: Bound, default: int) -> n.Expr:
    return generic("sign", given["x"], convert(given["y"], given["x"].type))


def _dprod(given: Bound, default: int) -> n.Expr:
    return n.Paren(n.Binary("*", convert(given["x"], n.REAL8), convert(given["y"], n.REAL8)))


def _status_is(code: int) -> Expand:
    return lambda given, _: n.Paren(n.Binary("==", given["i"], n.Literal(code, given["i"].type)))


def _to(type: n.Type) -> Expand:
    return lambda given, _: convert(given["a"], type)


_ALIASES: dict[str, tuple[str, Expand]] = {
    "int": ("a:IRC KIND", lambda given, _: convert(given["a"], with_kind(n.Base.INTEGER, given, 4))),
    "int2": ("a:IRC", _to(n.Type(n.Base.INTEGER, 2))),
    "int8": ("a:IRC", _to(n.INTEGER8)),
    "real": ("a:IRC KIND", _real),
    "dble": ("a:IRC", _to(n.REAL8)),
    "logical": ("l:L KIND", lambda given, _: convert(given["l"], with_kind(n.Base.LOGICAL, given, 4))),
    "cmplx": ("x:IRC y?:IR KIND", _cmplx),
    "dcmplx": ("x:IRC y?:IR", lambda given, _: _cmplx(given, 8)),
    "complex": ("x:IR= y:IR=", _complex),
    "dprod": ("x:R y:R", _dprod),
    "aint": ("a:R KIND", _whole("aint")),
    "anint": ("a:R KIND", _whole("anint")),
    "atan": ("y?:RC x?:RC", _atan),
    "bessel_jn": ("n?:I n1?:IR n2?:IR x?:R", _bessel("bessel_jn")),
    "bessel_yn": ("n?:I n1?:IR n2?:IR x?:R", _bessel("bessel_yn")),
    "and": ("i:IL= j:IL=", _bitwise("iand", "and")),
    "or": ("i:IL= j:IL=", _bitwise("ior", "or")),
    "xor": ("i:IL= j:IL=", _bitwise("ieor", "neqv")),
    "allocated": ("array?:A scalar?:A", lambda given, _: generic("allocated", *given.values())),
    "rank": ("a:A", lambda given, _: integer(given["a"].rank)),
    "storage_size": ("a:IRCLS KIND", lambda given, _: _bytes(given["a"], with_kind(n.Base.INTEGER, given, 4), 8)),
    "sizeof": ("x:IRCLS", _sizeof),
    "is_iostat_end": ("i:I", _status_is(-1)),
    "is_iostat_eor": ("i:I", _status_is(-2)),
    "ieee_value": ("x:R class:A", _ieee_value),
    "ieee_is_finite": ("x:R", _is_finite),
    "ieee_is_normal": ("x:R", _is_normal),
    "ieee_next_after": ("x:R y:R", _next_after),
    "is_contiguous": ("array:A+", _is_contiguous),
    "ieee_is_negative": ("x:R", _is_negative),
    "ieee_unordered": ("x:R y:R", _unordered),
    "ieee_copy_sign": ("x:R y:R", _copy_sign),
    **{
        f"ieee_support_{name}": ("x?:R", lambda given, _: n.Literal(True, n.LOGICAL))
        for name in ("nan", "inf", "datatype", "divide", "sqrt")
    },
}
ALIASES = {name: Alias(parameters(text), expand) for name, (text, expand) in _ALIASES.items()}
