"""A view holds NaN where its array has ended, which neither an update such as `v = 2*v` nor a comparison would show.

So a callee that has such uses is told how much room its dummy has, and `subscripts` checks them against that.
"""

from dataclasses import replace
from typing import Any

from fgpt.ir import build, intrinsics, walk
from fgpt.ir import nodes as n
from fgpt.ir.affine import linear
from fgpt.ir.analysis.effects import Effects, by_storage, callees, pairs
from fgpt.ir.analysis.overruns import is_contiguous
from fgpt.ir.declarations import all_symbols, sizes
from fgpt.ir.passes.calls.presence import presence_tests
from fgpt.ir.passes.checks.relevance import Use, reads

Dummy = tuple[str, n.Symbol]  # with the key of its procedure, since copies of one share their symbols


def pass_rooms(program: n.Program, effects: Effects) -> n.Program:
    if not any(walk.holds(procedure, n.View) for procedure in program.procedures.values()):
        return program
    sizing = set(callees(sizes(all_symbols(program))))  # calls in declarations get no views
    links = [
        ((key, walk.root(actual)), (callee.key, formal), isinstance(actual, n.View) and not _fits(actual))
        for key, procedure in program.procedures.items()
        for call, callee in effects.called(procedure.body)
        for formal, actual in pairs(call, callee)
        if takes_room(formal, actual, callee, program) and callee.key not in sizing
    ]
    short = {inner for _, inner, overruns in links if overruns}
    while more := {inner for outer, inner, _ in links if outer in short} - short:
        short |= more
    wanted: set[Any] = {(key, s) for key, s in short if _hides_the_end(program.procedures[key], s, effects)}
    while more := {outer for outer, inner, _ in links if inner in wanted and outer in short} - wanted:
        wanted |= more
    rooms = {
        (key, s): n.Symbol(f"{s.name}_room", n.INTEGER, (), n.Storage.DUMMY, s.owner, hidden=True, pos=s.pos)
        for key, s in wanted
    }
    return build.each_procedure(program, lambda p: _with_rooms(p, rooms, effects)) if rooms else program


def rooms_of(procedure: n.Procedure) -> dict[n.Symbol, n.Var]:
    """For each of those dummies, how many of its elements exist."""
    hidden = {s.name: n.Var(s) for s in procedure.args if s.hidden}
    return {s: room for s in procedure.args if not s.part_of and (room := hidden.get(f"{s.name}_room"))}


def takes_room(formal: n.Symbol, actual: n.Expr, callee: n.Procedure, program: n.Program) -> bool:
    """Whether the callee can tell for itself which elements of this argument exist."""
    run = not isinstance(actual, n.Index) or is_contiguous(actual)
    plain = formal.type.base in (*n.NUMBERS, n.Base.LOGICAL) and not formal.part_of and formal is not callee.result
    return by_storage(formal) and run and plain and callee.key not in program.entries and not callee.replacement


def _fits(view: n.View) -> bool:
    if view.extents[-1] is None:
        return view.rank == 1 or view.offset == build.ZERO
    end = linear(build.add(view.offset, build.size(view)))
    return end.at_most(linear(build.size(view.base) if view.base.rank else build.ONE))


def _hides_the_end(procedure: n.Procedure, array: n.Symbol, effects: Effects) -> bool:
    effect = effects.procedure(procedure)
    if array not in effect.reads or array in effect.writes or array.type.base not in n.REALS:
        return array in effect.reads
    found = (read for stmt in walk.statements(procedure.body) for read in reads(walk.header(stmt), Use(), set()))
    return any(symbol is array and use.decides for symbol, _, use in found)


def _with_rooms(procedure: n.Procedure, rooms: dict[Dummy, n.Symbol], effects: Effects) -> n.Procedure:
    own = {s: n.Var(rooms[procedure.key, s]) for s in procedure.args if (procedure.key, s) in rooms}

    def room_in(actual: n.Expr | None) -> n.Expr:
        base, offset = (actual.base, actual.offset) if isinstance(actual, n.View) else (actual, build.ZERO)
        room = build.size(base) if base and base is not actual else build.integer(2**31 - 1)
        outer = own.get(walk.root(base))  # type: ignore[arg-type]
        if base and outer and (not isinstance(base, n.Index) or is_contiguous(base)):
            left = build.subtract(outer, build.offset_of(build.first_element(base)))
            room = left if base is actual else intrinsics.make("min", build.convert(room, left.type), left)
        room, tests = build.convert(build.subtract(room, offset), n.INTEGER), presence_tests(base) if base else []
        unknown = tests and walk.holds(room, "size", "ubound")  # if it is absent
        return intrinsics.make("merge", room, build.ZERO, build.connect("and", tests)) if unknown else room

    def change(call: Any) -> Any:
        if not isinstance(call, n.Call | n.FunctionCall) or not (callee := effects.callee(call)):
            return call
        given, count = dict(pairs(call, callee)), len(callee.args)
        more = [room_in(given.get(s)) for s in callee.args if (callee.key, s) in rooms]
        return replace(call, args=(*call.args[:count], *more, *call.args[count:])) if more else call

    body = walk.rewrite(procedure.body, change, n.Call, n.FunctionCall)
    return walk.changed(procedure, body=body, args=(*procedure.args, *(room.symbol for room in own.values())))
