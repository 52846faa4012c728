"""Recognises a loop that narrows a bracket round a root, as bisection does."""

from __future__ import annotations

from dataclasses import dataclass

from fgpt.ir import nodes as n
from fgpt.ir.walk import statements, symbols


@dataclass(frozen=True)
class Bracket:
    trial: n.Assign  # of the point between the ends
    test: n.If  # chooses which end moves there
    residual: n.Expr  # zero at the root


def find_bracket(loop: n.Do | n.While) -> Bracket | None:
    inside = list(statements(loop.body))
    for trial in inside:
        if not isinstance(trial, n.Assign) or not isinstance(trial.target, n.Var) or trial.target.rank:
            continue
        for test in inside:
            if not isinstance(test, n.If) or trial.target.type.base is not n.Base.REAL:
                continue
            moved = [s for s in (*test.body, *test.otherwise) if isinstance(s, n.Assign) and s.value == trial.target]
            if symbols([stmt.target for stmt in moved]).keys() & symbols(trial.value).keys():
                residual = _residual(test.condition, inside, trial)
                return Bracket(trial, test, residual) if residual else None
    return None


def _residual(condition: n.Expr, inside: list[n.Stmt], trial: n.Assign) -> n.Expr | None:
    """Of `f(trial) > 0`, or of `f(trial) * f(end) > 0`, which has the same root."""
    while isinstance(condition, n.Paren | n.Unary):
        condition = condition.operand
    if not isinstance(condition, n.Binary) or condition.op not in ("<", "<=", ">", ">="):
        return None
    left, right = condition.left, condition.right
    if left.type.base is not n.Base.REAL:
        return None
    moving = set(symbols(trial.target))
    for stmt in inside[next(i for i, each in enumerate(inside) if each is trial) + 1 :]:
        if isinstance(stmt, n.If) and condition in (stmt.condition, getattr(stmt.condition, "operand", None)):
            break
        if isinstance(stmt, n.Assign | n.Call) and symbols(stmt).keys() & moving:
            moving |= symbols(stmt.target if isinstance(stmt, n.Assign) else stmt.args).keys()
    if isinstance(left, n.Binary) and left.op == "*" and not symbols(right):
        factors = [factor for factor in (left.left, left.right) if symbols(factor).keys() & moving]
        left = factors[0] if len(factors) == 1 else left
    return n.Binary("-", left, right)
