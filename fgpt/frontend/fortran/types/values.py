"""Literals, conversions and shapes of typed expressions."""

from collections.abc import Iterable

from fgpt.frontend.fortran.names.scopes import Context
from fgpt.ir import constants, intrinsics, walk
from fgpt.ir import nodes as n
from fgpt.ir.build import ONE, ZERO, integer

BOZ = n.Type(n.Base.INTEGER, 8, length=ZERO)  # told from INTEGER8 by identity, until the context gives it a kind
NULL = n.Intrinsic("null", (), n.Type(n.Base.DERIVED), 0)

Shape = tuple[int | None, ...]
Actuals = list[tuple[str | None, n.Expr]]  # with their keywords
Bound = tuple[n.Expr | None, ...]  # one for each dummy argument


class Mismatch(Exception):
    """The arguments do not fit this procedure; another of a generic's may do."""


def string(text: str) -> n.Literal:
    return n.Literal(text, n.Type(n.Base.CHARACTER, 1, integer(len(text))))


def describe(type: n.Type, rank: int = 0) -> str:
    if type.base is n.Base.DERIVED:
        text = f"{'class' if type.polymorphic else 'type'}({type.derived.name if type.derived else '*'})"
    else:
        text = type.base.value + (f"({type.kind})" if type.base in (*n.NUMBERS, n.Base.LOGICAL) else "")
    return f"{text} array of rank {rank}" if rank else text


def extends(child: n.DerivedType | None, parent: n.DerivedType | None) -> bool:
    return parent is None or parent in walk.lineage(child)


def accepts(wanted: n.Type, given: n.Type) -> bool:
    """Type compatibility: whether a dummy argument or pointer of one type can stand for the other."""
    if wanted.polymorphic:
        return given.base is not n.Base.PROCEDURE and extends(given.derived, wanted.derived)
    return (wanted.base, wanted.kind, wanted.derived) == (given.base, given.kind, given.derived)


def intrinsic(cx: Context, name: str, actuals: Actuals) -> n.Expr:
    options = cx.library.options
    return intrinsics.resolve(name, actuals, options.default_real, cx.pos, options.default_integer)


def narrowed(value: n.Expr) -> n.Expr:
    """A condition without the conversion that default logicals of 8 bytes ask for."""
    is_widened = isinstance(value, n.Convert) and value.type.base is n.Base.LOGICAL and value.operand.type == n.LOGICAL
    return value.operand if isinstance(value, n.Convert) and is_widened else value


def is_null(value: n.Expr | None) -> bool:
    return isinstance(value, n.Intrinsic) and value.name == "null"


def cast(value: n.Expr, type: n.Type) -> n.Expr:
    """A number or logical in another type or kind. An integer literal that keeps its value stays a literal."""
    if value.type is BOZ and isinstance(value, n.Literal) and type.base is n.Base.INTEGER:
        half = 1 << (8 * type.kind - 1)
        return n.Literal((int(value.value.real) + half) % (2 * half) - half, type)  # type: ignore[union-attr]
    if value.type is type or value.type == type:
        return value
    if isinstance(value, n.Unary) and isinstance(value.operand, n.Literal) and value.operand.value:
        inner = cast(value.operand, type)
        return n.Unary(value.op, inner) if isinstance(inner, n.Literal) else n.Convert(value, type)
    if isinstance(value, n.Literal) and value.type.base is n.Base.INTEGER and isinstance(value.value, int):
        if type.base is n.Base.INTEGER and abs(value.value) < 1 << (8 * type.kind - 1):
            return n.Literal(value.value, type)
        if type.base is n.Base.REAL and abs(value.value) <= 1 << 24:
            return n.Literal(float(value.value), type)
    return n.Convert(value, type)


def convert(cx: Context, value: n.Expr, type: n.Type) -> n.Expr:
    """The value as assignment converts it."""
    pair = (value.type.base, type.base)
    if value.type is BOZ and type.base is not n.Base.INTEGER:
        raise cx.unsupported(f"a BOZ constant as {describe(type)}")
    if all(base in n.NUMBERS for base in pair) or pair == (n.Base.LOGICAL, n.Base.LOGICAL):
        return cast(value, type)
    if pair == (n.Base.LOGICAL, n.Base.INTEGER):
        return intrinsics.make("merge", cast(ONE, type), cast(ZERO, type), value)
    if pair == (n.Base.INTEGER, n.Base.LOGICAL):
        return cast(n.Binary("/=", value, cast(ZERO, value.type)), type)
    if not accepts(type, value.type):
        raise cx.refuse(f"{describe(value.type)} cannot be converted to {describe(type)}")
    return value


def common_type(a: n.Type, b: n.Type) -> n.Type:
    """The type in which two numbers, or two logicals, meet."""
    if a.base is b.base:
        return a if a.kind >= b.kind and a.length is None else n.Type(a.base, max(a.kind, b.kind))
    if n.Base.INTEGER in (a.base, b.base):
        return b if a.base is n.Base.INTEGER else a
    return n.Type(n.Base.COMPLEX, max(a.kind, b.kind))


def declared_shape(symbol: n.Symbol) -> Shape:
    return constants.shape(n.Var(symbol))


def _shape(value: n.Expr) -> Shape:
    """Of the last array among the operands, so that a long expression is not searched again for each term."""
    for _ in range(4):
        if isinstance(value, n.Binary):
            value = value.right if value.right.rank else value.left
    return (None,) * value.rank if isinstance(value, n.Binary) else constants.shape(value)


def conform(cx: Context, operands: Iterable[n.Expr]) -> int:
    """The rank of an elemental operation, whose arrays must have one shape."""
    arrays = [operand for operand in operands if operand.rank]
    for other in arrays[1:]:
        if other.rank != arrays[0].rank:
            raise cx.refuse(f"arrays of rank {arrays[0].rank} and {other.rank} do not conform")
        for axis, (a, b) in enumerate(zip(_shape(arrays[0]), _shape(other), strict=True), 1):
            if a is not None and b is not None and a != b:
                raise cx.refuse(f"the shapes differ in dimension {axis}: {a} and {b} elements")
    return arrays[0].rank if arrays else 0
