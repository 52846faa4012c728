"""The scope and the interface of a procedure, which callers need without its body."""

from __future__ import annotations

from dataclasses import replace

from fgpt.frontend.fortran import declarations, expressions, specification, syntax
from fgpt.frontend.fortran.entities import Declared, Missing, Routine
from fgpt.frontend.fortran.scopes import Context, Scope
from fgpt.frontend.fortran.syntax import Syntax, listed, name, rule
from fgpt.frontend.source.parse import parse
from fgpt.frontend.source.statement import Statement, Unit
from fgpt.frontend.source.text import is_assignment
from fgpt.ir import constants
from fgpt.ir import nodes as n
from fgpt.ir.errors import Problem, Refusal

ALTERNATE = "*"  # among a scope's dummies


def routines(unit: Unit, prefix: str, host: Scope | None) -> dict[str, Routine]:
    """A unit's procedure and its ENTRY points, by name."""
    main = Routine(prefix + unit.name, unit.name, unit.header, host, unit.statements, unit)
    found = {unit.name: main}
    for statement in unit.statements if unit.entries else ():
        if entry := entry_name(statement):
            found[entry] = Routine(prefix + entry, entry, statement, host, unit.statements, unit, primary=main)
    return found


def entry_name(statement: Statement) -> str:
    shape = syntax.outline(statement.text) if statement.text.lstrip()[:5].lower() == "entry" else ""
    return "" if is_assignment(shape) or ":" in shape else shape[5:].partition("(")[0]


class Header:
    """A SUBROUTINE, FUNCTION or ENTRY statement."""

    def __init__(self, statement: Statement | None) -> None:
        node: Syntax = statement and parse(statement, "spec")
        entry = rule(node) == "Entry_Stmt"
        parts: Syntax = (None, *node.items) if entry else node.items if node else (None, "", None, None)
        prefix, procedure, args, suffix = parts
        words = list(prefix.items) if prefix else []
        self.name = name(procedure)
        self.function = rule(node) == "Function_Stmt"
        self.prefixes = {name(word) for word in words if rule(word) == "Prefix_Spec"}
        self.type: Syntax = next((word for word in words if rule(word) != "Prefix_Spec"), None)
        self.dummies = [name(item) for item in listed(args)]
        result, self.binding = suffix.items if rule(suffix) == "Suffix" else (None, suffix)
        self.result = name(result or procedure)


def _source(routine: Routine) -> tuple[Header, list[Statement]]:
    """`MODULE PROCEDURE f` takes its header and its arguments' declarations from the interface."""
    kind = routine.unit.kind if routine.unit else ""
    if kind == "procedure" and routine.host and routine.host.host:
        interface = routine.host.interfaces.get(routine.name) or routine.host.host.find(routine.name)
        if not isinstance(interface, Routine):
            raise Context(routine.host, routine.header.pos).refuse(f"'{routine.name}' has no interface in the module")
        return Header(interface.header), interface.statements + routine.statements
    return Header(None if kind in ("program", "block data") else routine.header), routine.statements


def scope_of(routine: Routine) -> Scope:
    if routine.scope and routine.scope.pos.line:
        return routine.scope
    if routine.form == "statement":
        return _statement_scope(routine)
    assert routine.host
    header, statements = _source(routine)
    kind = "interface" if routine.form == "interface" else "procedure"
    scope = Scope(routine.host.library, kind, routine.key, routine.host, routine, pos=routine.header.pos)
    scope.primary = scope_of(routine.primary) if routine.primary else None
    scope.dummies = header.dummies
    _declare_header(scope, routine, header)
    for inner in routine.unit.contains if routine.unit else ():
        scope.names.update(routines(inner, routine.key + ".", scope))
    specification.read_unit(scope, statements)
    _share_results(scope, routine, header)
    routine.scope = scope
    return scope


def _headers(routine: Routine, own: Header) -> list[Header]:
    """Those of the procedure and of all its ENTRY points."""
    if not routine.unit or not routine.unit.entries:
        return [own]
    return [Header(routine.unit.header), *(Header(s) for s in routine.statements if entry_name(s))]


def _declare_header(scope: Scope, routine: Routine, own: Header) -> None:
    headers = _headers(routine, own)
    for header in headers:
        for dummy in header.dummies:
            if dummy != ALTERNATE:
                scope.declare(dummy, scope.pos).attributes["argument"] = ""
        if headers[0].function:
            result = scope.declare(header.result, scope.pos)
            result.type = header.type
            result.attributes["result"] = ""
    if routine.unit and routine.host and routine.host.kind == "global" and own.name:
        for header in headers:  # an external procedure knows itself
            itself = scope.library.external(header.name)
            if itself:
                scope.names.setdefault(header.name, itself)


def _share_results(scope: Scope, routine: Routine, own: Header) -> None:
    """The results of a function's ENTRY points are one variable, where their types agree."""
    headers = _headers(routine, own)
    if len(headers) > 1 and headers[0].function:
        mine = scope.declare(own.result, scope.pos)
        for header in headers:
            other = scope.declare(header.result, scope.pos)
            if declarations.declared_type(other) == declarations.declared_type(mine):
                scope.names[header.result] = mine


def _statement_scope(routine: Routine) -> Scope:
    scope, host = routine.scope, routine.host
    assert scope and host
    target = syntax.reference(parse(routine.header, "exec").items[0]) or []
    scope.dummies = [name(argument.node) for argument in target[0].lists[0]]
    for dummy in scope.dummies:
        entity, outer = scope.declare(dummy, routine.header.pos), host.find(dummy)
        entity.attributes["intent"] = "in"
        type = declarations.declared_type(outer if isinstance(outer, Declared) else entity)
        entity.symbol = n.Symbol(dummy, type, (), n.Storage.DUMMY, routine.key, intent="in", pos=entity.pos)
    scope.pos = routine.header.pos
    return scope


def signature(routine: Routine) -> n.Procedure:
    """The procedure without its body and locals."""
    if routine.signature is None:
        assert routine.host
        with routine.host.library.resolving(routine, routine.header.pos, f"the interface of '{routine.name}'"):
            routine.signature = _signature(routine)
    return routine.signature


def _signature(routine: Routine) -> n.Procedure:
    scope = scope_of(routine)
    assert routine.host
    pos = routine.header.pos
    statement = routine.form == "statement"
    header = Header(None) if statement else _source(routine)[0]
    first = Header(routine.primary.header) if routine.primary else header
    names = [dummy for dummy in scope.dummies if dummy != ALTERNATE]
    function = statement or first.function
    found: list[n.Symbol] = []
    problems: list[Problem] = []
    for variable in names + [header.result or routine.name] * function:
        try:
            scope.lookup(variable)
            found.append(declarations.symbol(scope.declare(variable, pos)))
        except Refusal as refusal:
            problems += refusal.problems
    if problems:
        raise Refusal(problems)
    result = found.pop() if function else None
    if ALTERNATE in scope.dummies:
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


def _binding_label(cx: Context, header: Header) -> str | None:
    if not header.binding:
        return None
    label = header.binding.items[0]
    return str(constants.evaluate(expressions.lower(cx, label))).strip() if label else header.name


def interface_of(entity: Declared) -> n.Procedure | None:
    """The explicit interface of a dummy procedure, procedure pointer or external procedure."""
    if isinstance(entity.interface, str):
        return named_interface(Context(entity.scope, entity.pos), entity.interface)
    return signature(entity.interface) if entity.interface else None


def named_interface(cx: Context, interface: str) -> n.Procedure | None:
    found = cx.scope.find(interface)
    if isinstance(found, Routine):
        return signature(found)
    if isinstance(found, Declared):
        return interface_of(found)
    if isinstance(found, Missing):
        raise found.refusal
    raise cx.refuse(f"the interface '{interface}' is not declared", "Declare it, or USE its module.")
