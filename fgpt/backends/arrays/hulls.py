"""Fixed bounds for a loop whose own depend on the data, from the arrays that its counter must stay inside."""

from __future__ import annotations

from collections.abc import Iterator, Set
from dataclasses import dataclass

from fgpt.backends.arrays import expressions, references
from fgpt.backends.arrays.frame import Frame
from fgpt.backends.arrays.values import Facts
from fgpt.ir import build, intrinsics
from fgpt.ir import nodes as n
from fgpt.ir.affine import difference, linear
from fgpt.ir.walk import bodies, find, full_name, header, map_children, symbols

Ends = tuple[n.Expr, n.Expr]


@dataclass(frozen=True)
class Hull:
    """The least and greatest value of the counter on any trip that does something."""

    low: n.Expr
    high: n.Expr
    array: n.Symbol | None = None  # one that every trip uses, if no check keeps the loop's own bounds inside it


def hull(frame: Frame, loop: n.Do) -> Hull | None:
    certain = [each for stmt in _acting(loop.body) for each in _of_statement(frame, loop, stmt)]
    for ends, index in sorted(certain, key=lambda each: bool(each[1].or_nan)):
        assert isinstance(index.base, n.Var)
        padded = frame.facts.get(index.base.symbol, Facts()).padded
        checked = not (index.or_nan or padded or loop.running or linear(loop.step).value not in (1, -1))
        return Hull(*ends, None if checked else index.base.symbol)
    for low, high in _of_body(frame, loop, loop.body):
        # Only a trip outside can tell whether it would use the arrays there, so one on each side is kept.
        doubts = [*find(loop.body, n.Check), *(index.subscripts for index in find(loop.body, n.Index) if index.or_nan)]
        margin = int(loop.var.symbol in symbols(doubts))
        return Hull(build.subtract(low, margin), build.add(high, margin))
    return None


def overrun(loop: n.Do, array: n.Symbol, bound: n.Expr, end: n.Expr, rising: bool, *more: n.Expr) -> n.Check:
    """That a loop which makes any trips does not pass an end of its hull."""
    runs = n.Binary("<=" if (linear(loop.step).value or 0) > 0 else ">=", loop.start, loop.stop)
    fails = build.connect("and", [*more, runs, n.Binary(">" if rising else "<", bound, end)])
    return n.Check(fails, f"a subscript of {full_name(array)} is out of range in this loop", pos=loop.pos)


def _acting(body: n.Body) -> list[n.Stmt]:
    return [stmt for stmt in body if not isinstance(stmt, n.Comment | n.Check)]


def most(frame: Frame, extent: n.Expr) -> n.Expr | None:
    """A fixed limit on a work array's extent, if the procedure surely counts that far through one of its arguments."""
    written = frame.effects.of(frame.procedure.body).writes.keys()
    for loop in frame.procedure.body:
        if not isinstance(loop, n.Do) or loop.running or linear(loop.step).value != 1:
            continue
        start, gap = linear(loop.start).value, difference(extent, loop.stop)
        if start is None or gap is None or symbols(loop.stop).keys() & written:
            continue
        given = {symbol for symbol in frame.procedure.args if not symbol.allocatable}
        for stmt in _acting(loop.body):
            for (_, last), _ in _of_statement(frame, loop, stmt, given, written):
                return build.add(intrinsics.make("max", last, build.integer(start - 1, last.type)), gap)
    return None


def _of_body(frame: Frame, loop: n.Do, body: n.Body) -> list[Ends]:
    acting = _acting(body)
    certain = [ends for stmt in acting for ends, _ in _of_statement(frame, loop, stmt)]
    if certain or not acting:
        return certain
    # Otherwise every statement must do nothing outside the same bounds.
    inner = [part for stmt in acting for part in bodies(stmt) if part]
    if not inner or not all(isinstance(stmt, n.If | n.Do | n.Block) or _is_idle(frame, loop, stmt) for stmt in acting):
        return []
    each = [_of_body(frame, loop, part) for part in inner if not all(_is_idle(frame, loop, stmt) for stmt in part)]
    return [ends for ends in each[0] if all(ends in others for others in each[1:])] if each else []


def _is_idle(frame: Frame, loop: n.Do, stmt: n.Stmt) -> bool:
    """Whether it only sets a scalar that no later trip, and nothing after the loop, reads."""
    if isinstance(stmt, n.Comment | n.Check):
        return True
    if not isinstance(stmt, n.Assign) or not isinstance(stmt.target, n.Var):
        return False
    return stmt.target.symbol not in frame.live.after(loop) | frame.live.before(loop.body[0]) | {*symbols(loop.running)}


def _of_statement(
    frame: Frame, loop: n.Do, stmt: n.Stmt, arrays: Set[n.Symbol] | None = None, unknown: Set[n.Symbol] = frozenset()
) -> Iterator[tuple[Ends, n.Index]]:
    effect = frame.effects.of(loop)
    for index in _evaluated(header(stmt)):
        if not isinstance(index.base, n.Var) or index.base.symbol in effect.reshapes:
            continue
        if arrays is not None and index.base.symbol not in arrays:
            continue
        if isinstance(stmt, n.Call) and not index.rank:
            continue  # it may only mark where an empty argument starts
        for dimension, subscript in enumerate(index.subscripts):
            parts = (
                linear(subscript, False).split(loop.var.symbol)
                if isinstance(subscript, n.Expr) and not subscript.rank
                else None
            )
            if not parts or abs(parts[0]) != 1 or parts[1].symbols() & {*effect.writes, *unknown}:
                continue
            low = index.base.symbol.dims[dimension].lower or build.ONE
            bounds = (low, references.stored_upper(frame, index.base, dimension))[:: parts[0]]
            first, last = (((linear(bound, False) - parts[1]) * parts[0]).expr(loop.var.type) for bound in bounds)
            if expressions.value(frame, first).fixed and expressions.value(frame, last).fixed:
                yield (first, last), index


def _evaluated(node: n.Node) -> list[n.Index]:
    """The references that are surely in range."""
    if isinstance(node, n.ImpliedDo) or (isinstance(node, n.Intrinsic) and node.name == "merge"):
        return []
    if isinstance(node, n.Binary) and node.op in ("and", "or"):
        compares = any(isinstance(side, n.Binary) and _is_counting(side) for side in (node.left, node.right))
        return [] if compares else _evaluated(node.left)
    found = [node] if isinstance(node, n.Index) else []

    def visit(child: n.Node) -> n.Node:
        found.extend(_evaluated(child))
        return child

    map_children(node, visit)
    return found


def _is_counting(test: n.Binary) -> bool:
    return test.left.type.base is n.Base.INTEGER and not isinstance(test.left, n.Index)
