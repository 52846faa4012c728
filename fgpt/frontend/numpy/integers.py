"""Python's integers have no bound. Each gets a kind that surely holds it, or else a check that stops the run."""

import math

from fgpt.frontend.numpy.builder import Builder
from fgpt.frontend.numpy.dtypes import convert
from fgpt.ir import build
from fgpt.ir import nodes as n
from fgpt.ir.intrinsics import make

# Checks stop a bit short of 64, so that counting needs none: it would take a billion steps to go on from there.
LIMIT = 2**62
_STEP = 2**32
_COUNT = 2**30  # no array or loop is longer
_TOO_LARGE = "this Python integer is too large for JAX, which has 64 bits; use floats, or np.int64 to wrap round"


def bound(b: Builder, expr: n.Expr) -> float:
    """The largest size that an integer may have."""
    most = 2.0 ** (8 * expr.type.kind - 1)
    match expr:
        case n.Literal(int(value)):
            return abs(value)
        case n.Var(symbol) if any(symbol is loop.counter for loop in b.loops):
            return _COUNT
        case n.Intrinsic("size" | "len" | "count"):
            return _COUNT
        case n.Paren(inner) | n.Unary("-", inner) | n.Convert(inner) if inner.type.base is n.Base.INTEGER:
            return min(most, bound(b, inner))
        case n.Intrinsic("modulo", (_, n.Expr() as inner)) | n.Binary("/", inner):
            return bound(b, inner)
        case n.Intrinsic("max" | "min" | "abs" | "merge", args):
            return max(bound(b, arg) for arg in args if arg and arg.type.base is n.Base.INTEGER)
        case n.Binary("+" | "-" | "*" as op, left, right):
            return min(most, _result(op, bound(b, left), bound(b, right)))
    return most


def _result(op: str, left: float, right: float) -> float:
    if op in ("+", "-", "//"):  # a floored division first takes the remainder away
        return left + right
    if op in ("**", "<<"):
        return math.inf if right > 64 or left > LIMIT**0.2 else left**right if op == "**" else left * 2**right
    return left * right if op == "*" else max(left, right)


def result_type(b: Builder, op: str, x: n.Expr, y: n.Expr) -> n.Type:
    """The kind in which an operation on Python's integers is exact."""
    sizes = bound(b, x), bound(b, y)
    most = _result(op, *sizes)
    if op not in ("+", "-", "*", "//", "**", "<<") or most < 2**31:
        return max(x.type, y.type, key=lambda type: type.kind)
    counting = op in ("+", "-") and min(sizes) <= _STEP and not any(map(is_huge, (x, y)))
    if most >= 2**63 and op != "//" and not counting:
        first, second = convert(x, n.REAL8), convert(y, n.REAL8)
        if op == "<<":
            op, second = "*", n.Binary("**", n.Literal(2.0, n.REAL8), make("min", second, n.Literal(99.0, n.REAL8)))
        require_small(b, n.Binary(op, make("abs", first) if op == "**" else first, second))
    return n.INTEGER8


def is_huge(expr: n.Expr) -> bool:
    return isinstance(expr, n.Literal) and type(expr.value) is int and abs(expr.value) > LIMIT


def require_small(b: Builder, real: n.Expr, limit: float = LIMIT) -> None:
    """Stop unless an integer of about this size can be held. A NaN has none either."""
    with b.only_if(build.negate(n.Binary("<", make("abs", real), n.Literal(float(limit), real.type)))):
        b.stop(_TOO_LARGE if limit == LIMIT else "the ends of a range must fit in 32 bits")


def require_counter(b: Builder, end: n.Expr) -> None:
    """The counter of a loop has 32 bits."""
    # The sum of a few 4-byte integers, such as `n + 1`, is taken on trust.
    if end.type.base is n.Base.INTEGER and bound(b, end) >= 2 * _STEP:
        require_small(b, convert(end, n.REAL8), 2**31)
