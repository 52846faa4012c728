"""What a program owes to the way gfortran stores its variables, written out so that other flags and tools keep it."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator

from fgpt.ir import constants, walk
from fgpt.ir import nodes as n
from fgpt.ir.analysis.effects import Effects, dummy_extents, pairs
from fgpt.ir.declarations import copy_program
from fgpt.ir.passes.storage.bounds import mark_changing_bounds
from fgpt.ir.passes.storage.overruns import follow_overruns
from fgpt.ir.passes.storage.static_locals import save_static_locals, zero_locals
from fgpt.options import Options


def with_lasting_locals(program: n.Program, options: Options) -> n.Program:
    """A copy in which the locals that gfortran keeps have SAVE: -fopenacc and -fopenmp would put them on the stack."""
    program = save_static_locals(copy_program(program), options.save_locals)
    return zero_locals(program) if options.zero_locals else program


def with_true_sizes(program: n.Program, only_evident: bool = False) -> n.Program:
    """For targets that copy an array by its declaration. Changes declarations in place."""
    mark_changing_bounds(program, Effects(program))
    return follow_overruns(program, only_evident=only_evident)


def common_overruns(procedures: Iterable[n.Procedure], effects: Effects) -> Iterator[tuple[n.Call, n.Symbol]]:
    """The calls in which a dummy evidently covers a member of a COMMON block and what follows it."""
    scopes: list[n.Module | n.Procedure] = [*effects.program.modules.values(), *effects.program.procedures.values()]
    followed = {member for scope in scopes for block in scope.commons for member in block.members[:-1]}
    for call in walk.find([procedure.body for procedure in procedures], n.Call) if followed else ():
        callee = effects.callee(call)
        for formal, actual in pairs(call, callee) if callee else ():
            if callee and (member := walk.root(actual)) and member in followed and formal.rank:
                wanted = (constants.integer(extent) or 0 for extent in dummy_extents(formal, call, callee))
                if math.prod(wanted) > math.prod(extent or 0 for extent in constants.shape(n.Var(member))):
                    yield call, member
