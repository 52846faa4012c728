"""Strings whose text, length or allocation is not one known value."""

from fgpt.backends.arrays.axes import Facts
from fgpt.backends.arrays.plan.place import Place
from fgpt.ir import build, constants
from fgpt.ir import nodes as n


def is_text(typed: n.Symbol | n.Expr) -> bool:
    return typed.type.base is n.Base.CHARACTER


def is_deferred(symbol: n.Symbol) -> bool:
    """Whether it takes the length of what is assigned to it."""
    return is_text(symbol) and symbol.allocatable and symbol.type.length is None and not symbol.rank


def has_size(symbol: n.Symbol) -> bool:
    """Whether its shape, length or allocation is needed even where its value is not."""
    return bool(symbol.rank or symbol.allocatable or is_text(symbol))


def require_one(at: Place, facts: Facts, what: str) -> None:
    """NumPy makes one string at a time, which keeps its code plain enough to be read back."""
    if facts.lanes and not at.jax:
        at.block(what, Facts(facts.lanes))


def is_ragged(at: Place, expr: n.Expr) -> bool:
    """Whether it is a string whose length differs between lanes, or is traced."""
    if not is_text(expr) or constants.length(expr) is not None:
        return False
    match expr:
        case n.Var(symbol):
            return at.known(symbol).ragged or (is_deferred(symbol) and not at.known(symbol).fixed)
        case n.Paren(operand) | n.Convert(operand) | n.Index(operand):
            return is_ragged(at, operand)
        case n.Binary(_, left, right):
            return is_ragged(at, left) or is_ragged(at, right)
        case n.Substring(base, start, None):
            return is_ragged(at, base) or bool(start and not at.of(start).fixed)
        case n.Substring():
            return not at.of(substring_length(expr)).fixed
        case n.Intrinsic("trim"):
            return not at.of(expr).fixed
        case n.Intrinsic("repeat", (n.Expr() as text, n.Expr() as copies)):
            return is_ragged(at, text) or not at.of(copies).fixed
        case n.Intrinsic(_, args):
            return any(is_ragged(at, arg) for arg in args if arg)
        case n.FunctionCall():
            return at.of(expr).ragged
    return False


def substring_length(expr: n.Substring) -> n.Expr:
    assert expr.stop
    return build.trips(expr.start or build.ONE, expr.stop, build.ONE)
