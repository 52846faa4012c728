"""Large locals, which gfortran puts in static storage, where they keep their values between calls."""

from __future__ import annotations

from fgpt.ir import nodes as n
from fgpt.ir.passes.storage.static_locals import is_off_stack
from fgpt.replay.instrument.procedures import executable, is_pure
from fgpt.replay.instrument.workspace import Workspace


def save_large_locals(workspace: Workspace, program: n.Program) -> None:
    """Give them SAVE, without which the -finit flags would set them again at each call."""
    done = set()
    for procedure in program.procedures.values():
        found = workspace.unit(procedure)
        if not found or procedure.recursive or procedure.unit != "procedure" or is_pure(found[1]):
            continue
        copy, unit = found
        for symbol in procedure.locals:
            own = symbol.storage in (n.Storage.LOCAL, n.Storage.SAVED) and symbol is not procedure.result
            if own and not symbol.init and is_off_stack(symbol, False) and (unit, symbol.name) not in done:
                done.add((unit, symbol.name))
                first = [*executable(unit, program), unit.contains_statement or unit.end][0]
                copy.insert(first, [f"save {symbol.name}"])
