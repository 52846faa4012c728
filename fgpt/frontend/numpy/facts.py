"""Inequalities that are known to hold, such as the ranges of the enclosing loops.

Python's indices wrap and its slices are clipped. Where these facts show that neither happens, subscripts stay linear,
and loops over them can be vectorised.
"""

from __future__ import annotations

from collections.abc import Iterable

from fgpt.ir import build, intrinsics
from fgpt.ir import nodes as n
from fgpt.ir.affine import Linear, linear
from fgpt.ir.walk import find

_DEPTH = 4
_OPPOSITE = {"<": ">=", "<=": ">", ">": "<=", ">=": "<", "==": "/=", "/=": "=="}


class Facts:
    def __init__(self, known: Iterable[Linear] = ()) -> None:
        self.known = list(known)  # each is at least zero

    def assume(self, low: n.Expr, high: n.Expr) -> None:
        if (gap := linear(high) - linear(low)).terms and gap not in self.known:
            self.known.append(gap)

    def learn(self, condition: n.Expr, holds: bool = True) -> None:
        """From a test whose outcome is known. Elements of arrays may change, so nothing is learnt of them."""
        match condition:
            case n.Unary("not", inner):
                self.learn(inner, not holds)
            case n.Binary(op, left, right) if op == ("and" if holds else "or"):
                self.learn(left, holds)
                self.learn(right, holds)
            case n.Binary(op, left, right) if op in _OPPOSITE and left.type.base is n.Base.INTEGER:
                if any(find(condition, n.Index)):
                    return
                op = op if holds else _OPPOSITE[op]
                if op == "/=":
                    op = "<" if self.at_most(left, right) else ">" if self.at_most(right, left) else op
                if op in ("<", "<=", "=="):
                    self.assume(build.add(left, int(op == "<")), right)
                if op in (">", ">=", "=="):
                    self.assume(build.add(right, int(op == ">")), left)

    def at_most(self, low: n.Expr, high: n.Expr, *given: Linear) -> bool:
        """Whether `low <= high` follows, if each of `given` is at least zero too."""
        return _follows(linear(high) - linear(low), [*self.known, *given], _DEPTH)

    def same_size(self, a: n.Expr, b: n.Expr) -> bool:
        """Whether two sizes agree, where a negative one stands for zero."""
        a, b = _unclipped(a), _unclipped(b)
        return a == b or (self.at_most(a, b) and self.at_most(b, a))

    def least(self, a: n.Expr, b: n.Expr, *given: Linear) -> n.Expr:
        return a if self.at_most(a, b, *given) else b if self.at_most(b, a, *given) else intrinsics.make("min", a, b)

    def greatest(self, a: n.Expr, b: n.Expr, *given: Linear) -> n.Expr:
        return a if self.at_most(b, a, *given) else b if self.at_most(a, b, *given) else intrinsics.make("max", a, b)


def count(start: n.Expr, stop: n.Expr, step: int) -> n.Expr:
    """`len(range(start, stop, step))`, or a negative number for 0."""
    span = build.subtract(stop, start) if step > 0 else build.subtract(start, stop)
    return span if abs(step) == 1 else linear(build.binary("/", build.add(span, abs(step) - 1), abs(step))).expr()


def _unclipped(size: n.Expr) -> n.Expr:
    match size:
        case n.Intrinsic("max", (n.Expr() as inner, n.Literal(0))):
            return _unclipped(inner)
    return size


def _follows(goal: Linear, known: list[Linear], depth: int) -> bool:
    """Whether `goal >= 0`. Each step puts a bound in the place of one term."""
    if not goal.terms:
        return goal.constant >= 0
    if not depth:
        return False
    for term, factor in goal.terms.items():
        rest = goal - Linear(0, {term: factor})
        if isinstance(term, n.Intrinsic) and term.name in ("max", "min"):
            combine = any if (term.name == "max") == (factor > 0) else all
            if combine(_follows(rest + linear(arg) * factor, known, depth - 1) for arg in term.args if arg):
                return True
        elif any(_follows(rest + bound * factor, known, depth - 1) for bound in _bounds(term, factor > 0, known)):
            return True
    for fact in reversed(known):
        # The latest first: the bounds of a loop are in terms of what was known before it.
        shared = next((term for term, factor in fact.terms.items() if factor * goal.terms.get(term, 0) > 0), None)
        if shared is not None:
            rest = goal * abs(fact.terms[shared]) - fact * abs(goal.terms[shared])
            if _follows(rest, [other for other in known if other is not fact], depth - 1):
                return True
    return False


def _bounds(term: n.Expr, lower: bool, known: list[Linear]) -> list[Linear]:
    match term:
        case n.Intrinsic("size" | "len" | "count" | "abs") if lower:
            return [Linear()]
        case n.Intrinsic("merge", (n.Intrinsic("size"), n.Literal(0), _)) if lower:
            return [Linear()]
        case n.Intrinsic("modulo", (_, n.Expr() as divisor)) if _follows(linear(divisor), known, 2):
            return [Linear() if lower else linear(divisor) - 1]
        case n.Binary("/", left, n.Literal(int(divisor))) if divisor > 0 and _follows(linear(left), known, 2):
            return [Linear() if lower else linear(left)]
    return []
