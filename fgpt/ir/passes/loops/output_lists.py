"""A PRINT whose list has a length that the data chooses, as statements that each add to one record."""

from collections.abc import Sequence
from dataclasses import replace

from fgpt.ir import build
from fgpt.ir import nodes as n
from fgpt.ir.analysis.effects import Effects
from fgpt.ir.passes.loops.scalarise import each_element, scalarise
from fgpt.ir.walk import substitute


@n.node
class Part(n.Io):
    role: str = "more"  # the "first" starts a list, and the "last" writes it


def split_list(stmt: n.Io, scope: build.Scope, effects: Effects) -> n.Body:
    """One step towards parts that have one scalar each."""

    def part(*items: n.Expr, role: str = "more") -> Part:
        return Part(stmt.action, stmt.specifiers, items, role=role, pos=stmt.pos)

    def parts(items: Sequence[n.Expr | n.ImpliedDo]) -> list[n.Stmt]:
        out: list[n.Stmt] = []
        for item in items:
            if isinstance(item, n.ImpliedDo):
                var = scope.variable(item.var.symbol.name, item.var.type)
                body = parts(substitute(item.items, {item.var.symbol: var}))
                out += build.nest([(var, item.start, item.stop, item.step)], body, stmt.pos)
            else:
                out += parts(item.items) if isinstance(item, n.ArrayConstructor) else [part(item)]
        return out

    if not isinstance(stmt, Part):
        return part(role="first"), *parts(stmt.items), replace(part(role="last"), comment=stmt.comment)
    match stmt.items:
        case (n.Expr() as item,) if item.rank:
            return each_element(item, part, stmt, scope, effects)
    return scalarise(stmt, scope, effects)
