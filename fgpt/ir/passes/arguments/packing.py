"""gfortran copies a section with gaps for a dummy that has none, so it sees no change made under another name."""

from dataclasses import replace

from fgpt.ir import build, walk
from fgpt.ir import nodes as n
from fgpt.ir.affine import Linear, linear
from fgpt.ir.analysis.effects import Effects, by_storage, pairs
from fgpt.ir.analysis.overlap import are_apart, order_matters


def pack_arguments(procedure: n.Procedure, effects: Effects) -> n.Procedure:
    scope = build.Scope(procedure)

    def change(call: n.Stmt) -> n.Stmt | n.Body:
        callee = effects.callee(call) if isinstance(call, n.Call) else None
        if not isinstance(call, n.Call) or not callee or callee.replacement:
            return call
        groups: dict[n.Expr, list[int]] = {}  # by the test that they have no gaps
        for place, (formal, actual) in enumerate(zip(callee.args, call.args, strict=False)):
            packed = by_storage(formal) or formal.contiguous or _is_across_records(actual)
            dense = actual and walk.root(actual) and packed and not formal.pointer and not callee.elemental
            test = _has_no_gaps(actual) if actual and dense and not actual.type.derived else build.TRUE
            if test != build.TRUE and _meets_another(formal, call, callee, effects):
                groups.setdefault(test, []).append(place)
        return versions(call, callee, list(groups.items()))

    def versions(call: n.Call, callee: n.Procedure, groups: list[tuple[n.Expr, list[int]]]) -> n.Body:
        if not groups:
            return (call,)
        (test, places), *rest = groups
        args, before, after = list(call.args), list[n.Stmt](), list[n.Stmt]()
        for place, actual in ((place, actual) for place in places if (actual := args[place])):
            args[place] = copy = scope.hold(callee.args[place].name, n.Paren(actual), before, call.pos)
            after += [n.Assign(actual, copy, pos=call.pos)] * (callee.args[place].intent != "in")
        packed = (*before, *versions(replace(call, args=tuple(args)), callee, rest), *after)
        return packed if test == build.FALSE else (n.If(test, versions(call, callee, rest), packed, pos=call.pos),)

    return scope.finish(walk.map_statements(procedure.body, change, n.Call))


def _meets_another(formal: n.Symbol, call: n.Call, callee: n.Procedure, effects: Effects) -> bool:
    """Whether a copy shows: by a change under one name before a use of the other, or as it is copied back."""
    effect, given = effects.procedure(callee), dict(pairs(call, callee))
    array = walk.root(own := given.pop(formal))
    if array and array.is_state and not array.type.derived:
        given[array] = n.Var(array)
    others = [other for other, actual in given.items() if not other.by_value and not are_apart(own, actual)]
    undone = formal.intent != "in" and any(other in effect.writes for other in others)
    return undone or any(order_matters(callee, formal, other, effects) for other in others)


def _is_across_records(actual: n.Expr | None) -> bool:
    """A component of an array of records is copied for an assumed shape too."""
    name = actual.base if isinstance(actual, n.Index) else actual
    return isinstance(name, n.Component) and bool(name.base.rank)


def _has_no_gaps(actual: n.Expr) -> n.Expr:
    """The test that each axis of a section steps over just the elements of those before it."""
    name = actual.base if isinstance(actual, n.Index) else actual
    if isinstance(name, n.Component) and name.base.rank:
        return build.TRUE if name.base.type.derived and len(name.base.type.derived.fields) == 1 else build.FALSE
    if not isinstance(actual, n.Index) or any(isinstance(part, n.Expr) and part.rank for part in actual.subscripts):
        return build.TRUE
    gaps, waiting = list[Linear](), list[Linear]()
    for axis, part in enumerate(actual.subscripts):
        extent = linear(build.extent(name, axis))
        if isinstance(part, n.Range):
            gaps += [*waiting, linear(part.step or build.ONE) - 1]
            waiting = [
                extent - linear(build.trips(*build.triplet(name, axis, part))) if part != n.Range() else Linear()
            ]
        else:
            waiting.append(extent - 1)
    if any(gap.value for gap in gaps):
        return build.FALSE
    return build.connect("and", dict.fromkeys(build.binary("==", gap.expr(), 0) for gap in gaps if gap.terms))
