"""What follows from conditions by their AND, OR and NOT alone. Each other part may be true or false."""

from collections.abc import Iterable, Iterator
from functools import cache, reduce
from operator import and_, or_

from fgpt.ir import nodes as n

_MOST = 10  # such parts. A truth table is an integer with a bit for each of their settings.
_ALWAYS = (1 << (1 << _MOST)) - 1


def is_exhaustive(cases: Iterable[Iterable[n.Expr]], facts: Iterable[n.Expr]) -> bool:
    """Whether, where all the facts hold, so do all the conditions of one of the cases."""
    parts: dict[n.Expr, int] = {}

    def table(condition: n.Expr, unknown: int) -> int:
        match condition:
            case n.Paren(operand):
                return table(operand, unknown)
            case n.Unary("not", operand):
                return _ALWAYS ^ table(operand, _ALWAYS ^ unknown)
            case n.Binary("and" | "or" as op, left, right):
                first, second = table(left, unknown), table(right, unknown)
                return first & second if op == "and" else first | second
        place = parts.setdefault(condition, len(parts))
        return _column(place) if place < _MOST else unknown

    def all_hold(conditions: Iterable[n.Expr], unknown: int) -> int:
        return reduce(and_, (table(condition, unknown) for condition in conditions), _ALWAYS)

    some_case = reduce(or_, (all_hold(case, 0) for case in cases), 0)
    return not all_hold(facts, _ALWAYS) & ~some_case


@cache
def _column(place: int) -> int:
    return sum(1 << setting for setting in range(1 << _MOST) if setting >> place & 1)


def conjuncts(condition: n.Expr) -> Iterator[n.Expr]:
    match condition:
        case n.Paren(operand):
            yield from conjuncts(operand)
        case n.Binary("and", left, right):
            yield from (*conjuncts(left), *conjuncts(right))
        case _:
            yield condition
