"""What is left that Tapenade would differentiate wrongly, and is therefore refused."""

from __future__ import annotations

from collections.abc import Collection, Iterator

from fgpt.backends.fortran.tapenade.dialect import split_callees
from fgpt.backends.fortran.tapenade.heads import is_continuous
from fgpt.backends.fortran.tapenade.records import has_allocatables
from fgpt.ir import nodes as n
from fgpt.ir import walk
from fgpt.ir.analysis.effects import Effects, is_internal_file
from fgpt.ir.errors import Problem, Refusal
from fgpt.ir.passes.copy import declared_symbols
from fgpt.ir.printer import show


def check(program: n.Program, differentiated: Collection[str]) -> None:
    effects = Effects(program)
    procedures = [program.procedures[key] for key in differentiated]
    split = {key for procedure in procedures for key in split_callees(procedure)}
    if problems := [problem for p in procedures for problem in _problems(p, effects, p.key in split)]:
        raise Refusal(problems)


def _problems(procedure: n.Procedure, effects: Effects, split: bool) -> Iterator[Problem]:
    for symbol in declared_symbols(procedure):
        if symbol.changing_bounds and symbol in effects.of(procedure.body).writes:
            message = f"Tapenade would save `{symbol.name}` with the wrong size: {procedure.name} changes its bound"
            yield Problem(symbol.pos, message, "Change a copy of that variable instead.")
    for symbol in walk.symbols(procedure.body) if split else ():
        if symbol in procedure.locals and not symbol.is_state and (symbol.allocatable or has_allocatables(symbol.type)):
            if symbol.type.base is not n.Base.CHARACTER:
                message = f"Tapenade cannot keep the allocatable `{symbol.name}` of {procedure.name} for the way back"
                hint = "Leave its input and output out with --ignore, and allocate what outlives it in a set-up entry."
                yield Problem(symbol.pos, message, hint)
    statements = list(walk.statements(procedure.body))
    written = {walk.root(s.get("unit")) for s in statements if _moves_reals(s, "write") and is_internal_file(s)}  # type: ignore[attr-defined, arg-type]
    for stmt in statements:
        if isinstance(stmt, n.Deallocate):
            hint = "Allocate it once, with the largest size that it needs: in a set-up entry, or as a local array."
            yield Problem(
                stmt.pos, f"this frees `{show(stmt.target)}`, which Tapenade cannot undo on the way back", hint
            )
        elif isinstance(stmt, n.Allocate) and stmt.target.type.derived and is_continuous(stmt.target.type):
            message = f"Tapenade does not clear the derivatives of `{show(stmt.target)}` when it is allocated"
            yield Problem(stmt.pos, message, "Allocate records in a set-up entry, or make them local variables.")
        elif isinstance(stmt, n.Io) and _moves_reals(stmt, "read") and is_internal_file(stmt):
            if walk.root(stmt.get("unit")) in written:
                yield Problem(stmt.pos, "a real that passes through text loses its derivative", "Assign it instead.")


def _moves_reals(stmt: n.Stmt, action: str) -> bool:
    if not isinstance(stmt, n.Io) or stmt.action != action:
        return False
    return any(is_continuous(item.type) for item in walk.find(stmt.items, n.Expr))
