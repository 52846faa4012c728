"""Fixed bounds for a loop whose own depend on the data, from the arrays that its counter must stay inside."""

from __future__ import annotations

from collections.abc import Iterator, Set

from fgpt.backends.arrays import expressions, references
from fgpt.backends.arrays.frame import Frame
from fgpt.ir import build, intrinsics
from fgpt.ir import nodes as n
from fgpt.ir.analysis.affine import difference, linear
from fgpt.ir.walk import bodies, header, map_children, symbols

Ends = tuple[n.Expr, n.Expr]


def hull(frame: Frame, loop: n.Do) -> Ends | None:
    """The least and greatest value of the counter on any trip that does something."""
    found = _of_body(frame, loop, loop.body)
    return found[0] if found else None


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
        for stmt in loop.body:
            for _, last in _of_statement(frame, loop, stmt, given, written):
                return build.add(intrinsics.make("max", last, build.integer(start - 1, last.type)), gap)
    return None


def _of_body(frame: Frame, loop: n.Do, body: n.Body) -> list[Ends]:
    acting = [stmt for stmt in body if not isinstance(stmt, n.Comment)]
    certain = [ends for stmt in acting for ends in _of_statement(frame, loop, stmt)]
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
    if isinstance(stmt, n.Comment):
        return True
    if not isinstance(stmt, n.Assign) or not isinstance(stmt.target, n.Var):
        return False
    return stmt.target.symbol not in frame.live.after(loop) | frame.live.before(loop.body[0]) | {*symbols(loop.running)}


def _of_statement(
    frame: Frame, loop: n.Do, stmt: n.Stmt, arrays: Set[n.Symbol] | None = None, unknown: Set[n.Symbol] = frozenset()
) -> Iterator[Ends]:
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
                yield first, last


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
