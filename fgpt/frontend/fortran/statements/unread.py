"""What could not be read keeps its place in the tree, since its problems count only if it can run."""

from collections.abc import Callable
from typing import Any

from fgpt.frontend.fortran import expressions, syntax
from fgpt.frontend.fortran.names.scopes import Context
from fgpt.frontend.fortran.syntax import Syntax, rule
from fgpt.frontend.fortran.types import operands
from fgpt.ir import build, walk
from fgpt.ir import nodes as n
from fgpt.ir.errors import Problem, Refusal


@n.node
class Unread(n.Stmt):
    problems: frozenset[Problem]


@n.node
class UnreadCondition(n.Expr):
    problems: frozenset[Problem]
    type = n.LOGICAL
    rank = 0


def condition(cx: Context, parsed: Callable[[], Syntax]) -> n.Expr:
    """As much of it as can be read: one operand of .AND. or .OR. may make the other needless."""
    node: Syntax = None
    try:
        return operands.condition(cx, node := parsed())
    except Refusal as refusal:
        whole = UnreadCondition(frozenset(refusal.problems))
    if rule(node) == "Parenthesis":
        return condition(cx, lambda: node.items[1])
    if rule(node) not in ("Or_Operand", "Equiv_Operand"):
        return whole
    left, right = condition(cx, lambda: node.items[0]), condition(cx, lambda: node.items[2])
    return expressions.binary(cx, syntax.operator(str(node.items[1])), left, right)


def taken_out(body: n.Body) -> tuple[n.Body, list[Problem]]:
    """The statements without what is unread, and its problems."""
    problems: list[Problem] = []

    def take(node: Any) -> Any:
        if not isinstance(node, Unread | UnreadCondition):
            return node
        problems.extend(node.problems)
        return () if isinstance(node, Unread) else build.TRUE

    return walk.rewrite(body, take, Unread, UnreadCondition), problems
