"""Takes out of a step what only its first call does, where that stands in the way of compiling it.

NumPy runs the calls that have such set-up to do, so compiled code may count on its having been done.
"""

from dataclasses import replace

from fgpt.backends.arrays.plan.steps import Unprepared
from fgpt.ir import build
from fgpt.ir import nodes as n
from fgpt.ir.analysis import outside
from fgpt.ir.analysis.binding import BindingTimes
from fgpt.ir.analysis.start_up import allocated, at_every_call, left_allocated
from fgpt.ir.walk import full_name, map_statements, symbols


def without_set_up(times: BindingTimes) -> n.Program | None:
    """None if the steps have none."""
    effects, program = times.effects, times.effects.program
    steps = [program.procedures[key] for key in program.entries if key not in times.start_up]
    lasting = set[n.Symbol]().union(*(left_allocated(entry, effects) for entry in steps))

    def is_first_use(stmt: n.If) -> bool:
        """As `if (first)` and `if (n /= last_n)`: it changes what it tests, and something that JAX must know."""
        effect, tested = effects.of(stmt.body), symbols(stmt.condition).keys()
        flags = {symbol for symbol in tested if symbol.is_state and symbol in effect.writes}
        if not flags or any(map(times.is_counter, flags)) or not times.data.isdisjoint(tested - flags):
            return False
        shaping = any(s.is_state and (s in effect.reshapes or s in times.shaping) for s in effect.writes.keys() - flags)
        loads = any(map(outside.is_input, outside.reached(stmt.body, effects)))
        return shaping or loads or not flags.isdisjoint(effect.reshapes)

    def change(stmt: n.Stmt) -> n.Stmt | n.Body:
        if not isinstance(stmt, n.If):
            return stmt
        if is_first_use(stmt):
            return Unprepared(stmt.condition, "this is done on first use", pos=stmt.pos), *stmt.otherwise
        if lasting.isdisjoint(effects.of(stmt.body).reshapes) or times.data.isdisjoint(symbols(stmt.condition)):
            return stmt
        made = lasting & allocated(at_every_call(stmt.body, times.flow, None, set()))
        if not (array := min(made, key=full_name, default=None)):
            return stmt
        missing = build.negate(n.Intrinsic("allocated", (n.Var(array),), n.LOGICAL, 0))
        first = Unprepared(missing, f"this allocates {full_name(array)}", pos=stmt.pos)
        return replace(
            stmt, body=(first, n.Check(build.TRUE, f"{full_name(array)} is allocated already", pos=stmt.pos))
        )

    changed = {}
    for procedure in map(program.procedures.__getitem__, effects.reached([entry.key for entry in steps])):
        if (body := map_statements(procedure.body, change, n.If)) != procedure.body:
            changed[procedure.key] = replace(procedure, body=body)
    return replace(program, procedures=program.procedures | changed) if changed else None
