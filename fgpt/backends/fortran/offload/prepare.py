"""The form that planning starts from: no GOTO, ASSOCIATE, FORALL or host association."""

from collections import Counter
from dataclasses import dataclass, replace

from fgpt.backends.fortran.common_overruns import Overruns
from fgpt.backends.fortran.offload.automatic import with_automatic_arrays
from fgpt.backends.fortran.offload.columns import takes_columns_in_turn
from fgpt.backends.fortran.offload.places import is_contiguous
from fgpt.backends.fortran.offload.variables import is_local
from fgpt.ir import build, constants
from fgpt.ir import nodes as n
from fgpt.ir.analysis.directives import find_directives
from fgpt.ir.analysis.effects import Effects, callees
from fgpt.ir.analysis.flow import Flow
from fgpt.ir.analysis.liveness import liveness
from fgpt.ir.analysis.manager import analyse
from fgpt.ir.declarations import all_symbols, derived_types, sizes, with_own_symbols
from fgpt.ir.errors import Refusal, refuse
from fgpt.ir.passes.arguments.overlapping import follow_overlap
from fgpt.ir.passes.arguments.repeated import merge_repeated_arguments
from fgpt.ir.passes.calls.functions import unsteady_places
from fgpt.ir.passes.calls.internal_procedures import lift_internal_procedures
from fgpt.ir.passes.calls.presence import is_looped, split_calls
from fgpt.ir.passes.control.associate import remove_associate
from fgpt.ir.passes.control.constructs import remove_forall
from fgpt.ir.passes.control.gotos import structure_gotos
from fgpt.ir.passes.storage.bounds import mark_changing_bounds
from fgpt.ir.walk import calls, find, header, holds, last_name, map_statements, statements, substitute, symbols


@dataclass(frozen=True)
class Prepared:
    program: n.Program
    frozen: dict[str, str]  # the procedures that have no such form, and why
    indirect: set[str]  # those that may be called through an argument, a pointer or a binding


def family(program: n.Program, procedure: n.Procedure) -> str:
    """The key of the outermost procedure that contains it, or its own."""
    return family(program, program.procedures[procedure.host]) if procedure.host else procedure.key


def prepare(program: n.Program) -> Prepared:
    """Shares its symbols with `program`, whose procedures stay valid."""
    frozen: dict[str, str] = {}
    effects, indirect = analyse(program).effects, _indirect(program)

    def simplified(procedure: n.Procedure) -> n.Procedure:
        try:
            mark_changing_bounds(replace(program, procedures={procedure.key: procedure}), effects)
            if unsteady_places(procedure, effects):
                raise refuse(procedure.pos, f"a subscript in {procedure.name} has a function of what it changes", "")
            new = remove_forall(remove_associate(structure_gotos(procedure), effects), effects)
            return split_calls(new, effects, lambda call, _: is_looped(call, effects), _is_array_pointer)
        except Refusal as refusal:
            frozen[procedure.key] = refusal.problems[0].message
            return procedure

    new = build.each_procedure(program, simplified)
    vouched = {pos for pos, directives in find_directives(new).items() if directives.independent}

    def concurrent(stmt: n.Stmt) -> n.Stmt:
        return replace(stmt, concurrent=True) if isinstance(stmt, n.Do) and stmt.pos in vouched else stmt

    new = build.each_procedure(new, lambda p: replace(p, body=map_statements(p.body, concurrent)))
    inner = [procedure for procedure in new.procedures.values() if procedure.host]
    for procedure in inner:
        if _needs_its_host(procedure, new, indirect):
            frozen[procedure.key] = f"{procedure.name} shares variables with the procedure that contains it"
    families = {family(new, new.procedures[key]): reason for key, reason in frozen.items()}
    frozen = {key: families[top] for key, p in new.procedures.items() if (top := family(new, p)) in families}

    flow = analyse(new).flow
    new = build.each_procedure(new, lambda p: _with_own_work(p, new, flow) if p.host and p.key not in frozen else p)

    # gfortran packs what internal procedures share into one record, parts of which it then cannot map.
    def to_lift(procedure: n.Procedure) -> n.Procedure:
        if procedure.key in frozen:
            return replace(program.procedures[procedure.key], host="")
        return with_own_symbols(procedure) if procedure.host else procedure

    lifted = lift_internal_procedures(build.each_procedure(new, to_lift))
    for procedure in inner:
        for symbol in lifted.procedures[procedure.key].args[len(procedure.args) :] if procedure.pure else ():
            symbol.intent = "in"
    # Now that it needs nothing of its host, a statement function of an internal procedure can stand beside that.
    lifted = build.each_procedure(lifted, lambda p: replace(p, host=family(new, p)) if p.host else p)
    new = replace(program, procedures=lifted.procedures | {key: program.procedures[key] for key in frozen})
    effects = analyse(new).effects
    new = build.each_procedure(new, lambda p: p if p.key in frozen else with_automatic_arrays(p, effects))
    return Prepared(new, frozen, indirect)


def with_plain_loops(procedure: n.Procedure) -> n.Procedure:
    """Without DO CONCURRENT, in which there can be no directive, nor a call that leads to one."""
    body = map_statements(procedure.body, lambda s: replace(s, concurrent=False) if isinstance(s, n.Do) else s)
    return replace(procedure, body=body)


def _is_array_pointer(call: n.Node, actual: n.Expr) -> bool:
    """gfortran packs one even if it has no target, so the call has to be split on it."""
    symbol = last_name(actual)
    return bool(symbol and symbol.pointer and symbol.rank)


def _with_own_work(inner: n.Procedure, program: n.Program, flow: Flow) -> n.Procedure:
    """The host's counters and work variables that carry nothing into or out of an internal procedure become its own."""
    effects, host = flow.effects, program.procedures[inner.host]
    work = {s for s in effects.procedure(inner).writes if s in host.locals and is_local(s, host)}
    work -= {*flow.procedure(inner)[0], *symbols(host.equivalences)}
    work -= {s for s in work if s.allocatable or s.pointer or s.changing_bounds or s.type.derived or s.type.length}
    work -= {a.symbol for stmt in statements(inner.body) for a in effects.accesses(stmt) if a.expr is None}
    for caller in program.procedures.values():
        if work and inner.key in effects.calls[caller.key]:
            for stmt in statements(caller.body):
                if inner.key in callees(header(stmt)):
                    work -= {*liveness(flow, caller).after(stmt), *symbols(stmt)}
    own = {symbol: n.Var(replace(symbol, owner=inner.key)) for symbol in host.locals if symbol in work}
    return replace(inner, body=substitute(inner.body, own), locals=(*inner.locals, *(v.symbol for v in own.values())))


def _needs_its_host(procedure: n.Procedure, program: n.Program, indirect: set[str]) -> bool:
    host = program.procedures[procedure.host]
    shared = {s for s in (*host.args, host.result, *host.locals) if s and s.storage is not n.Storage.PARAMETER}
    calls_sibling = any(program.procedures[ref.key].host for ref in find(procedure.body, n.ProcedureRef))
    if procedure.key in indirect:
        return True
    if procedure.elemental and (calls_sibling or not shared.isdisjoint(symbols(procedure.body))):
        return True
    return any(stmt.namelist for stmt in find(procedure.body, n.Io))


def _indirect(program: n.Program) -> set[str]:
    found = {key for type in derived_types(program) for key in type.bindings.values() if key}
    found |= {ref.key for symbol in all_symbols(program) for ref in find(symbol.init, n.ProcedureRef)}
    bodies = [procedure.body for procedure in program.procedures.values()]
    passed = Counter[n.Expr](find(bodies, n.ProcedureRef)) - Counter(call.callee for call in calls(bodies))
    return found.union(callees([*passed])) & program.procedures.keys()


def serial_procedures(prepared: Prepared, effects: Effects) -> dict[str, str]:
    """Those that launch no kernels, and why. A kernel may still call them."""
    program, reasons = prepared.program, _sharing_storage(prepared.program, effects)
    for key, procedure in program.procedures.items():
        if procedure.elemental or key in effects.recursive:
            reasons[key] = f"{procedure.name} is {'elemental' if procedure.elemental else 'recursive'}"
        elif procedure.pure and (key in prepared.indirect or key in prepared.frozen):
            reasons[key] = f"{procedure.name} has to stay pure"
        for call, callee in effects.called((procedure.body, sizes((*procedure.args, *procedure.locals)))):
            if isinstance(call, n.FunctionCall):
                reasons.setdefault(callee.key, f"{callee.name} is a function")
        for loop in (loop for loop in find(procedure.body, n.Do) if holds(loop, n.Call)):
            in_turn = takes_columns_in_turn(loop, effects)
            for call, callee in effects.called(loop):
                if isinstance(call, n.Call) and (in_turn or _takes_a_column(call)):
                    reasons.setdefault(callee.key, f"{callee.name} is called for one column at a time")
    pending = list(reasons)
    while pending:
        caller = pending.pop()
        for key in effects.calls[caller]:
            if key not in reasons:
                reasons[key] = f"{reasons[caller]}, and calls {program.procedures[key].name}"
                pending.append(key)
    return reasons


def _sharing_storage(program: n.Program, effects: Effects) -> dict[str, str]:
    """The procedures whose arguments share storage: their loops only look independent."""
    found = [
        each.callee for each in Overruns(effects).of([p.body for p in program.procedures.values()]) if each.evident
    ]
    for specialised in (follow_overlap(program, effects), merge_repeated_arguments(program, effects)):
        copies = (key for key in specialised.procedures if key not in program.procedures)
        found += [program.procedures[key.partition("~")[0]] for key in copies]
    return {p.key: f"an argument of {p.name} shares its storage with another variable" for p in found}


def _takes_a_column(call: n.Call) -> bool:
    sections = [arg for arg in call.args if isinstance(arg, n.Index) and arg.rank and not is_contiguous(arg)]
    firsts = (section.subscripts[0] for section in sections)
    return any(isinstance(first, n.Expr) and not first.rank and constants.integer(first) is None for first in firsts)
