"""What in a program can make a result climb by small steps, between which the code's own derivative is 0."""

from __future__ import annotations

from collections.abc import Iterator

from fgpt.ir import nodes as n
from fgpt.ir import walk
from fgpt.replay.variables import Variables

_WHOLE = ("aint", "anint", "nint", "floor", "ceiling", "int", "mod", "modulo")


def rounds(variables: Variables) -> bool:
    """Whether it rounds reals to whole numbers. The source then asks for the steps, and their derivative is 0."""
    for node in walk.walk([procedure.body for procedure in variables.procedures]):
        match node:
            case n.Convert(operand, type) if type.base is n.Base.INTEGER and _is_real(operand):
                return True
            case n.Intrinsic(name, (first, *_)) if name in _WHOLE and first and _is_real(first):
                return True
    return False


def searches(variables: Variables) -> bool:
    """Whether a loop may close in on a value by comparisons. This errs towards yes, and trusts no other analysis."""
    for procedure in variables.procedures:
        for stmt in walk.statements(procedure.body):
            if isinstance(stmt, n.Do | n.While) and _feeds_back(
                stmt.body, stmt.var if isinstance(stmt, n.Do) else None
            ):
                return True
        repeats = procedure.recursive or any(walk.find(procedure.body, n.Goto))
        if repeats and any(_is_real(node.left) for node in _comparisons(procedure.body)):
            return True
    return False


def _feeds_back(body: n.Body, counter: n.Var | None) -> bool:
    """Whether a comparison of reals bears on a real that the next trip may read."""
    carried = (
        stmt
        for stmt in walk.statements(body)
        if isinstance(stmt, n.Call)
        or (
            isinstance(stmt, n.Assign) and _is_real(stmt.target) and not (counter and counter in walk.walk(stmt.target))
        )
    )
    signs = any(node.name == "sign" for node in walk.find(body, n.Intrinsic))
    return any(carried) and (signs or any(_is_real(node.left) for node in _comparisons(body)))


def _comparisons(body: n.Body) -> Iterator[n.Binary]:
    return (node for node in walk.find(body, n.Binary) if node.op in n.COMPARISONS)


def _is_real(expr: n.Expr) -> bool:
    return expr.type.base is n.Base.REAL
