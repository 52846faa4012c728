"""What is left that Tapenade would differentiate wrongly, and is therefore refused."""

from collections.abc import Collection, Iterator
from dataclasses import replace

from fgpt.backends.fortran.common_overruns import Overruns
from fgpt.backends.fortran.tapenade.dialect import split_callees
from fgpt.backends.fortran.tapenade.heads import is_continuous
from fgpt.backends.fortran.tapenade.reallocation import repeated
from fgpt.backends.fortran.tapenade.records import has_allocatables
from fgpt.ir import nodes as n
from fgpt.ir import walk
from fgpt.ir.analysis.effects import Effects, callees, pairs
from fgpt.ir.declarations import declared_symbols
from fgpt.ir.errors import Problem, Refusal, refuse
from fgpt.ir.passes.storage.sharing import find_blocks, find_clusters
from fgpt.ir.printer import show


def check(program: n.Program, effects: Effects, differentiated: Collection[str]) -> None:
    procedures = [program.procedures[key] for key in differentiated]
    split = {key for procedure in procedures for key in split_callees(procedure)}
    problems = [problem for p in procedures for problem in _problems(p, effects, p.key in split)]
    punned = _punned(program)
    for stmt in walk.find([procedure.body for procedure in procedures] if punned else [], n.Stmt):
        written = (access.symbol for access in effects.accesses(stmt) if access.write and access.expr)
        for symbol in punned.intersection(written) if _varies(stmt, effects) else ():
            message = f"`{symbol.name}` shares its storage with a variable of another type, so its derivative is lost"
            problems.append(Problem(stmt.pos, message, "Give each its own storage."))
    if problems:
        raise Refusal(problems)


def check_commons(program: n.Program, effects: Effects, differentiated: Collection[str]) -> n.Program:
    """Where the sizes do not show whether a call overruns, the run stops if it does."""
    overruns, procedures = Overruns(effects), [program.procedures[key] for key in differentiated]
    for stmt in walk.statements(stmt for procedure in procedures for stmt in procedure.body):
        for found in (found for found in overruns.of(walk.header(stmt)) if found.evident):
            raise refuse(stmt.pos, str(found), "Tapenade cannot follow that. Make one call for each member.")
    return replace(program, procedures=program.procedures | {p.key: overruns.with_stops(p) for p in procedures})


def _problems(procedure: n.Procedure, effects: Effects, split: bool) -> Iterator[Problem]:
    for symbol in declared_symbols(procedure):
        if symbol.changing_bounds and symbol in effects.of(procedure.body).writes:
            message = f"Tapenade would save `{symbol.name}` with the wrong size: {procedure.name} changes its bound"
            yield Problem(symbol.pos, message, "Change a copy of that variable instead.")
    local = [s for s in walk.symbols(procedure.body) if split and s in procedure.locals and not s.is_state]
    for symbol in local:
        if (symbol.allocatable and symbol.type.base is not n.Base.CHARACTER) or has_allocatables(symbol.type):
            message = f"Tapenade cannot keep the allocatable `{symbol.name}` of {procedure.name} for the way back"
            hint = "Leave its input and output out with --ignore, and allocate what outlives it in a set-up entry."
            yield Problem(symbol.pos, message, hint)
    again, renewed = repeated(procedure), list[n.Expr]()
    for stmt in walk.statements(procedure.body):
        if isinstance(stmt, n.Deallocate):
            hint = "Allocate it once, with the largest size that it needs: in a set-up entry, or as a local array."
            message = f"this frees `{show(stmt.target)}`, which Tapenade cannot undo on the way back"
            yield Problem(stmt.pos, message, hint)
        elif isinstance(stmt, n.Allocate) and stmt.target.type.derived and is_continuous(stmt.target.type):
            message = f"Tapenade does not clear the derivatives of `{show(stmt.target)}` when it is allocated"
            yield Problem(stmt.pos, message, "Allocate records in a set-up entry, or make them local variables.")
        elif isinstance(stmt, n.Call) and (callee := effects.callee(stmt)):
            for actual in (actual for f, actual in pairs(stmt, callee) if f.allocatable and f.intent == "out"):
                outer = walk.root(actual) not in procedure.locals and _is_called_again(procedure, effects)
                if id(stmt) in again or actual in renewed or outer:
                    message = f"{callee.name} frees its result to allocate it again, which Tapenade cannot undo"
                    yield Problem(stmt.pos, message, "Declare the shape of the result, or allocate it in the caller.")
                renewed.append(actual)


def _is_called_again(procedure: n.Procedure, effects: Effects) -> bool:
    """Whether one call of an entry may run it more than once."""
    sites = [
        (caller, stmt)
        for caller in effects.program.procedures.values()
        for stmt in walk.statements(caller.body)
        if procedure.key in callees(walk.header(stmt))
    ]
    if len(sites) > 1 or procedure.key in effects.recursive:
        return True
    return any(id(stmt) in repeated(caller) or _is_called_again(caller, effects) for caller, stmt in sites)


def _punned(program: n.Program) -> set[n.Symbol]:
    """The real variables that share their storage with one of another type."""
    clusters = (cluster for block in find_blocks(program.scopes) for cluster in find_clusters(block))
    return {s for cluster in clusters if len({s.type for s in cluster}) > 1 for s in cluster if is_continuous(s.type)}


def _varies(stmt: n.Stmt, effects: Effects) -> bool:
    return any(not access.write and is_continuous(access.symbol.type) for access in effects.accesses(stmt))
