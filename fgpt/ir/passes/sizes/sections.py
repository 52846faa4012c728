"""Arguments whose length varies. The callee gets a longer array that starts with them, so some must be copied."""

from dataclasses import replace
from typing import Any

from fgpt.ir import build, walk
from fgpt.ir import nodes as n
from fgpt.ir.affine import linear
from fgpt.ir.analysis.effects import Effects, actuals, by_storage
from fgpt.ir.analysis.varying import Varying


def ranges_of(section: n.Expr) -> list[tuple[int, Any]]:
    """For each axis of a designator: that of its array, and the subscript."""
    parts = walk.as_section(section).subscripts
    return [(axis, part) for axis, part in enumerate(parts) if isinstance(part, n.Range) or part.rank]


def ragged_dummies(effects: Effects, varying: Varying, keys: list[str]) -> dict[tuple[str, n.Symbol], list[int]]:
    """The dummies that are to take longer arrays, each with the axes along which.

    The plan itself sees to one that takes its argument in storage order and varies only in its last extent.
    """
    program, given = effects.program, dict[tuple[str, n.Symbol], list[tuple[Any, n.Expr]]]()
    for call, callee in effects.called([program.procedures[key].body for key in keys]):
        for formal, actual in actuals(call, callee).items():
            given.setdefault((callee.key, formal), []).append((call, actual))
    found = {}
    for (key, formal), calls in given.items():
        callee, axes = program.procedures[key], varying.axes(formal, key)
        plain = not (formal.allocatable or formal.part_of or formal.type.base is n.Base.DERIVED)
        if not axes or not plain or formal is callee.result or key in program.entries or callee.replacement:
            continue
        if formal.dims[-1].assumed_size or any(a.rank != formal.rank or _may_be_absent(a) for _, a in calls):
            continue
        if formal.optional and any(f.optional and walk.root(a) is formal for f, a in effects.arguments(callee.body)):
            continue
        unsure = formal.changing_bounds or any(_is_reshaped(actual, varying) for _, actual in calls)
        if by_storage(formal) and (axes == [formal.rank - 1] or unsure):
            continue
        found[key, formal] = axes
    return found


def _is_reshaped(actual: n.Expr, varying: Varying) -> bool:
    return isinstance(actual, n.View) and varying.at_all(actual.extents) and not is_likely_alike(actual, varying)


def is_likely_alike(view: n.View, varying: Varying) -> bool:
    """Whether an array whose shape the data chooses is most likely given to a dummy of that same shape."""
    same = view.base.rank == view.rank and view.offset == build.ZERO and all(view.extents)
    return same and varying.by_fields(build.shape(view.base)) and varying.by_fields(view.extents)


def _may_be_absent(actual: n.Expr) -> bool:
    return isinstance(actual, n.Var) and actual.symbol.optional


def _starts_array(actual: n.Expr, axes: list[int], varying: Varying, by_plan: bool) -> bool:
    """Whether the rest of its array can be passed in its place. Only the plan knows the rest of a padded dummy."""
    array = actual.base if isinstance(actual, n.Index) else actual
    if not isinstance(array, n.Var):
        return False
    for at, part in (ranges_of(actual)[axis] for axis in axes):
        if not varying.at_all(build.inquiry("size", actual, [a for a, _ in ranges_of(actual)].index(at))):
            continue
        if not isinstance(part, n.Range) or linear(part.step or build.ONE).value != 1:
            return False
        stored = array.symbol.storage is n.Storage.DUMMY and by_storage(array.symbol) and not by_plan
        if varying.at_all([part.start, array.symbol.dims[at].lower]):
            return False
        if stored and varying.at_all(build.inquiry("size", array, at)):
            return False
    return True


def copy_sections(
    procedure: n.Procedure, effects: Effects, varying: Varying, dummies: dict[tuple[str, n.Symbol], list[int]]
) -> n.Procedure:
    scope = build.Scope(procedure)

    def is_awkward(call: Any, callee: n.Procedure, formal: n.Symbol, actual: n.Expr) -> bool:
        held = (callee.key, formal) in dummies
        last = [actual.rank - 1] * (
            actual.rank > 0 and by_storage(formal) and not formal.part_of and not actual.type.derived
        )
        axes = dummies[callee.key, formal] if held else last
        if not varying.at_all([build.inquiry("size", actual, axis) for axis in axes]):
            return False
        # What is passed in its place must not hold what the call changes under another name.
        effect, root = effects.procedure(callee), walk.root(actual)
        others = [f for f, a in actuals(call, callee).items() if f is not formal and root and walk.root(a) is root]
        shared = formal in effect.writes and (root in effect.writes or any(f in effect.writes for f in others))
        return shared or not _starts_array(actual, axes, varying, not held)

    def statement(stmt: n.Stmt) -> list[n.Stmt]:
        before: list[n.Stmt] = []
        after: list[n.Stmt] = []

        def visit(node: Any) -> Any:
            if isinstance(node, n.Stmt | n.ImpliedDo) and node is not stmt:
                return node
            node = walk.map_children(node, visit)
            if not isinstance(node, n.Call | n.FunctionCall) or not (callee := effects.callee(node)):
                return node
            args = list(node.args)
            for place, (formal, given) in enumerate(zip(callee.args, args, strict=False)):
                actual = given.base if isinstance(given, n.View) else given
                if actual and is_awkward(node, callee, formal, actual):
                    copy = scope.array(formal.name, actual.type, actual.rank)
                    args[place] = replace(given, base=copy) if isinstance(given, n.View) else copy
                    before.append(n.Assign(copy, actual, pos=stmt.pos))
                    if formal in effects.procedure(callee).writes and walk.root(actual):
                        after.append(n.Assign(walk.as_section(actual), copy, pos=stmt.pos))
            return replace(node, args=tuple(args)) if before else node

        new = visit(stmt) if isinstance(stmt, n.Assign | n.Call | n.If) and walk.holds(stmt, n.ProcedureRef) else stmt
        return [*before, new, *after]

    def sequence(body: n.Body) -> list[n.Stmt]:
        inner = (old if isinstance(old, n.Where) else walk.map_bodies(old, sequence) for old in body)
        return [new for old in inner for new in statement(old)]

    return scope.finish(sequence(procedure.body))
