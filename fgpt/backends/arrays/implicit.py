"""Marks the exits, trial point and residual of a loop that is differentiated at its solution."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import Any

from fgpt.backends.arrays import code as c
from fgpt.backends.arrays import expressions
from fgpt.backends.arrays.frame import Frame
from fgpt.backends.arrays.values import Value
from fgpt.ir import nodes as n
from fgpt.ir.analysis.bracketing import find_bracket
from fgpt.ir.walk import statements, symbols


def marks(frame: Frame, loop: n.Do | n.While) -> dict[int, Any]:
    """For an assignment, the function that its value goes through; for an IF, what changes its condition."""
    flags = symbols(loop.condition if isinstance(loop, n.While) else loop.running)
    found: dict[int, Any] = {}
    for stmt in statements(loop.body):
        if isinstance(stmt, n.If) and (_leaves(stmt.body, flags) or _leaves(stmt.otherwise, flags)):
            found[id(stmt)] = partial(_exit, _leaves(stmt.body, flags))
    if bracket := find_bracket(loop):
        found[id(bracket.trial)] = "ft.trial"
        found[id(bracket.test)] = partial(_residual, bracket.residual)
    return found


def _leaves(body: n.Body, flags: dict[n.Symbol, None]) -> bool:
    return any(
        isinstance(stmt, n.Assign)
        and isinstance(stmt.value, n.Literal)
        and stmt.value.type.base is n.Base.LOGICAL
        and symbols(stmt.target).keys() & flags.keys()
        for stmt in body
    )


def _exit(when_true: bool, frame: Frame, condition: Value) -> Value:
    code = condition.code if when_true else c.call("jnp.logical_not", condition.code)
    code = c.call("ft.leaves", code)
    return replace(condition, code=code if when_true else c.unary("~", code), traced=True)


def _residual(residual: n.Expr, frame: Frame, condition: Value) -> Value:
    frame.emit(c.call("ft.residual", expressions.value(frame, residual).code))
    return condition
