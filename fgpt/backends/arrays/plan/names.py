"""Names that say what a mask means, and what the body of a loop computes."""

from collections.abc import Iterable

from fgpt.ir import nodes as n
from fgpt.ir.analysis.ranges import OPPOSITE
from fgpt.ir.walk import find

_LONGEST = 18  # of two names that are joined; a longer condition goes by its first part
_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<="}
_SIGNS = {">": "positive", "<": "negative", ">=": "not_negative", "<=": "not_positive", "==": "zero", "/=": "nonzero"}
_SIZES = {">": "high", ">=": "high", "<": "low", "<=": "low", "==": "matches", "/=": "differs"}
_RELATIONS = {">": "above", ">=": "from", "<": "below", "<=": "up_to", "==": "is", "/=": "is_not"}


def plain(symbol: n.Symbol) -> str:
    """Without the mark that passes put on their temporaries."""
    return symbol.name.rstrip("_").replace("$", "_")


def shifted_name(counter: n.Symbol, offset: int | None) -> str:
    """`k - 1` gives `km1`."""
    return plain(counter) + ("" if offset == 0 else "_near" if offset is None else f"{'pm'[offset < 0]}{abs(offset)}")


def mask_name(condition: n.Expr, holds: bool = True) -> str:
    """`q > qs` gives `q_above_qs`, and where it does not hold, `q_up_to_qs`."""
    match condition:
        case n.Paren(operand) | n.Convert(operand):
            return mask_name(operand, holds)
        case n.Unary("not", operand):
            return mask_name(operand, not holds)
        case n.Binary("and" | "or" as op, left, right):
            first, second = mask_name(left), mask_name(right)
            name = f"{first}_{op}_{second}" if first != second and len(first + second) <= _LONGEST else first
            return name if holds else f"not_{name}"
        case n.Binary(op, left, right) if op in OPPOSITE:
            return _comparison(op if holds else OPPOSITE[op], left, right)
    return f"{'is' if holds else 'not'}_{_subject(condition) or 'chosen'}".replace("is_is_", "is_")


def _comparison(op: str, left: n.Expr, right: n.Expr) -> str:
    if _is_constant(left) and not _is_constant(right):
        op, left, right = _MIRRORED.get(op, op), right, left
    first, second = _subject(left) or "value", _subject(right)
    while isinstance(right, n.Convert | n.Paren):
        right = right.operand
    if isinstance(right, n.Literal) and right.value == 0:
        return f"{first}_{_SIGNS[op]}"
    if isinstance(right, n.Literal) and left.type.base is n.Base.INTEGER and str(right.value).isdecimal():
        second = str(right.value)
    return f"{first}_{_RELATIONS[op]}_{second}" if second and second != first else f"{first}_{_SIZES[op]}"


def _is_constant(expr: n.Expr) -> bool:
    return all(var.symbol.storage is n.Storage.PARAMETER for var in find(expr, n.Var))


def _subject(expr: n.Expr) -> str:
    """The first variable of a formula, or else its first constant."""
    if isinstance(expr, n.FunctionCall) and isinstance(expr.callee, n.ProcedureRef):
        return expr.callee.key.rpartition(".")[2].replace("$", "_")
    named = [var.symbol for var in find(expr, n.Var)]
    return plain(min(named, key=lambda symbol: symbol.storage is n.Storage.PARAMETER)) if named else ""


def body_name(verb: str, written: Iterable[n.Symbol | None]) -> str:
    """After the first of the user's own variables."""
    candidates = sorted(filter(None, written), key=lambda symbol: symbol.temporary or symbol.hidden)
    return f"{verb}_{plain(candidates[0])}" if candidates else verb
