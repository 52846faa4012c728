"""Literal constants and array constructors."""

import math
from collections.abc import Iterator
from dataclasses import replace
from fractions import Fraction

import numpy as np

from fgpt.frontend.fortran.names.scopes import Context
from fgpt.frontend.fortran.syntax import Syntax, listed, name, rule
from fgpt.frontend.fortran.types import operands, specifiers, values
from fgpt.frontend.source.expressions import expression
from fgpt.ir import constants
from fgpt.ir import nodes as n
from fgpt.ir.intrinsics.values import dtype

_SINGLE_OVERFLOW = 2.0**128 - 2.0**103
_RADIX = {"b": 2, "o": 8, "z": 16, "x": 16}
_BOZ = ("Binary_Constant", "Octal_Constant", "Hex_Constant")


def _type(cx: Context, base: n.Base, kind: str | None) -> n.Type:
    known = cx.scope.literal_types
    if (base, kind) not in known:
        number = kind and (int(kind) if kind.isdigit() else constants.integer(cx.lower(expression(kind))))
        if kind and number is None:
            raise cx.refuse(f"the kind '{kind}' is not an integer constant")
        known[base, kind] = specifiers.checked_type(cx, base, int(number or 0) if kind else None)
    return known[base, kind]


def _real(cx: Context, text: str, kind: int) -> float:
    value = float(text)
    if kind == 4 and abs(value) < _SINGLE_OVERFLOW:
        # Rounding twice goes wrong where the first rounding lands on a tie of the second.
        if math.frexp(value)[0] * 2**24 % 1 == 0.5 and (error := Fraction(text) - Fraction(value)):
            value = math.nextafter(value, math.inf if error > 0 else -math.inf)
        return float(np.float32(value))
    if kind == 4 or math.isinf(value):
        raise cx.refuse(f"a constant is too large for real({kind})", "Give it a larger kind.")
    return value


def _whole(cx: Context, text: str, type: n.Type) -> int:
    if len(text.lstrip("+-0")) > 20 or abs(int(text)) > 1 << (8 * type.kind - 1):
        raise cx.refuse(f"{text[:30]} is too large for {values.describe(type)}", "Give it a larger kind.")
    return int(text)


def literal(cx: Context, node: Syntax) -> n.Expr:
    kind = rule(node).removeprefix("Signed_")
    if kind in _BOZ:
        before, digits, after = name(node).replace('"', "'").split("'")
        bits = int(digits, _RADIX[before or after])
        if bits >> 64:
            raise cx.unsupported("a BOZ constant of more than 64 bits")
        return n.Literal(bits - (bits >> 63 << 64), values.BOZ)
    text, suffix = node.items
    if kind == "Int_Literal_Constant":
        type = _type(cx, n.Base.INTEGER, suffix)
        return n.Literal(_whole(cx, text, type), type)
    if kind == "Real_Literal_Constant":
        text = text.lower()
        type = n.REAL8 if "d" in text else _type(cx, n.Base.REAL, "16" if "q" in text else suffix)
        return n.Literal(_real(cx, text.replace("d", "e"), type.kind), type)
    if kind == "Logical_Literal_Constant":
        return n.Literal(text.upper() == ".TRUE.", _type(cx, n.Base.LOGICAL, suffix))
    if kind == "Char_Literal_Constant":
        _type(cx, n.Base.CHARACTER, suffix)
        return values.string(text[1:-1].replace(text[0] * 2, text[0]))
    if kind == "Complex_Literal_Constant":
        return _complex(cx, cx.lower(text), cx.lower(suffix))
    raise cx.unsupported("this constant")


def _complex(cx: Context, *parts: n.Expr) -> n.Expr:
    kinds = [part.type.kind for part in parts if part.type.base is n.Base.REAL]
    type = specifiers.checked_type(cx, n.Base.COMPLEX, max(kinds, default=None))
    known = [constants.evaluate(values.convert(cx, part, n.Type(n.Base.REAL, type.kind))) for part in parts]
    if any(part is None or np.ndim(part) for part in known):
        raise cx.refuse("the parts of a complex constant must be constants", "Use CMPLX.")
    return n.Literal(complex(*known), type)


def table(cx: Context, node: Syntax) -> n.Table | None:
    """The short path for a long list of plain numbers."""
    if rule(node) != "Literals":
        return None
    type = n.REAL8 if node.double else _type(cx, n.Base(node.type), node.kind)
    if type.base is n.Base.REAL:
        return n.Table(np.array([_real(cx, text, type.kind) for text in node.texts], dtype(type)), type)
    return n.Table(np.array([_whole(cx, text, type) for text in node.texts]).astype(dtype(type)), type)


def constructor(cx: Context, node: Syntax) -> n.Expr:
    spec, listing = node.items[1].items if rule(node.items[1]) == "Ac_Spec" else (None, node.items[1])
    type = specifiers.type_of(cx, spec) if spec else None
    if whole := table(cx, listing):
        return values.convert(cx, whole, type) if type else whole
    items = tuple(_item(cx, item) for item in listed(listing))
    leaves = list(_leaves(items))
    if type is None:
        if not leaves:
            raise cx.refuse("an empty array constructor needs a type", "Write it as [real :: ].")
        first = leaves[0].type
        if any(not values.accepts(first, leaf.type) for leaf in leaves):
            raise cx.refuse("the items of this array constructor differ in type or kind")
        type = replace(first, polymorphic=False) if first.polymorphic else first
    plain = [item.value for item in items if isinstance(item, n.Literal) and item.type is type]
    if type.base is n.Base.REAL and len(plain) == len(items):
        return n.Table(np.array(plain, dtype(type)), type)
    items = _converted(cx, items, type)
    if all(_is_literal(item) for item in items):
        folded = constants.fold(n.ArrayConstructor(items, type))
        if isinstance(folded, n.Table):
            return folded
    return n.ArrayConstructor(items, type)


def _is_literal(item: n.Node) -> bool:
    while isinstance(item, n.Unary | n.Convert):
        item = item.operand
    return isinstance(item, n.Literal)


def _item(cx: Context, node: Syntax) -> n.Expr | n.ImpliedDo:
    if rule(node) != "Ac_Implied_Do":
        return cx.lower(node)
    variable, limits = node.items[1].items
    type = specifiers.index_type(cx, name(variable))
    index = n.Symbol(name(variable), type, owner=cx.scope.owner, pos=cx.pos)
    inner = cx.nested(index)
    items = tuple(_item(inner, item) for item in listed(node.items[0]))
    return n.ImpliedDo(items, n.Var(index), *operands.limits(cx, limits, type))


def _leaves(items: tuple[n.Expr | n.ImpliedDo, ...]) -> Iterator[n.Expr]:
    for item in items:
        yield from _leaves(item.items) if isinstance(item, n.ImpliedDo) else [item]


def _converted(cx: Context, items: tuple[n.Expr | n.ImpliedDo, ...], type: n.Type) -> tuple[n.Expr | n.ImpliedDo, ...]:
    def converted(item: n.Expr | n.ImpliedDo) -> n.Expr | n.ImpliedDo:
        if isinstance(item, n.ImpliedDo):
            return n.ImpliedDo(_converted(cx, item.items, type), item.var, item.start, item.stop, item.step)
        value = values.convert(cx, item, type)
        if type.length and type.base is n.Base.CHARACTER and value.type.length is not type.length:
            length = constants.length(value)
            if length is None or length != constants.integer(type.length):
                return n.Convert(value, type)
        return value

    return tuple(map(converted, items))
