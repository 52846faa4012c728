"""The interface of a procedure, which callers need without its body."""

from dataclasses import replace

from fgpt.frontend.fortran.declarations import headers, symbols
from fgpt.frontend.fortran.names import specification
from fgpt.frontend.fortran.names.scopes import Context, Resolver, Routine
from fgpt.ir import constants, walk
from fgpt.ir import nodes as n
from fgpt.ir.errors import Problem, Refusal


def signature(routine: Routine) -> n.Procedure:
    """The procedure without its body and locals."""
    if routine.signature is None:
        assert routine.host
        with routine.host.library.resolving(routine, routine.header.pos, f"the interface of '{routine.name}'"):
            routine.signature = _signature(routine)
    return routine.signature


def _signature(routine: Routine) -> n.Procedure:
    scope = headers.scope_of(routine)
    assert routine.host
    pos = routine.header.pos
    statement = routine.form == "statement"
    header = headers.Header(None) if statement else headers.source(routine)[0]
    first = headers.Header(routine.primary.header) if routine.primary else header
    names = [dummy for dummy in scope.dummies if dummy != headers.ALTERNATE]
    function = statement or first.function
    found: list[n.Symbol] = []
    problems: list[Problem] = []
    for variable in names + [header.result or routine.name] * function:
        try:
            scope.lookup(variable)
            found.append(symbols.symbol(scope.declare(variable, pos)))
        except Refusal as refusal:
            problems += refusal.problems
    if problems:
        raise Refusal(problems)
    result = found.pop() if function else None
    if headers.ALTERNATE in scope.dummies:
        found.append(n.Symbol("return_index", n.INTEGER, (), n.Storage.DUMMY, routine.key, intent="out", pos=pos))
    kind = routine.unit.kind if routine.unit else ""
    made = n.Procedure(
        routine.key,
        routine.name,
        tuple(found),
        result,
        unit=kind if kind in ("program", "block data") else "procedure",
        elemental="elemental" in first.prefixes,
        pure=bool(first.prefixes & {"pure", "elemental"}) and "impure" not in first.prefixes,
        recursive="recursive" in first.prefixes,
        bind_c=_binding_label(Context(scope, pos), header),
        doc="" if statement else specification.documentation(routine.header, routine.statements),
        pos=pos,
        end=routine.unit.end.pos if routine.unit else pos,
    )
    if routine.form == "interface":
        return made
    return replace(made, module=scope.module, host=routine.host.owner if routine.host.kind == "procedure" else "")


def _binding_label(cx: Context, header: headers.Header) -> str | None:
    if not header.binding:
        return None
    label = header.binding.items[0]
    return str(constants.evaluate(cx.lower(label))).strip() if label else header.name


def of_value(library: Resolver, value: n.Expr) -> n.Procedure | None:
    """Of a procedure, or of a variable that holds one."""
    if isinstance(value, n.ProcedureRef):
        return signature(library.routines[value.key])
    symbol = walk.last_name(value)
    return symbol.interface if symbol else None
