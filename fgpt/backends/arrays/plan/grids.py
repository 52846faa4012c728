"""Two loops over a horizontal grid, round a routine for one column, become one loop over the columns.

The routine's arrays then have one long axis of points, which a CPU can cut into blocks and sort.
"""

from dataclasses import replace

from fgpt.backends.arrays.plan.context import Context
from fgpt.ir import build, intrinsics
from fgpt.ir import nodes as n
from fgpt.ir.walk import symbols

_HEAVY = 256  # the least weight that repays moving each column to that axis and back


def inner_loop(context: Context, procedure: n.Procedure, outer: n.Do) -> n.Do | None:
    """The other loop of such a nest. The outer one must be independent."""
    inner, *others = [stmt for stmt in outer.body if not isinstance(stmt, n.Comment | n.Check)] or [outer]
    if others or inner is outer or not isinstance(inner, n.Do) or {outer.step, inner.step} != {build.ONE}:
        return None
    effects, counters = context.effects, {outer.var, inner.var}
    calls = [call for call, callee in effects.called(inner.body) if "loop" in effects.procedure(callee).actions]
    # A callee that subscripts whole fields by the counters would pick their columns again and again.
    picks = any(counters & {*call.args} and any(x and x.rank > 1 for x in call.args) for call in calls)
    if not calls or picks or symbols((inner.start, inner.stop)).keys() & effects.of(outer).writes.keys():
        return None
    if context.weight(procedure, inner.body) < _HEAVY:
        return None
    around, within = (context.loop_class(procedure, loop) for loop in (outer, inner))
    alike = around.reductions == within.reductions and {*around.private} <= {*within.private, inner.var.symbol}
    plain = not (around.carried or around.leftovers) and {*around.last} <= {*within.last}
    return inner if within.independent and not within.carried and alike and plain else None


def collapsed(outer: n.Do, inner: n.Do, scope: build.Scope) -> n.Do:
    point = scope.variable("point", n.INTEGER)
    rows, width = (build.at_least_zero(build.trips(x.start, x.stop, x.step)) for x in (outer, inner))
    divisor = build.convert(intrinsics.make("max", width, build.integer(1, width.type)), n.INTEGER)
    places = (outer, n.Binary("/", point, divisor)), (inner, intrinsics.make("mod", point, divisor))
    counting = [n.Assign(x.var, build.convert(build.add(at, x.start), x.var.type), pos=x.pos) for x, at in places]
    body = [new for old in outer.body for new in (inner.body if old is inner else [old])]
    last = build.convert(build.subtract(build.binary("*", rows, width), 1), n.INTEGER)
    return replace(outer, var=point, start=build.ZERO, stop=last, body=(*counting, *body))
