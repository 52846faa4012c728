"""The passes, in order, that bring a program to the plain form that the array backends start from.

What is left: assignments, WHERE, IF, counted and open loops without jumps, calls of known procedures,
allocation, STOP and I/O, on variables of intrinsic types that share no storage.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

from fgpt.ir import build
from fgpt.ir import nodes as n
from fgpt.ir.analysis.dependence import Dependences, LoopClass
from fgpt.ir.analysis.directives import Directives, find_directives
from fgpt.ir.analysis.effects import Effects
from fgpt.ir.analysis.flow import Flow
from fgpt.ir.declarations import copy_program
from fgpt.ir.errors import Position, Problem, Refusal
from fgpt.ir.passes.arguments.overlapping import follow_overlap
from fgpt.ir.passes.arguments.repeated import merge_twins
from fgpt.ir.passes.arguments.sequence import check_views, conform_arguments
from fgpt.ir.passes.calls.by_value import end_program, fix_arguments, separate_presence, track_presence
from fgpt.ir.passes.calls.functions import separate_calls
from fgpt.ir.passes.calls.internal_procedures import lift_internal_procedures
from fgpt.ir.passes.calls.optional_guards import guard_optionals
from fgpt.ir.passes.calls.presence import split_elemental_calls, track_allocation
from fgpt.ir.passes.calls.procedure_variables import remove_procedure_variables
from fgpt.ir.passes.checks.subscripts import check_subscripts
from fgpt.ir.passes.checks.unset import mark_unset
from fgpt.ir.passes.control.associate import remove_associate
from fgpt.ir.passes.control.constructs import hoist_block_locals, remove_forall, remove_select
from fgpt.ir.passes.control.gotos import structure_gotos
from fgpt.ir.passes.control.jumps import remove_jumps
from fgpt.ir.passes.derivatives.solvers import Solvers, mark_solvers
from fgpt.ir.passes.loops.counters import expose_subscripts, isolate_counters
from fgpt.ir.passes.storage.allocation import simplify_allocation
from fgpt.ir.passes.storage.bounds import mark_changing_bounds, require_lower_bounds, track_lower_bounds
from fgpt.ir.passes.storage.caller_allocated import mark_foreign
from fgpt.ir.passes.storage.classes import remove_classes
from fgpt.ir.passes.storage.common_blocks import remove_overlays
from fgpt.ir.passes.storage.component_moves import drop_needless_moves, hoist_moves
from fgpt.ir.passes.storage.overruns import follow_overruns
from fgpt.ir.passes.storage.padding import pad_lists
from fgpt.ir.passes.storage.pointers import own_pointers, remove_pointers
from fgpt.ir.passes.storage.records import split_records
from fgpt.ir.passes.storage.static_locals import save_static_locals
from fgpt.ir.passes.storage.tables import merge_tables
from fgpt.ir.passes.storage.tunable import make_tunable
from fgpt.ir.walk import statements
from fgpt.options import Options


@dataclass(frozen=True)
class Lowered:
    program: n.Program
    loops: dict[tuple[str, str], LoopClass]  # by procedure key and loop name
    declared: dict[n.Symbol, tuple[n.Dim, ...]]  # the entries' argument bounds, before records were taken apart
    directives: dict[Position, Directives]
    jumping: n.Program  # while it still had EXIT, CYCLE and RETURN
    solvers: Solvers  # the loops that JAX differentiates at their solution, or not at all


def lower(program: n.Program, options: Options, for_jax: bool = False) -> Lowered:
    fortran = not options.reads_package  # Python has no storage to run over, and no variables without a value
    program = copy_program(build.each_procedure(program, merge_tables))
    program = _each(program, end_program, structure_gotos, remove_select, hoist_block_locals)
    directives = find_directives(program, options.implicit)
    program = make_tunable(program, options.tunable)
    program = remove_procedure_variables(remove_classes(program))
    mark_changing_bounds(program, Effects(program))
    program = own_pointers(remove_pointers(_with_effects(program, remove_associate)))
    program = remove_overlays(program)
    program = _with_effects(program, guard_optionals) if for_jax else program
    program = lift_internal_procedures(track_presence(program, Effects(program)))
    mark_changing_bounds(program, Effects(program))
    program = follow_overruns(program, vouch=True) if fortran else program
    mark_foreign(program, options.lower_bounds)
    effects = Effects(program)
    program = _each(track_lower_bounds(program, effects), simplify_allocation)
    program = _with_effects(program, remove_forall, split_elemental_calls, separate_calls)
    program = _each(_with_effects(program, fix_arguments), separate_presence)
    declared = {symbol: symbol.dims for key in program.entries for symbol in program.procedures[key].args}
    if (split := split_records(program, Effects(program))) is not program:
        program = _with_effects(_with_effects(split, drop_needless_moves), hoist_moves)
    program = _with_effects(program, track_allocation)
    program = _with_effects(program, pad_lists) if for_jax else program
    program = follow_overlap(program, Effects(program)) if fortran else program
    program = _with_effects(merge_twins(program, Effects(program)), conform_arguments)
    if fortran:
        program = save_static_locals(program, options.save_locals)
        program = program if options.zero_locals else mark_unset(program, Effects(program))
    flow = Flow(Effects(program))
    bounded = {
        key: require_lower_bounds(p, flow.procedure(p)[0], program)
        for key in program.entries
        for p in [program.procedures[key]]
    }
    program = replace(program, procedures=program.procedures | bounded)
    program = _each(program, partial(check_views, flow=flow), partial(isolate_counters, flow=flow))
    program = _with_effects(program, expose_subscripts)
    program, solvers = mark_solvers(program, directives) if for_jax else (program, {})
    dependences = Dependences(program, leftovers=True)
    loops = {
        (key, loop.name): dependences.classify(loop, procedure, directives.get(loop.pos, Directives()).independent)
        for key, procedure in program.procedures.items()
        for loop in statements(procedure.body)
        if isinstance(loop, n.Do | n.While)
    }
    checked = check_subscripts(program, dependences.effects, divisors=fortran)
    return Lowered(_each(checked, remove_jumps), loops, declared, directives, program, solvers)


def _each(program: n.Program, *passes: Callable[[n.Procedure], n.Procedure]) -> n.Program:
    """Apply passes to every procedure, and report the refusals of all together."""
    problems: list[Problem] = []

    def change(procedure: n.Procedure) -> n.Procedure:
        try:
            for step in passes:
                procedure = step(procedure)
        except Refusal as refusal:
            problems.extend(refusal.problems)
        return procedure

    program = build.each_procedure(program, change)
    if problems:
        raise Refusal(problems)
    return program


def _with_effects(program: n.Program, *passes: Callable[[n.Procedure, Effects], n.Procedure]) -> n.Program:
    effects = Effects(program)
    return _each(program, *(partial(step, effects=effects) for step in passes))  # type: ignore[call-arg]
