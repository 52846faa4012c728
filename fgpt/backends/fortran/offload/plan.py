"""The plan for a whole program: its kernels, transfers and device routines, and a verdict on every loop."""

from dataclasses import dataclass, replace

from fgpt.backends.fortran.common_overruns import Overruns
from fgpt.backends.fortran.offload import places
from fgpt.backends.fortran.offload.arguments import merge_arguments
from fgpt.backends.fortran.offload.blocks import hoist_locals
from fgpt.backends.fortran.offload.data import place_data
from fgpt.backends.fortran.offload.detours import Detours, original
from fgpt.backends.fortran.offload.exchanges import with_exchanges
from fgpt.backends.fortran.offload.nodes import HOST, IN_KERNEL, Again, Kernel, Verdict
from fgpt.backends.fortran.offload.packing import with_contiguous_arguments
from fgpt.backends.fortran.offload.planner import Planner, loops_of
from fgpt.backends.fortran.offload.prepare import family, prepare, serial_procedures, with_plain_loops
from fgpt.backends.fortran.offload.routines import Routine, Routines
from fgpt.backends.fortran.offload.touches import Touches
from fgpt.backends.fortran.storage import find_true_sizes
from fgpt.ir import build
from fgpt.ir import nodes as n
from fgpt.ir.analysis.effects import callees
from fgpt.ir.analysis.manager import analyse
from fgpt.ir.declarations import copy_program, declared_symbols, sizes
from fgpt.ir.errors import Position, refuse
from fgpt.ir.names import fresh
from fgpt.ir.passes.runner import Runner
from fgpt.ir.passes.storage.empty_bounds import bound_empty_axes
from fgpt.ir.printer import show
from fgpt.ir.walk import map_bodies, map_statements


@dataclass(frozen=True)
class Plan:
    program: n.Program  # with Kernel, Region and Update statements
    routines: frozenset[str]  # the keys of the device routines
    verdicts: tuple[Verdict, ...]


def verdicts(program: n.Program, reorder: bool = False) -> tuple[Verdict, ...]:
    """For each loop and array statement: whether it is offloaded, and if not, why. Both targets have the same."""
    return plan(Runner(copy_program(program)), reorder=reorder).verdicts


def plan(run: Runner, resident: bool = False, reorder: bool = False) -> Plan:
    """Changes declarations in place."""
    run.each(bound_empty_axes, in_place=True)
    run.each(hoist_locals, run.flow)
    run.whole(merge_arguments, run.effects, in_place=True)
    # An array of unknown size stays on the host, which is too dear a price for a suspicion.
    find_true_sizes(run, only_evident=True)
    run.each(Overruns(run.effects).with_stops, True)
    planner = _Program(run.program, resident, reorder)
    run.dump.write("prepare_offload", lambda: show(planner.prepared.program))
    planned = planner.plan()
    run.dump.write("plan_offload", lambda: "\n".join(f"{v.pos}: {v.place} {v.reason}" for v in planned.verdicts))
    return planned


class _Program:
    def __init__(self, program: n.Program, resident: bool, reorder: bool) -> None:
        self.original, self.resident, self.reorder = program, resident, reorder
        prepared = prepare(program)
        effects = analyse(prepared.program).effects
        self.detours = Detours(effects, prepared.frozen)
        self.serial = prepared.frozen | serial_procedures(prepared, effects)
        self.serial |= dict.fromkeys(self.detours.procedures, "only kernels call it")
        procedures = prepared.program.procedures | self.detours.procedures
        self.order = [*self.detours.procedures, *effects.order]
        self.order.sort(key=lambda key: effects.order.index(original(key)))  # callees first, also those of trials
        self.prepared = replace(prepared, program=replace(prepared.program, procedures=procedures))
        analyses = analyse(self.prepared.program)
        self.effects, self.dependences = analyses.effects, analyses.dependences
        self.touches = Touches(self.effects, prepared.program)
        self.routines = Routines(self.prepared, self.touches, analyses.flow)
        self.called = {key for keys in self.effects.calls.values() for key in keys} | self.prepared.indirect
        self.said: dict[str, dict[Position, Verdict]] = {}
        self.gapless: dict[str, list[n.Symbol]] = {}  # the assumed-shape dummies that directives name

    def plan(self) -> Plan:
        prepared = self.prepared.program
        changed = {key: new for key in self.order if (new := self._procedure(prepared.procedures[key]))}
        families = {family(prepared, procedure) for procedure in changed.values()}
        procedures = {}
        for key, procedure in self.original.procedures.items():
            if family(prepared, procedure) in families:
                procedure = with_plain_loops(changed.get(key, prepared.procedures[key]))
            if key in changed or self.touches.procedures[key].launches:
                procedure = replace(with_plain_loops(procedure), pure=False)
            procedures[key] = procedure
        made = [routine for routine in self.routines.made.values() if isinstance(routine, Routine)]
        reached = self._reached(procedures | {routine.procedure.key: routine.procedure for routine in made})
        routines = [routine for routine in made if routine.procedure.key in reached]
        on_device = {original(routine.source.key) for routine in routines}
        dropped = {key for key, p in procedures.items() if {key, p.host} & (on_device - reached)}
        there = dropped | (on_device - self._reached(procedures | {r.procedure.key: r.procedure for r in made}, False))
        found = [v for key in procedures for v in self._verdicts(key, key in on_device, key in there)]
        taken = {*self.original.modules, *(p.name for p in procedures.values() if not p.module)}
        final: dict[str, n.Procedure] = {}
        for key, procedure in procedures.items():
            if key not in dropped:
                final[key] = _commented(procedure, {v.pos: v for v in found if v.procedure == key})
            for routine in (routine for routine in routines if original(routine.source.key) == key):
                final[routine.procedure.key] = _named(routine, key in dropped, taken)
        for key, arrays in self.gapless.items():
            if key in final:
                fixed = key in self.original.entries or key in self.prepared.indirect
                final = with_contiguous_arguments(final, key, arrays, fixed, taken)
        keys = frozenset(routine.procedure.key for routine in routines)
        return Plan(replace(self.original, procedures=final), keys, tuple(found))

    def _procedure(self, procedure: n.Procedure) -> n.Procedure | None:
        """With its kernels and transfers; None if it has neither. Its callees have been planned."""
        key, new = procedure.key, procedure
        if key not in self.serial:
            planner = Planner(
                with_exchanges(procedure, self.touches), self.routines, self.dependences, self.detours, self.reorder
            )
            new, self.said[key] = planner.plan(), planner.verdicts
        touch = self.touches.summarise(new, self.prepared.frozen.get(key, ""))
        outside = list(touch.device) if key in self.called else []
        if self.resident and key in self.original.entries:
            held = [array for place in (*touch.device, *touch.host) for array in places.arrays_in(place)]
            outside = [array for array in dict.fromkeys(held) if self.touches.is_mappable(array)]
            if outside and (reason := touch.opaque or self.serial.get(key)):
                message = f"the arrays of {procedure.name} cannot stay on the device, because {reason}"
                raise refuse(procedure.pos, message, "Translate it without --resident.")
            for array in outside:  # it keeps these in step itself, also when another entry calls it
                touch.device[array] = touch.device.get(array, False) | touch.host.pop(array, False)
        if key in self.serial or not (outside or self.touches.of(new.body).device or build.contains(new, Kernel)):
            return None
        named = {*outside, *touch.device}
        self.gapless[key] = [s for s in new.args if places.is_assumed_shape(s) and n.Var(s) in named]
        return place_data(new, self.touches, self.dependences.flow, outside)

    def _reached(self, procedures: dict[str, n.Procedure], again: bool = True) -> set[str]:
        """Without `again`, only as long as no trial fails."""

        def running(stmt: n.Stmt) -> n.Stmt | n.Body:
            return (
                stmt.launch.loop if isinstance(stmt, Kernel) else () if isinstance(stmt, Again) and not again else stmt
            )

        reached: set[str] = set()
        pending = [*self.original.entries, *self.prepared.indirect]
        while pending:
            if (key := pending.pop()) not in reached:
                reached.add(key)
                run = map_statements(procedures[key].body, running)
                pending += callees((run, sizes(declared_symbols(procedures[key]))))
        return reached

    def _verdicts(self, key: str, on_device: bool, only_there: bool) -> list[Verdict]:
        loops = loops_of(self.original.procedures[key].body)
        if only_there:
            found = {stmt.pos: Verdict(key, stmt.pos, IN_KERNEL) for stmt in loops if on_device}
        else:
            reason = self.serial.get(key, "it lists its elements one by one")
            # The planner has also spoken of elemental calls, and of loops that were made of GOTOs.
            found = {stmt.pos: Verdict(key, stmt.pos, HOST, reason) for stmt in loops} | self.said.get(key, {})
        return [found[pos] for pos in sorted(found)]


def _named(routine: Routine, replaces: bool, taken: set[str]) -> n.Procedure:
    """It keeps the source's name where that is free and no other program unit can mean the source by it."""
    procedure, name = routine.procedure, f"{routine.source.name}_device"
    if procedure.module:
        return procedure if replaces else replace(procedure, name=name)
    return replace(procedure, name=fresh(name, taken))


def _commented(procedure: n.Procedure, said: dict[Position, Verdict]) -> n.Procedure:
    def body(statements: n.Body, outer: str) -> n.Body:
        out: list[n.Stmt] = []
        for stmt in statements:
            verdict = said.get(stmt.pos)
            reason = verdict.reason if verdict and not verdict.offloaded and stmt in loops_of((stmt,))[:1] else ""
            if reason and reason != outer:
                out.append(n.Comment(f"fgpt: {verdict}"))
            closed = isinstance(stmt, Kernel | Again | n.Where | n.Forall)
            out.append(stmt if closed else map_bodies(stmt, lambda inner: body(inner, reason or outer)))  # noqa: B023
        return tuple(out)

    return replace(procedure, body=body(procedure.body, "")) if said else procedure
