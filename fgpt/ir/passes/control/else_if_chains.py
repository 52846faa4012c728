"""A long chain of ELSE IFs as short ones that stand side by side."""

from dataclasses import replace

from fgpt.ir import build
from fgpt.ir import nodes as n

_LONG, _SHORT = 24, 10  # arms


def _arms(stmt: n.If) -> list[n.If]:
    arms = [stmt]
    while len(rest := arms[-1].otherwise) == 1 and isinstance(rest[0], n.If):
        arms.append(rest[0])
    return arms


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
