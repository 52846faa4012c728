"""Turns the notes on a declared name into a Symbol: its type, bounds, storage and initial value."""

from dataclasses import replace

import numpy as np

from fgpt.frontend.fortran import syntax
from fgpt.frontend.fortran.declarations import data, headers
from fgpt.frontend.fortran.names.scopes import Context, Declared, Missing, Routine, Scope
from fgpt.frontend.fortran.syntax import name, rule
from fgpt.frontend.fortran.types import specifiers, values
from fgpt.graphs import reached
from fgpt.ir import constants
from fgpt.ir import nodes as n
from fgpt.ir.build import ONE, add, integer
from fgpt.ir.passes.storage.static_locals import is_off_stack

_UNSUPPORTED = {"codimension": "coarray", "cray": "Cray pointer"}


def is_procedure(entity: Declared) -> bool:
    """Also true of a dummy argument that is called without being declared EXTERNAL."""
    if entity.symbol:
        return entity.symbol.type is n.PROCEDURE
    if entity.has("external"):
        return True
    return entity.name in entity.scope.dummies and not entity.dims and not entity.has("intent") and _is_called(entity)


def _is_called(entity: Declared) -> bool:
    inner = [e for e in entity.scope.names.values() if isinstance(e, Routine) and e.unit and e.host is entity.scope]
    scopes = [entity.scope, *(headers.scope_of(routine) for routine in inner)]
    return any(
        part.lists and not any(rule(argument.node) in syntax.RANGES for argument in part.lists[0])
        for scope in scopes
        if scope is entity.scope or entity.name not in scope.names and scope.find(entity.name) is entity
        for part in scope.references(entity.name)
    )


def symbol(entity: Declared) -> n.Symbol:
    library = entity.scope.library
    if entity.symbol is None or entity in library.failures:
        with library.resolving(entity, entity.pos, f"the declaration of '{entity.name}'"):
            _resolve(entity)
    assert entity.symbol
    return entity.symbol


def _resolve(entity: Declared) -> None:
    scope = entity.scope
    new = build(entity, scope.owner)
    new.storage = _storage(entity, new)
    if scope.primary and new.storage in (n.Storage.SAVED, n.Storage.PARAMETER):
        entity.symbol = symbol(scope.primary.declare(entity.name, entity.pos))
        return
    if new.storage is n.Storage.COMMON:
        new.owner = entity.attributes["common"]
    new.private = scope.kind == "module" and not scope.is_public(entity.name)
    entity.symbol = new  # before the initial value, which may ask for the symbol's own size or kind
    scope.library.declared[new] = entity
    initialise(entity, new)
    _check_bounds(Context(scope, entity.pos), new)
    data.apply(scope, entity.name)


def build(entity: Declared, owner: str) -> n.Symbol:
    """A symbol with all but its storage and initial value."""
    cx = Context(entity.scope, entity.pos)
    for attribute, what in _UNSUPPORTED.items():
        if entity.has(attribute):
            raise cx.unsupported(f"the {what} '{entity.name}'")
    procedure = is_procedure(entity)
    new = n.Symbol(
        entity.name,
        n.PROCEDURE if procedure else specifiers.declared_type(entity),
        specifiers.bounds(cx, entity.dims, entity.has("allocatable", "pointer")),
        owner=owner,
        intent=entity.attributes.get("intent"),
        optional=entity.has("optional"),
        by_value=entity.has("value"),
        allocatable=entity.has("allocatable"),
        pointer=entity.has("pointer"),
        lasting=entity.has("pointer") and entity.init is None,
        target=entity.has("target"),
        contiguous=entity.has("contiguous"),
        protected=entity.has("protected"),
        comment=entity.comment,
        pos=entity.pos,
    )
    if new.type.base is n.Base.CHARACTER and entity.has("allocatable", "pointer", "result") and _is_assumed(entity):
        hint = "Give it a length, or make it ALLOCATABLE with the length (:)."
        raise cx.refuse(f"'{entity.name}' takes its length from the caller, which cannot be translated here", hint)
    if procedure:
        new.interface = interface_of(entity)
        if new.interface:
            new.result_type = new.interface.result.type if new.interface.result else None
        elif entity.type or _is_function(entity):
            new.result_type = specifiers.declared_type(entity)
    return new


def _is_assumed(entity: Declared) -> bool:
    """The IR has one spelling for the lengths `*` and `:`, and tells them apart by ALLOCATABLE and POINTER."""
    text = name(entity.length or entity.type).replace(" ", "")
    return "(*)" in text or "len=*" in text


def _is_function(entity: Declared) -> bool:
    """Whether an untyped dummy procedure is used in an expression."""
    statements = entity.scope.words.get(entity.name, ())
    called = any(f"call{entity.name}" in syntax.outline(statement.text) for statement in statements)
    return not called and _is_called(entity)


def is_automatic(new: n.Symbol) -> bool:
    parts = [new.type.length, *(bound for dim in new.dims for bound in (dim.lower, dim.upper))]
    return any(part is not None and constants.integer(part) is None for part in parts)


def _storage(entity: Declared, new: n.Symbol) -> n.Storage:
    scope = entity.scope
    if entity.has("parameter"):
        return n.Storage.PARAMETER
    if entity.name in scope.dummies:
        return n.Storage.DUMMY
    if entity.has("common"):
        return n.Storage.COMMON
    if scope.kind == "module":
        return n.Storage.MODULE
    if entity.has("result", "argument"):
        return n.Storage.LOCAL
    group = equivalent_names(scope, entity.name)
    partners = [other for other in map(scope.names.get, group) if isinstance(other, Declared)]
    saved = any(other.has("save") or other.init for other in partners) or any(data.defines(scope, x) for x in group)
    in_common = any(other.has("common") for other in partners)
    lasts = scope.save_all and not is_automatic(new) or _links_entries(scope, new)
    return n.Storage.SAVED if saved or lasts and not in_common else n.Storage.LOCAL


def _links_entries(scope: Scope, new: n.Symbol) -> bool:
    """Whether one ENTRY can leave a value in it for another, as gfortran gives it static storage."""
    unit = scope.routine and scope.routine.unit
    if not unit or not unit.entries or "recursive" in headers.Header(unit.header).prefixes:
        return False
    return is_off_stack(new, scope.library.options.save_locals)


def equivalent_names(scope: Scope, variable: str) -> list[str]:
    """The variable, and all that EQUIVALENCE ties to it."""
    sets = [syntax.first_names(items) for _, items in scope.equivalences]
    return reached([variable], lambda known: [other for names in sets if known in names for other in names])


def _check_bounds(cx: Context, new: n.Symbol) -> None:
    if new.storage is n.Storage.DUMMY:
        return
    if any(dim.lower and not dim.upper for dim in new.dims):
        raise cx.refuse(f"'{new.name}' has an assumed shape or size, and is not a dummy argument here")
    if new.storage is not n.Storage.LOCAL and is_automatic(new):
        raise cx.refuse(f"the size of '{new.name}' must be constant", "Use named constants, or make it ALLOCATABLE.")


def initialise(entity: Declared, new: n.Symbol) -> None:
    cx = Context(entity.scope, entity.pos)
    if entity.init is None:
        if entity.has("enumerator"):
            before = constants.integer(n.Var(symbol(entity.after))) if entity.after else -1
            new.init = integer((before or 0) + 1)
        elif entity.has("parameter"):
            raise cx.refuse(f"the named constant '{new.name}' has no value")
        return
    value = cx.lower(entity.init)
    if new.pointer:
        if not values.is_null(value):
            raise cx.unsupported(f"the initial target of the pointer '{new.name}'")
        return
    value = values.convert(cx, value, new.type)
    known = constants.evaluate(value)
    if known is None:
        raise cx.refuse(f"the initial value of '{new.name}' is not a constant that can be evaluated")
    if new.type.base is n.Base.CHARACTER and new.type.length is None:
        text = known if isinstance(known, str) else next(iter(known.flat), "")
        new.type = replace(new.type, length=integer(len(text)))
    if value.rank == new.rank and entity.has("parameter") and any(dim.assumed_size for dim in new.dims):
        ends = (add(dim.lower or ONE, size - 1) for dim, size in zip(new.dims, np.shape(known), strict=True))
        new.dims = tuple(n.Dim(dim.lower, end) for dim, end in zip(new.dims, ends, strict=True))
    if value.rank and getattr(known, "shape", None) != values.declared_shape(new):
        raise cx.refuse(f"the initial value of '{new.name}' has another shape than '{new.name}'")
    new.init = value


def interface_of(entity: Declared) -> n.Procedure | None:
    """The explicit interface of a dummy procedure, procedure pointer or external procedure."""
    if isinstance(entity.interface, str):
        return named_interface(Context(entity.scope, entity.pos), entity.interface)
    return entity.scope.library.signature(entity.interface) if entity.interface else None


def named_interface(cx: Context, interface: str) -> n.Procedure | None:
    found = cx.scope.find(interface)
    if isinstance(found, Routine):
        return cx.library.signature(found)
    if isinstance(found, Declared):
        return interface_of(found)
    if isinstance(found, Missing):
        raise found.refusal
    raise cx.refuse(f"the interface '{interface}' is not declared", "Declare it, or USE its module.")
