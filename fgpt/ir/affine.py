"""Integer expressions as sums of terms, so that subscripts and bounds can be compared."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from fgpt.ir import constants
from fgpt.ir import nodes as n
from fgpt.ir.walk import variables

_NO_TERMS: dict[n.Expr, int] = {}


class Linear:
    """`constant + sum(factor * term)`, immutable. A term is any integer expression that is not itself such a sum."""

    __slots__ = ("constant", "terms", "_symbols")

    def __init__(self, constant: int = 0, terms: Mapping[n.Expr, int] = _NO_TERMS) -> None:
        self.constant, self.terms = constant, terms
        self._symbols: frozenset[n.Symbol] | None = None

    def __eq__(self, other: Any) -> bool:
        return other.__class__ is Linear and self.constant == other.constant and self.terms == other.terms

    def __hash__(self) -> int:
        return hash((self.constant, frozenset(self.terms)))  # a dictionary has its keys' hashes at hand

    def __repr__(self) -> str:
        return f"Linear({self.constant}, {self.terms})"

    def __reduce__(self) -> tuple[Any, ...]:
        return Linear, (self.constant, self.terms)

    def plus(self, other: Linear, times: int) -> Linear:
        """`self + other * times`."""
        if not other.terms or not times:
            return self + other.constant * times
        terms = dict(self.terms)
        for term, factor in other.terms.items():
            if total := terms.get(term, 0) + factor * times:
                terms[term] = total
            else:
                del terms[term]
        return Linear(self.constant + other.constant * times, terms)

    def __add__(self, other: Linear | int) -> Linear:
        if isinstance(other, int):
            return Linear(self.constant + other, self.terms) if other else self
        return self.plus(other, 1) if self.terms else other + self.constant

    def __sub__(self, other: Linear | int) -> Linear:
        return self + -other if isinstance(other, int) else self.plus(other, -1)

    def __mul__(self, factor: int) -> Linear:
        if factor == 1:
            return self
        return Linear(self.constant * factor, {term: f * factor for term, f in self.terms.items() if factor})

    @property
    def value(self) -> int | None:
        return None if self.terms else self.constant

    def symbols(self) -> frozenset[n.Symbol]:
        if self._symbols is None:
            each = list(map(variables, self.terms))
            self._symbols = each[0] if len(each) == 1 else frozenset().union(*each)
        return self._symbols

    def split(self, var: n.Symbol) -> tuple[int, Linear] | None:
        """`(a, rest)` such that this is `a*var + rest`; None if `var` is in it in any other way."""
        if var not in self.symbols():
            return 0, self
        factor, rest = 0, {}
        for term, times in self.terms.items():
            if var not in variables(term):
                rest[term] = times
            elif isinstance(term, n.Var):
                factor = times
            else:
                return None
        return factor, Linear(self.constant, rest)

    def at_most(self, other: Linear) -> bool:
        """Whether `self <= other` whatever the variables hold."""
        if self.terms == other.terms:
            return self.constant <= other.constant
        if n.Intrinsic not in map(type, (*self.terms, *other.terms)):
            return False
        gap = other - self
        for term, factor in gap.terms.items():
            if isinstance(term, n.Intrinsic) and term.name == ("max" if factor > 0 else "min"):
                rest = gap - Linear(0, {term: factor})
                return any(Linear().at_most(rest.plus(linear(arg), factor)) for arg in term.args if arg)
        return False

    def expr(self, type: n.Type = n.INTEGER) -> n.Expr:
        parts: list[tuple[n.Expr | None, int]] = [*self.terms.items(), (None, self.constant)]
        out: n.Expr | None = None
        for term, factor in sorted((part for part in parts if part[1]), key=lambda part: part[1] < 0):
            size = n.Literal(abs(factor), type)
            term = n.Var(term.symbol) if isinstance(term, n.Var) else term  # passes tell its uses apart by identity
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
    form: Linear | None = expr._linear if fold else expr._unfolded
    if form is None:
        form = _linear(expr, fold)
        setattr(expr, "_linear" if fold else "_unfolded", form)
    return form


def _linear(expr: n.Expr, fold: bool) -> Linear:
    match expr:
        case n.Var() if expr.symbol.storage is not n.Storage.PARAMETER or not fold:
            symbol = expr.symbol
            if symbol._linear is None:  # one for all its uses, so that comparing them is quick
                symbol._linear = Linear(0, {n.Var(symbol): 1})
            return symbol._linear  # type: ignore[no-any-return]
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
    known = constants.integer(expr) if fold else None
    return Linear(0, {expr: 1}) if known is None else Linear(known)


def difference(a: n.Expr, b: n.Expr) -> int | None:
    """`a - b`, if that is a constant."""
    return (linear(a) - linear(b)).value
