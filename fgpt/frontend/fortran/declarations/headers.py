"""A procedure's header, and the scope that it opens."""

from fgpt.frontend.fortran import syntax
from fgpt.frontend.fortran.names import specification
from fgpt.frontend.fortran.names.scopes import Context, Declared, Routine, Scope
from fgpt.frontend.fortran.syntax import Syntax, listed, name, rule
from fgpt.frontend.fortran.types import specifiers
from fgpt.frontend.source.parse import parse
from fgpt.frontend.source.statement import Statement, Unit
from fgpt.frontend.source.text import is_assignment
from fgpt.ir import nodes as n

ALTERNATE = "*"  # among a scope's dummies


def routines(unit: Unit, prefix: str, host: Scope | None) -> dict[str, Routine]:
    """A unit's procedure and its ENTRY points, by name."""
    main = Routine(prefix + unit.name, unit.name, unit.header, host, unit)
    found = {unit.name: main}
    for statement in unit.statements if unit.entries else ():
        if entry := entry_name(statement):
            found[entry] = Routine(prefix + entry, entry, statement, host, unit, primary=main)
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


def source(routine: Routine) -> tuple[Header, list[Statement]]:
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
    header, statements = source(routine)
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


def _all(routine: Routine, own: Header) -> list[Header]:
    """Those of the procedure and of all its ENTRY points."""
    if not routine.unit or not routine.unit.entries:
        return [own]
    return [Header(routine.unit.header), *(Header(s) for s in routine.statements if entry_name(s))]


def _declare_header(scope: Scope, routine: Routine, own: Header) -> None:
    every = _all(routine, own)
    for header in every:
        for dummy in header.dummies:
            if dummy != ALTERNATE:
                scope.declare(dummy, scope.pos).attributes["argument"] = ""
        if every[0].function:
            result = scope.declare(header.result, scope.pos)
            result.type = header.type
            result.attributes["result"] = ""
    if routine.unit and routine.host and routine.host.kind == "global" and own.name:
        for header in every:  # an external procedure knows itself
            itself = scope.library.external(header.name)
            if itself:
                scope.names.setdefault(header.name, itself)


def _share_results(scope: Scope, routine: Routine, own: Header) -> None:
    """The results of a function's ENTRY points are one variable, where their types agree."""
    every = _all(routine, own)
    if len(every) > 1 and every[0].function:
        mine = scope.declare(own.result, scope.pos)
        for header in every:
            other = scope.declare(header.result, scope.pos)
            if specifiers.declared_type(other) == specifiers.declared_type(mine):
                scope.names[header.result] = mine


def _statement_scope(routine: Routine) -> Scope:
    scope, host = routine.scope, routine.host
    assert scope and host
    target = syntax.reference(parse(routine.header, "exec").items[0]) or []
    scope.dummies = [name(argument.node) for argument in target[0].lists[0]]
    for dummy in scope.dummies:
        entity, outer = scope.declare(dummy, routine.header.pos), host.find(dummy)
        entity.attributes["intent"] = "in"
        type = specifiers.declared_type(outer if isinstance(outer, Declared) else entity)
        entity.symbol = n.Symbol(dummy, type, (), n.Storage.DUMMY, routine.key, intent="in", pos=entity.pos)
    scope.pos = routine.header.pos
    return scope
