"""Fortran's operators and conversions, as Python ones with the same value."""

from fgpt.backends.arrays import make
from fgpt.backends.arrays import nodes as a
from fgpt.backends.arrays.build.builder import Builder
from fgpt.ir import build, constants
from fgpt.ir import nodes as n
from fgpt.ir.affine import linear
from fgpt.ir.walk import find, symbols, variables
from fgpt.runtime.intrinsics.numeric import has_round_powers

_SPELLING = {"/=": "!=", "eqv": "==", "neqv": "!="}
_HASHING = 10_000  # a larger factor means a hash, which counts on wrapping round


def convert(b: Builder, expr: n.Convert) -> a.Expr:
    inner = b.value(expr.operand)
    if expr.type.base in (n.Base.CHARACTER, n.Base.DERIVED) or expr.type == inner.type:
        return inner
    if expr.type.base is not n.Base.LOGICAL:
        return make.cast(make.strong(inner), expr.type)
    return inner if inner.type.base is n.Base.LOGICAL else make.elementwise("!=", expr.type, inner, make.literal(0))


def connective(b: Builder, expr: n.Binary) -> a.Expr:
    """Fortran may evaluate either operand first, and programs count on a subscript out of range doing no harm."""
    with b.doubting(_tests_subscript(expr.right, expr.left)):
        left = b.value(expr.left)
    with b.doubting(not expr.rank and not (left.facts.fixed and b.of(expr.right).fixed)):
        right = b.value(expr.right)
    return make.elementwise(expr.op, expr.type, left, right)


def _tests_subscript(test: n.Expr, other: n.Expr) -> bool:
    subscripts = symbols([index.subscripts for index in find(other, n.Index)])
    sides = (side for op in find(test, n.Binary) if op.op in n.COMPARISONS for side in (op.left, op.right))
    return bool(subscripts) and any(not any(find(x, n.Index)) and subscripts.keys() & symbols(x).keys() for x in sides)


def counted(b: Builder, expr: n.Expr) -> a.Expr | None:
    """A sum in which a counter stands that counts from 0, with its constants gathered."""
    if expr.rank or expr.type != n.INTEGER or b.from_zero.isdisjoint(variables(expr)):
        return None
    form = linear(expr, False)
    shifted: dict[n.Expr, a.Expr] = {n.Var(x): b.stored(x) for x in b.from_zero if n.Var(x) in form.terms}
    if not shifted or any(term.type != n.INTEGER or abs(factor) > _HASHING for term, factor in form.terms.items()):
        return None
    parts = [(factor, shifted.get(term) or b.value(term)) for term, factor in form.terms.items()]
    return _sum(parts, form.constant + sum(form.terms[term] for term in shifted))


def _sum(parts: list[tuple[int, a.Expr]], constant: int) -> a.Expr:
    scaled = [(k, x if abs(k) == 1 else make.elementwise("*", n.INTEGER, make.literal(abs(k)), x)) for k, x in parts]
    scaled += [(constant, make.literal(abs(constant)))] if constant else []
    (sign, total), *rest = sorted(scaled, key=lambda part: part[0] < 0)
    total = total if sign > 0 else make.negative(total)
    for sign, term in rest:
        total = make.elementwise("+" if sign > 0 else "-", n.INTEGER, total, term)
    return total


def binary(b: Builder, expr: n.Binary) -> a.Expr:
    if expr.op in n.COMPARISONS and isinstance(expr.left, n.Var) and expr.left.symbol in b.from_zero and not expr.rank:
        expr = _from_zero(expr)
    op, base = expr.op, expr.left.type.base
    left, right = b.value(expr.left), b.value(expr.right)
    if base is n.Base.CHARACTER:
        if op == "//":
            plain = not (left.axes or right.axes or left.traced or right.traced)
            return make.elementwise("+" if plain else "ft.concat", expr.type, left, right)
        left, right = make.elementwise("ft.compare", n.INTEGER, left, right), make.literal(0)
    elif make.is_weak(right) or (op == "**" and right.type != left.type):
        left = make.strong(left)
    if expr.left.type == n.REAL8 and op != "**":
        left = _uncast(left, right)
        right = _uncast(right, left)
    if base is n.Base.INTEGER and op in ("/", "**"):
        op = "ft.idiv" if op == "/" else "ft.ipow"
    elif base is n.Base.COMPLEX and (op == "/" or (op == "*" and not any(map(_is_real, (expr.left, expr.right))))):
        op = "ft.cdiv" if op == "/" else "ft.cmul"
    elif op == "**" and not _is_square(right) and (b.jax or not _is_plain_power(expr)):
        op = "ft.power"
    elif op == "**" and _is_square(right) and base is n.Base.REAL and not left.axes and not left.traced:
        return make.elementwise("np.square", expr.type, left)  # `**` of a NumPy scalar calls pow, which may miss a bit
    elif op == "*" and expr.type == n.INTEGER:
        left, right = _wrapping(left, expr.left), _wrapping(right, expr.right)
    return make.elementwise(_SPELLING.get(op, op), expr.type, left, right)


def _from_zero(test: n.Binary) -> n.Binary:
    """A comparison of a counter, with the counter alone on its side."""
    left = build.subtract(test.left, 1)
    if test.op in ("<=", ">") and linear(test.right, False).terms:
        return n.Binary("<" if test.op == "<=" else ">=", left, test.right)
    return n.Binary(test.op, left, build.subtract(test.right, 1))


def _is_square(exponent: a.Expr) -> bool:
    return isinstance(exponent, a.Literal) and exponent.type.base is n.Base.INTEGER and exponent.value == 2


def _is_real(factor: n.Expr) -> bool:
    """Then each part of a complex product rounds once, however it is computed."""
    return isinstance(factor, n.Convert) and factor.operand.type.base is not n.Base.COMPLEX


def _is_plain_power(expr: n.Binary) -> bool:
    """Whether NumPy's `**` will do, which may miss a round result by a bit."""
    if expr.left.type != n.REAL8 or expr.right.type != n.REAL8 or expr.right.rank:
        return False
    exponent = constants.evaluate(expr.right)
    return exponent is not None and (exponent == 0.5 or not has_round_powers(float(exponent)))


def _uncast(operand: a.Expr, other: a.Expr) -> a.Expr:
    """Beside an 8-byte real, a known integer needs no cast."""
    if not isinstance(operand, a.Elementwise) or operand.op != "cast" or operand.traced or operand.axes:
        return operand
    inner = operand.operands[0]
    plain = isinstance(inner, a.Ref) and inner.type == n.INTEGER
    return inner if plain and other.type == n.REAL8 and not make.is_weak(other) else operand


def _wrapping(factor: a.Expr, expr: n.Expr) -> a.Expr:
    large = isinstance(expr, n.Literal | n.Var) and abs(constants.integer(expr) or 0) > _HASHING
    return make.elementwise("np.int32", n.INTEGER, factor) if large else factor
