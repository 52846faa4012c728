"""The passes, in order, that bring a program to the plain form that the array backends start from.

`fgpt.ir.forms` says what is left after each stage, and `tests/passes` shows what each pass does.
"""

from dataclasses import dataclass
from functools import cached_property, partial

from fgpt import progress
from fgpt.ir import forms
from fgpt.ir import nodes as n
from fgpt.ir.analysis.dependence import Dependences, LoopClass
from fgpt.ir.analysis.directives import Directives, directives_of, find_directives
from fgpt.ir.analysis.manager import Analyses, analyse
from fgpt.ir.declarations import copy_program
from fgpt.ir.errors import Position
from fgpt.ir.passes.arguments.boxes import follow_boxes
from fgpt.ir.passes.arguments.columns import pass_columns
from fgpt.ir.passes.arguments.overlapping import follow_overlap
from fgpt.ir.passes.arguments.packing import pack_arguments
from fgpt.ir.passes.arguments.repeated import merge_repeated_arguments
from fgpt.ir.passes.arguments.sequence import conform_arguments
from fgpt.ir.passes.calls.by_value import end_program, fix_arguments, separate_presence, track_presence
from fgpt.ir.passes.calls.functions import separate_calls
from fgpt.ir.passes.calls.internal_procedures import lift_internal_procedures
from fgpt.ir.passes.calls.optional_guards import guard_optionals
from fgpt.ir.passes.calls.optional_outputs import clear_optional_outputs
from fgpt.ir.passes.calls.order import order_operands
from fgpt.ir.passes.calls.presence import split_elemental_calls, track_allocation
from fgpt.ir.passes.calls.procedure_variables import remove_procedure_variables
from fgpt.ir.passes.checks.rooms import pass_rooms
from fgpt.ir.passes.checks.scratch import check_scratch
from fgpt.ir.passes.checks.statuses import remove_statuses
from fgpt.ir.passes.checks.subscripts import check_subscripts
from fgpt.ir.passes.checks.unset import mark_unset
from fgpt.ir.passes.control.associate import remove_associate
from fgpt.ir.passes.control.constructs import hoist_block_locals, remove_forall, remove_select
from fgpt.ir.passes.control.else_if_chains import close_chains
from fgpt.ir.passes.control.gotos import structure_gotos
from fgpt.ir.passes.control.jumps import remove_jumps
from fgpt.ir.passes.derivatives.smoothing import smooth_thresholds
from fgpt.ir.passes.derivatives.solvers import Solvers, mark_solvers
from fgpt.ir.passes.libraries.expansion import expand_libraries
from fgpt.ir.passes.loops.counters import expose_subscripts, isolate_counters, name_loops
from fgpt.ir.passes.loops.scatters import add_in_turn
from fgpt.ir.passes.pointers.owners import own_pointers
from fgpt.ir.passes.pointers.removal import remove_pointers
from fgpt.ir.passes.runner import Dump, Runner
from fgpt.ir.passes.sizes.lazy import fill_tables_first
from fgpt.ir.passes.sizes.lengths import hold_at_bounds
from fgpt.ir.passes.sizes.ragged import stack_components
from fgpt.ir.passes.storage.allocation import simplify_allocation
from fgpt.ir.passes.storage.bounds import mark_changing_bounds, require_lower_bounds, track_lower_bounds
from fgpt.ir.passes.storage.caller_allocated import mark_caller_allocated
from fgpt.ir.passes.storage.classes import remove_classes
from fgpt.ir.passes.storage.common_blocks import remove_common_blocks
from fgpt.ir.passes.storage.component_moves import drop_needless_moves, hoist_moves
from fgpt.ir.passes.storage.computed_sizes import compute_sizes
from fgpt.ir.passes.storage.empty_bounds import bound_empty_axes
from fgpt.ir.passes.storage.overruns import follow_overruns
from fgpt.ir.passes.storage.records import split_records
from fgpt.ir.passes.storage.static_locals import save_static_locals
from fgpt.ir.passes.storage.tables import merge_tables
from fgpt.ir.passes.storage.tunable import make_tunable
from fgpt.ir.passes.storage.views import check_view_arguments, write_through_views
from fgpt.ir.walk import loops_of
from fgpt.options import Options

Loops = dict[tuple[str, str], LoopClass]  # by procedure key and loop name


@dataclass(frozen=True)
class Lowered:
    program: n.Program
    loops: Loops
    declared: dict[n.Symbol, tuple[n.Dim, ...]]  # the entries' argument bounds, before records were taken apart
    directives: dict[Position, Directives]
    jumping: n.Program  # while it still had EXIT, CYCLE and RETURN
    solvers: Solvers  # the loops that JAX differentiates at their solution, or not at all
    dump: Dump  # for the backend's own steps

    @cached_property
    def analyses(self) -> Analyses:
        return analyse(self.program)


def lower(program: n.Program, options: Options, for_jax: bool = False) -> Lowered:
    with progress.stage("Lowering"):
        run = Runner(program, options.dump_ir)
        _structure(run)
        directives = find_directives(run.program, options.implicit, options.explicit)
        _make_direct(run, options, for_jax)
        run.whole(smooth_thresholds, run.flow, options.smooth, for_jax)
        _simplify_statements(run, options)
        declared = {symbol: symbol.dims for key in program.entries for symbol in run.program.procedures[key].args}
        _flatten(run, for_jax)
        _settle_storage(run, options)
        if for_jax:
            run.whole(hold_at_bounds, options.bounds)
        if not options.reads_package:
            run.whole(pass_rooms, run.effects)
        run.each(isolate_counters, run.flow, keep=True)
        run.each(expose_subscripts, run.effects, keep=True)
        run.whole(check_scratch, run.effects, in_place=True)
        solvers: Solvers = {}
        if for_jax:
            run.each(mark_solvers, run.effects, directives, solvers)
        # Loops are classified while their exits still show, and before any check can tie their trips together.
        jumping, loops = run.program, _classify(run, directives)
        run.whole(check_subscripts, run.effects, loops, not options.reads_package)
        run.each(remove_jumps)
        run.reach(forms.LOWERED)
    return Lowered(run.program, loops, declared, directives, jumping, solvers, run.dump)


def _structure(run: Runner) -> None:
    run.each(merge_tables)
    if not run.program.cache:  # which would make it this translation's own
        run.whole(copy_program)
    run.whole(remove_statuses)
    run.each(end_program)
    run.each(remove_select)
    run.each(structure_gotos)
    run.each(close_chains)
    run.each(bound_empty_axes, in_place=True)
    run.each(hoist_block_locals)
    run.each(name_loops)
    run.reach(forms.STRUCTURED)


def _make_direct(run: Runner, options: Options, for_jax: bool) -> None:
    run.whole(make_tunable, options.tunable, in_place=True)
    run.whole(compute_sizes, in_place=True)
    run.whole(remove_classes, in_place=True)
    run.whole(remove_procedure_variables, in_place=True)
    run.whole(mark_changing_bounds, run.effects, in_place=True)
    run.each(remove_associate, run.effects)
    run.whole(remove_pointers, in_place=True)
    run.whole(own_pointers, in_place=True)
    run.each(check_view_arguments, run.effects)
    run.each(write_through_views, run.effects)
    run.whole(remove_common_blocks, in_place=True)
    run.whole(expand_libraries, in_place=True)
    if for_jax:
        run.each(guard_optionals, run.effects)
    run.whole(track_presence, run.effects, in_place=True)
    run.whole(lift_internal_procedures, in_place=True)
    run.reach(forms.DIRECT)


def _simplify_statements(run: Runner, options: Options) -> None:
    run.whole(mark_changing_bounds, run.effects, in_place=True)
    if not options.reads_package:  # Python has no storage to run over
        run.whole(follow_overruns, True, in_place=True)
    run.whole(mark_caller_allocated, options.lower_bounds, in_place=True)
    run.whole(track_lower_bounds, run.effects, in_place=True)
    run.each(simplify_allocation)
    run.each(remove_forall, run.effects)
    if not options.reads_package:
        run.each(order_operands, run.effects)
    run.each(split_elemental_calls, run.effects)
    run.each(separate_calls, run.effects)
    run.each(pack_arguments, run.effects)
    run.each(add_in_turn, run.effects)
    run.each(fix_arguments, run.effects)
    run.each(separate_presence)


def _flatten(run: Runner, for_jax: bool) -> None:
    whole = run.program
    run.whole(split_records, run.effects, in_place=True)
    if run.program is not whole:
        run.whole(follow_boxes, run.effects)
        if for_jax:
            run.whole(stack_components, run.flow)
        run.each(drop_needless_moves, run.effects)
        run.each(hoist_moves, run.effects)
    run.reach(forms.FLAT)
    run.each(track_allocation, run.effects)
    if for_jax:
        run.whole(fill_tables_first)


def _settle_storage(run: Runner, options: Options) -> None:
    """Spell out what a program owes to gfortran's way of passing arguments and keeping locals."""
    fortran = not options.reads_package  # Python has no variables without a value
    if fortran:
        run.whole(follow_overlap, run.effects, True)
        run.each(write_through_views, run.effects)
    run.whole(merge_repeated_arguments, run.effects)
    run.whole(pass_columns, run.effects)
    run.each(conform_arguments, run.effects)
    run.each(clear_optional_outputs, run.flow)
    run.each(name_loops)  # those that passes have made since
    if fortran:
        run.whole(save_static_locals, options.save_locals, in_place=True)
    if fortran and not options.zero_locals:
        run.whole(mark_unset, run.effects, in_place=True)
    run.each(require_lower_bounds, run.flow)


def _classify(run: Runner, directives: dict[Position, Directives]) -> Loops:
    dependences = Dependences(run.program, run.effects, for_arrays=True)

    def classify(procedure: n.Procedure, given: dict[str, Directives]) -> Loops:
        return {
            (procedure.key, loop.name): dependences.classify(
                loop, procedure, given.get(loop.name, Directives()).independent
            )
            for loop in loops_of(procedure.body)
        }

    loops: Loops = {}
    for procedure in progress.track(run.program.procedures.values(), "classify_loops"):
        given = directives_of(procedure, directives)
        lists = sorted(map(str, dependences.lists.get(procedure.key, ())))
        loops |= run.effects.kept(procedure, f"loops {given} {lists}", partial(classify, procedure, given))
    run.dump.write("classify_loops", lambda: "\n".join(f"{key} {name}: {kind}" for (key, name), kind in loops.items()))
    return loops
