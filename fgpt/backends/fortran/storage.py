"""What a program owes to the way gfortran stores its variables, written out so that other flags and tools keep it."""

from fgpt.ir import nodes as n
from fgpt.ir.declarations import copy_program
from fgpt.ir.passes.checks.statuses import remove_statuses
from fgpt.ir.passes.runner import Runner
from fgpt.ir.passes.storage.bounds import mark_changing_bounds
from fgpt.ir.passes.storage.overruns import follow_overruns
from fgpt.ir.passes.storage.static_locals import save_static_locals, zero_locals
from fgpt.options import Options


def start(program: n.Program, options: Options) -> Runner:
    """On a copy whose locals have SAVE where gfortran keeps them: -fopenacc and -fopenmp put others on the stack."""
    run = Runner(program, options.dump_ir)
    run.whole(copy_program)
    run.whole(remove_statuses)
    run.whole(save_static_locals, options.save_locals, in_place=True)
    if options.zero_locals:
        run.whole(zero_locals)
    return run


def find_true_sizes(run: Runner, only_evident: bool = False) -> None:
    """For targets that copy an array by its declaration."""
    run.whole(mark_changing_bounds, run.effects, in_place=True)
    run.whole(follow_overruns, False, only_evident, in_place=True)
