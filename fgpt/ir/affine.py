"""Integer expressions as sums of terms, so that subscripts and bounds can be compared."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

from fgpt.ir import constants
from fgpt.ir import nodes as n
from fgpt.ir.walk import symbols


@dataclass(frozen=True)
class Linear:
    """`constant + sum(factor * term)`. A term is any integer expression that is not itself such a sum."""

    constant: int = 0
    terms: Mapping[n.Expr, int] = field(default_factory=dict)

    def __hash__(self) -> int:
        return hash((self.constant, frozenset(self.terms.items())))

    def __add__(self, other: Linear | int) -> Linear:
        if isinstance(other, int):
            return Linear(self.constant + other, self.terms)
        terms = dict(self.terms)
        for term, factor in other.terms.items():
            terms[term] = terms.get(term, 0) + factor
        return Linear(self.constant + other.constant, {term: factor for term, factor in terms.items() if factor})

    def __mul__(self, factor: int) -> Linear:
        return Linear(self.constant * factor, {term: f * factor for term, f in self.terms.items() if factor})

    def __sub__(self, other: Linear | int) -> Linear:
        return self + other * -1

    @property
    def value(self) -> int | None:
        return None if self.terms else self.constant

    def symbols(self) -> set[n.Symbol]:
        return self._symbols

    @cached_property
    def _symbols(self) -> set[n.Symbol]:
        return {s for t in self.terms for s in ((t.symbol,) if isinstance(t, n.Var) else symbols(t))}

    def split(self, var: n.Symbol) -> tuple[int, Linear] | None:
        """`(a, rest)` such that this is `a*var + rest`; None if `var` is in it in any other way."""
        term = n.Var(var)
        rest = Linear(self.constant, {t: factor for t, factor in self.terms.items() if t != term})
        return None if var in rest.symbols() else (self.terms.get(term, 0), rest)

    def at_most(self, other: Linear) -> bool:
        """Whether `self <= other` whatever the variables hold."""
        gap = other - self
        if not gap.terms:
            return gap.constant >= 0
        for term, factor in gap.terms.items():
            if isinstance(term, n.Intrinsic) and term.name == ("max" if factor > 0 else "min"):
                rest = gap - Linear(0, {term: factor})
                return any(Linear().at_most(rest + linear(arg) * factor) for arg in term.args if arg)
        return False

    def expr(self, type: n.Type = n.INTEGER) -> n.Expr:
        parts: list[tuple[n.Expr | None, int]] = [*self.terms.items(), (None, self.constant)]
        out: n.Expr | None = None
        for term, factor in sorted((part for part in parts if part[1]), key=lambda part: part[1] < 0):
            size = n.Literal(abs(factor), type)
            if term is not None and term.type != type:
                term = n.Convert(term, type)
            part = size if term is None else term if abs(factor) == 1 else n.Binary("*", size, term)
            if out is not None:
                out = n.Binary("+" if factor > 0 else "-", out, part)
            else:
                out = part if factor > 0 else n.Literal(factor, type) if term is None else n.Unary("-", part)
        return out or n.Literal(0, type)


def linear(expr: n.Expr, fold: bool = True) -> Linear:
    """With `fold` off, named constants stay terms, for results that a person will read."""
    # Nodes are immutable, and analyses ask about the same ones again and again.
    key = "_linear" if fold else "_unfolded"
    if key not in expr.__dict__:
        expr.__dict__[key] = _linear(expr, fold)
    return expr.__dict__[key]  # type: ignore[no-any-return]


def _linear(expr: n.Expr, fold: bool) -> Linear:
    match expr:
        case n.Literal(int(value)):
            return Linear(value)
        case n.Paren(operand):
            return linear(operand, fold)
        case n.Convert(operand) if operand.type.base is n.Base.INTEGER and operand.type.kind <= expr.type.kind:
            return linear(operand, fold)
        case n.Unary("-", operand):
            return linear(operand, fold) * -1
        case n.Binary("+", left, right):
            return linear(left, fold) + linear(right, fold)
        case n.Binary("-", left, right):
            return linear(left, fold) - linear(right, fold)
        case n.Binary("*", left, right):
            a, b = linear(left, fold), linear(right, fold)
            if not a.terms or not b.terms:
                return a * b.constant if a.terms else b * a.constant
        case n.Var(symbol) if symbol.storage is not n.Storage.PARAMETER:
            return Linear(0, {expr: 1})
    known = constants.integer(expr) if fold else None
    return Linear(0, {expr: 1}) if known is None else Linear(known)


def difference(a: n.Expr, b: n.Expr) -> int | None:
    """`a - b`, if that is a constant."""
    return (linear(a) - linear(b)).value
