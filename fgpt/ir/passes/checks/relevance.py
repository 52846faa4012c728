"""When the value of an operand matters, and whether a NaN in it would show."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from fgpt.ir import build, intrinsics, walk
from fgpt.ir import nodes as n
from fgpt.ir.analysis.effects import SHAPE_INQUIRIES, Effects, pairs

PASS_OVER_NAN = ("max", "min", "maxval", "minval", "sign", "dim")


class Use(NamedTuple):
    """Programs count on `k > 0 .and. a(k) > 0` and the like, although Fortran may evaluate both sides."""

    before: tuple[n.Expr, ...] = ()  # it matters only if these hold, which the source tests first,
    after: tuple[n.Expr, ...] = ()  # and these,
    masks: tuple[n.Expr, ...] = ()  # and only at the elements where these arrays hold
    decides: bool = False  # a NaN would turn into a plausible number or a choice

    @property
    def guards(self) -> tuple[n.Expr, ...]:
        return (*self.before, *self.after)

    def guarded(self, tests: Sequence[n.Expr]) -> n.Expr:
        """The condition that the tests hold and the operand matters."""
        return build.connect("and", [*self.before, *tests, *self.after])

    def where(self, condition: n.Expr, first: bool = True) -> Use:
        if condition.rank:
            return self._replace(masks=(*self.masks, condition))
        return (
            self._replace(before=(*self.before, condition)) if first else self._replace(after=(*self.after, condition))
        )


def operands(node: n.Node, use: Use) -> dict[int, Use]:
    """By their identity, the operands of a node whose use is not the same as its own."""
    if isinstance(node, n.Index) or (isinstance(node, n.Binary) and node.op in n.ARITHMETIC):
        return {}
    return {id(operand): inner for operand, inner in _operands(node, use)}


def _operands(node: n.Node, use: Use) -> Iterator[tuple[n.Expr, Use]]:
    match node:
        case n.Binary("and" | "or" as op, left, right):
            undecided = [side if op == "and" else build.negate(side) for side in (left, right)]
            yield left, use.where(undecided[1], first=False)
            yield right, use.where(undecided[0])
        case n.Intrinsic("merge", (n.Expr() as yes, n.Expr() as no, n.Expr() as mask)):
            yield yes, use.where(mask)
            yield no, use.where(build.negate(mask))
        case n.Binary(op, left, right) if op in n.COMPARISONS:
            yield from ((side, use._replace(decides=True)) for side in (left, right))
        case n.Convert(operand) if node.type.base is n.Base.INTEGER:
            yield operand, use._replace(decides=True)
        case n.FunctionCall(_, args) if not node.rank:
            yield from ((arg, use._replace(masks=())) for arg in args if arg)
        case n.Intrinsic(name, args):
            decides = name in PASS_OVER_NAN or (name != "isnan" and node.type.base is n.Base.INTEGER)
            inner = use._replace(decides=name != "isnan" and (decides or use.decides))
            if intrinsics.TABLE[name].category != "elemental":
                chosen = intrinsics.argument(node, "mask")
                inner = inner._replace(masks=())
                inner = inner.where(chosen) if chosen and chosen is not args[0] and chosen.rank else inner
            yield from ((arg, inner) for arg in args if arg)


def reads(node: Any, use: Use, skipped: set[int]) -> list[tuple[n.Symbol, n.Expr, Use]]:
    """The variables and elements whose values it uses, but for those that are `skipped`, by their identity."""
    if isinstance(node, n.Intrinsic) and (node.name in SHAPE_INQUIRIES or node.name == "transfer"):
        return []
    if isinstance(node, n.Var):
        return [] if id(node) in skipped else [(node.symbol, node, use)]
    if isinstance(node, n.Index) and isinstance(node.base, n.Var) and id(node) not in skipped:
        return [(node.base.symbol, node, use), *reads(node.subscripts, use, skipped)]
    if isinstance(node, n.Call | n.FunctionCall):
        skipped = skipped | {id(arg) for arg in node.args if walk.root(arg)}
    if isinstance(node, n.Index | n.View) and id(node) in skipped:
        skipped = skipped | {id(node.base)}
    if isinstance(node, n.ImpliedDo) or (
        isinstance(node, n.Binary) and node.op in ("==", "/=") and node.left == node.right
    ):
        return []  # the second asks for NaN
    uses = operands(node, use)
    return [read for child in walk.children(node) for read in reads(child, uses.get(id(child), use), skipped)]


def acting(procedure: n.Procedure) -> list[n.Stmt]:
    """Its statements without their bodies, but for the checks."""
    return [walk.header(stmt) for stmt in walk.statements(procedure.body) if not isinstance(stmt, n.Check)]


def flows(stmts: list[n.Stmt], effects: Effects) -> Iterator[tuple[n.Symbol, n.Expr]]:
    """Each variable, with a value that an assignment or a call may give it."""
    for stmt in stmts:
        if isinstance(stmt, n.Assign) and (target := walk.root(stmt.target)):
            yield target, stmt.value
        for call, callee in effects.called(stmt):
            for formal, actual in pairs(call, callee):
                yield formal, actual
                if (given := walk.root(actual)) and formal in (*effects.procedure(callee).writes, callee.result):
                    yield given, n.Var(formal)
