"""The procedures that a name or a binding can stand for."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

from fgpt.frontend.fortran.calls import arguments, standins
from fgpt.frontend.fortran.declarations import records, signatures, symbols
from fgpt.frontend.fortran.names.scopes import Builtin, Context, Declared, Entity, Generic, Missing, Resolver, Routine
from fgpt.frontend.fortran.types import specifiers, values
from fgpt.ir import nodes as n
from fgpt.ir.errors import refuse


@dataclass(frozen=True)
class Target:
    """A procedure that a call might mean."""

    name: str
    callee: Callable[[], n.Expr]  # asked only of the one chosen: the others need no source
    interface: n.Procedure | None
    passed: tuple[int, n.Expr] | None = None
    explicit: bool = True
    result: n.Type | None = None  # as the caller declares it, without an interface


Candidate = Callable[[], Target]


def is_external(entity: Declared) -> bool:
    """Whether it names a fixed procedure, as opposed to a variable, a dummy procedure or a procedure pointer."""
    return entity.has("external", "intrinsic") and not entity.has("argument", "pointer", "result")


def of_routine(cx: Context, routine: Routine) -> Target:
    return Target(routine.name, lambda: refer(cx, routine), signatures.signature(routine))


def of_variable(variable: n.Expr, symbol: n.Symbol, interface: n.Procedure | None) -> Target:
    return Target(symbol.name, lambda: variable, interface, None, interface is not None, symbol.result_type)


def _external_target(cx: Context, name: str, entity: Declared | None, function: bool) -> Target:
    declared = entity and symbols.interface_of(entity)
    routine = cx.library.external(name)
    if routine is None:
        raise standins.no_source(cx, name)
    if declared:
        return Target(name, lambda: refer(cx, routine, declared), declared)
    result = None
    if function:
        result = specifiers.declared_type(entity or Declared(name, cx.scope, cx.pos))
    return replace(of_routine(cx, routine), explicit=False, result=result)


def of_name(cx: Context, name: str, entity: Entity | None, function: bool) -> Target:
    if isinstance(entity, Missing):
        raise standins.no_source(cx, name, entity.refusal)
    if isinstance(entity, Routine):
        return of_routine(cx, entity)
    if isinstance(entity, Declared) and symbols.is_procedure(entity) and not is_external(entity):
        symbol = symbols.symbol(entity)
        return of_variable(n.Var(symbol), symbol, symbol.interface)
    if isinstance(entity, Declared) and entity.has("result") and entity.scope.routine:
        raise cx.refuse(f"'{name}' is the function's result, and not an array", "To recurse, give it a RESULT name.")
    if isinstance(entity, Declared) and (is_external(entity) or function and only_typed(entity)):
        return _external_target(cx, entity.name, entity, function)
    if entity is None:
        return _external_target(cx, name, None, function)
    raise cx.refuse(f"'{name}' is not {'an array or a function' if function else 'a subroutine'}")


def only_typed(entity: Declared) -> bool:
    return not entity.dims and not entity.init and not set(entity.attributes) - {"public", "private"}


def passed_object(
    cx: Context, interface: n.Procedure | None, attributes: dict[str, str], on: n.Expr
) -> tuple[int, n.Expr] | None:
    if "nopass" in attributes:
        return None
    names = [dummy.name for dummy in interface.args] if interface else []
    if not names or attributes.get("pass") and attributes["pass"] not in names:
        raise cx.refuse("this procedure has no argument for the object that it is called on", "Declare it NOPASS.")
    return names.index(attributes["pass"]) if attributes.get("pass") else 0, on


def _method_target(cx: Context, on: n.Expr, name: str) -> Target:
    assert on.type.derived
    method = records.method(cx.library.definitions[on.type.derived], name)
    if method is None:
        raise cx.refuse(f"{values.describe(on.type)} has no procedure '{name}'")
    home = Context(method.scope, method.pos)
    interface = symbols.named_interface(home, method.procedure)

    def callee() -> n.Expr:
        if on.type.polymorphic and "non_overridable" not in method.attributes:
            return n.Binding(on, name)
        return procedure_value(home, method.procedure, method.scope.find(method.procedure))

    return Target(name, callee, interface, passed_object(cx, interface, method.attributes, on))


def bound_interface(library: Resolver, type: n.DerivedType, name: str) -> n.Procedure | None:
    method = records.method(library.definitions[type], name)
    return symbols.named_interface(Context(method.scope, method.pos), method.procedure) if method else None


def specifics(cx: Context, name: str, function: bool) -> list[Candidate]:
    def candidate(generic: Generic, specific: str) -> Candidate:
        return lambda: of_name(Context(generic.scope, cx.pos), specific, generic.scope.find(specific), function)

    generics = [entity for entity in cx.scope.lookup(name) if isinstance(entity, Generic)]
    return [candidate(generic, specific) for generic in generics for specific in generic.specifics]


def bound_specifics(cx: Context, on: n.Expr, name: str) -> list[Candidate]:
    return [partial(_method_target, cx, on, specific) for specific in records.specifics(cx, on.type, name)]


def procedure_value(cx: Context, name: str, entity: Entity | None) -> n.Expr:
    """A procedure that is named without being called."""
    if isinstance(entity, Declared) and entity.has("intrinsic"):
        return refer(cx, standins.wrapper(cx, entity.name))
    if isinstance(entity, Routine | Missing) or isinstance(entity, Declared) and is_external(entity):
        return of_name(cx, name, entity, False).callee()
    if isinstance(entity, Builtin):
        raise cx.unsupported(f"'{name}'")
    raise cx.refuse(f"'{name}' is not a variable")


def refer(cx: Context, routine: Routine, declared: n.Procedure | None = None) -> n.ProcedureRef:
    """The procedure that a routine or its interface body stands for. An interface must be true to it."""
    if routine.form in ("interface", "separate"):
        separate = routine.form == "separate"
        module = routine.key.partition(".")[0]
        body = cx.library.separate(module, routine.name) if separate else cx.library.external(routine.name)
        if body:
            routine, declared = body, None if separate else signatures.signature(routine)
        elif not standins.replaced(cx.library, routine.name, routine.key):
            raise standins.no_source(cx, routine.name)
    if declared:
        actual = signatures.signature(routine)
        results = [p.result and (p.result.type, p.result.rank) for p in (declared, actual)]
        if not arguments.same_arguments(declared, actual) or results[0] != results[1]:
            hint = f"Make it agree with the procedure at {actual.pos}."
            raise refuse(declared.pos, f"this interface does not match '{routine.name}'", hint)
        if declared.bind_c != actual.bind_c:
            raise standins.no_source(cx, routine.name)
    known = cx.library.routines.setdefault(routine.key, routine)
    if known is not routine and known.unit:
        raise cx.unsupported(f"a second procedure named '{routine.key}'")
    return n.ProcedureRef(routine.key)
