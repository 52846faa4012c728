"""Chains of ELSE IFs: a long one as short ones that stand side by side, and a last test that cannot fail as ELSE."""

from dataclasses import replace

from fgpt.ir import build
from fgpt.ir import nodes as n
from fgpt.ir.analysis.ranges import OPPOSITE
from fgpt.ir.walk import changed, holds, map_statements

_LONG, _SHORT = 24, 10  # arms


def _arms(stmt: n.If) -> list[n.If]:
    arms = [stmt]
    while len(rest := arms[-1].otherwise) == 1 and isinstance(rest[0], n.If):
        arms.append(rest[0])
    return arms


def close_chains(procedure: n.Procedure) -> n.Procedure:
    """Or what each branch sets would seem to keep its old value on some way through."""

    def closed(stmt: n.Stmt) -> n.Stmt:
        if not isinstance(stmt, n.If) or len(arms := _arms(stmt)) != 2 or arms[1].otherwise:
            return stmt
        is_else = arms[1].condition == _opposite(stmt.condition) and not holds(stmt.condition, n.FunctionCall)
        remark = (n.Comment(arms[1].comment),) if arms[1].comment else ()
        return replace(stmt, otherwise=(*remark, *arms[1].body)) if is_else else stmt

    return changed(procedure, body=map_statements(procedure.body, closed, n.If))


def _opposite(condition: n.Expr) -> n.Expr:
    """A NaN is neither less than a number nor anything else."""
    if isinstance(condition, n.Binary) and condition.op in OPPOSITE:
        whole = condition.left.type.base is condition.right.type.base is n.Base.INTEGER
        if whole or condition.op in ("==", "/="):
            return n.Binary(OPPOSITE[condition.op], condition.left, condition.right)
    return build.negate(condition)


def is_long(stmt: n.If) -> bool:
    return len(_arms(stmt)) > _LONG


def split_chain(stmt: n.If, scope: build.Scope) -> n.Body:
    """After the first statement, each is an IF around one short chain."""
    arms, pending = _arms(stmt), scope.variable("pending", n.LOGICAL)
    out: list[n.Stmt] = [n.Assign(pending, build.TRUE, pos=stmt.pos)]
    for start in range(0, len(arms), _SHORT):
        last = start + _SHORT >= len(arms)
        chain = arms[-1].otherwise if last else (n.Assign(pending, build.TRUE, pos=stmt.pos),)
        for arm in reversed(arms[start : start + _SHORT]):
            chain = (replace(arm, otherwise=chain, comment="" if arm is stmt else arm.comment),)
        taken = () if last else (n.Assign(pending, build.FALSE, pos=stmt.pos),)
        out.append(n.If(pending, (*taken, *chain), pos=stmt.pos))
    return tuple(out)
