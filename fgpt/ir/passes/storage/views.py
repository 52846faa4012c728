"""Storage under another shape. A View may be read or passed on as it is, but a write must go to its array."""

from dataclasses import replace
from functools import reduce
from itertools import permutations
from typing import Any

from fgpt.ir import build, intrinsics, walk
from fgpt.ir import nodes as n
from fgpt.ir.analysis.effects import Access, Effects
from fgpt.ir.analysis.overlap import order_matters, overlap_test
from fgpt.ir.errors import refuse
from fgpt.ir.passes.control.associate import lower_bounds
from fgpt.ir.passes.loops.scalarise import ravel, unravel


def check_view_arguments(procedure: n.Procedure, effects: Effects) -> n.Procedure:
    """A pointer with remapped bounds is passed as a copy, which would miss a change under another name."""

    def part(access: Access) -> n.Expr:
        view = _without_subscripts(access.expr or n.Var(access.symbol))
        if not isinstance(view, n.View) or view.base.rank != 1:
            return view if isinstance(view, n.View) else access.expr or n.Var(access.symbol)
        last = build.add(view.offset, reduce(build.multiply, extents(view)))
        return build.select(view.base, (n.Range(build.add(view.offset, 1), last),), (build.ONE,))

    def checked(stmt: n.Stmt) -> n.Body:
        checks: dict[n.Stmt, None] = {}
        for a, b in permutations(effects.accesses(stmt), 2):
            viewed = isinstance(_without_subscripts(a.expr), n.View) and a.call is b.call and b.write
            if viewed and a.callee and a.formal and b.formal and a.formal is not b.formal and a.symbol is b.symbol:
                message = f"{a.callee.name} gets overlapping targets as {a.formal.name} and {b.formal.name}"
                if order_matters(a.callee, a.formal, b.formal, effects):
                    checks[n.Check(overlap_test(part(a), part(b)), f"{message}. Pass a copy", pos=stmt.pos)] = None
        return *checks, stmt

    return walk.changed(procedure, body=walk.map_statements(procedure.body, checked, n.View))


def write_through_views(procedure: n.Procedure, effects: Effects) -> n.Procedure:
    """A statement that knows an array only by one view works on a copy in that shape, so that its loops stay simple.

    Any other reaches the array's own elements.
    """
    scope = build.Scope(procedure)

    def sequence(body: n.Body) -> list[n.Stmt]:
        return [new for old in body for new in statement(old)]

    def statement(stmt: n.Stmt) -> list[n.Stmt]:
        if not walk.holds(stmt, n.View):
            return [stmt]
        nested = bool(walk.bodies(stmt)) and not isinstance(stmt, n.Where | n.Forall)
        for view in dict.fromkeys(walk.find(stmt, n.View)):
            if view.type.base in (n.Base.DERIVED, n.Base.CHARACTER):
                raise refuse(stmt.pos, "this gives records or strings another shape", "Use them in their own shape.")
            if isinstance(stmt, n.Do) and _is_alone(view, stmt, effects):
                return on_copy(stmt, view)
        if nested:
            return [walk.map_bodies(walk.rewrite_own(stmt, _element), sequence)]
        passed = isinstance(stmt, n.Call)  # an element may stand for those that follow it in the view
        stmt = walk.rewrite(stmt, _element) if not passed else walk.map_expressions(stmt, _argument)
        for inner in walk.statements([stmt]):
            for access in (access for access in effects.accesses(inner) if access.write):
                if view := next(walk.find(_without_subscripts(access.expr), n.View), None):  # type: ignore[assignment]
                    if not isinstance(stmt, n.Assign) and not _is_alone(view, stmt, effects):
                        message = f"this changes {access.symbol.name} in one shape while it uses it in another"
                        raise refuse(stmt.pos, message, "Pass a copy for the one that is only read.")
                    return on_copy(stmt, view)
        return [stmt]

    def on_copy(stmt: n.Stmt, view: n.View) -> list[n.Stmt]:
        root = walk.root(view)
        assert root
        copy = scope.array(root.name, view.type, view.rank)
        body = statement(walk.rewrite(stmt, lambda node: copy if node == view else node, n.View))
        back = _stored(view, copy, scope, stmt) if root in effects.of(stmt).writes else []
        return [n.Assign(copy, replace(view, extents=extents(view)), pos=stmt.pos), *body, *back]

    return scope.finish(sequence(procedure.body)) if walk.holds(procedure, n.View) else procedure


def extents(view: n.View) -> tuple[n.Expr, ...]:
    return tuple(build.extent(view, axis) for axis in range(view.rank))


def _without_subscripts(designator: Any) -> Any:
    return designator.base if isinstance(designator, n.Index) else designator


def _is_alone(view: n.View, stmt: n.Stmt, effects: Effects) -> bool:
    """Whether the statement reaches the storage in no other way, and the view means the same all through it."""
    root = walk.root(view)
    assert root
    stand_in = n.Var(n.Symbol("view", view.type, (n.Dim(),) * view.rank))
    rest = effects.of(walk.rewrite(stmt, lambda node: stand_in if node == view else node, n.View))
    touched = [*rest.reads, *rest.writes]
    outer = [s for s in touched if s.target and s.type == root.type and (s.is_state or s.storage is n.Storage.DUMMY)]
    steady = not rest.writes.keys() & walk.symbols(view).keys() and not walk.jumps_out([stmt])
    return steady and root not in touched and (root.storage is n.Storage.LOCAL or not root.target or not outer)


def _element(node: Any) -> Any:
    if not isinstance(node, n.Index) or not isinstance(view := node.base, n.View) or node.rank:
        return node
    offset = build.add(view.offset, ravel(node.subscripts, extents(view)))  # type: ignore[arg-type]
    if not view.base.rank:
        return view.base
    return build.select(view.base, tuple(unravel(offset, build.shape(view.base))), (build.ONE,) * view.base.rank)


def _argument(actual: n.Expr) -> n.Expr:
    inner = walk.map_children(actual, lambda part: walk.rewrite(part, _element))
    whole = isinstance(inner, n.Index) and isinstance(inner.base, n.View) and walk.is_whole(inner.base.base)
    return _element(inner) if whole or not isinstance(inner, n.Index) else inner


def _stored(view: n.View, copy: n.Var, scope: build.Scope, stmt: n.Stmt) -> list[n.Stmt]:
    """Put the copy back. A view may be declared longer than its array."""
    base, out = view.base, list[n.Stmt]()
    size = intrinsics.make("size", base)
    count = intrinsics.make("min", intrinsics.make("size", copy), build.subtract(size, view.offset))
    flat = base if base.rank == 1 else scope.hold("flat", n.View(base, build.ZERO, (size,)), out, stmt.pos)
    part = n.Range(build.add(view.offset, 1), build.add(view.offset, count))
    out.append(n.Assign(build.select(flat, (part,), (build.ONE,)), n.View(copy, build.ZERO, (count,)), pos=stmt.pos))
    if flat is not base:
        shape = tuple(build.inquiry("size", base, axis) for axis in range(base.rank))
        whole = build.select(base, (n.Range(),) * base.rank, lower_bounds(base))
        out.append(n.Assign(whole, n.View(flat, build.ZERO, shape), pos=stmt.pos))
    return out
