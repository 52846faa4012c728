"""Turns the notes on a declared name into a Symbol: its type, bounds, storage and initial value."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from fgpt.frontend.fortran import data, expressions, records, signatures, syntax, values
from fgpt.frontend.fortran.entities import Declared, Routine, TypeDef
from fgpt.frontend.fortran.scopes import Context, Scope
from fgpt.frontend.fortran.syntax import Syntax, listed, name, rule
from fgpt.frontend.fortran.values import ONE
from fgpt.ir import constants, walk
from fgpt.ir import nodes as n
from fgpt.ir.build import add
from fgpt.ir.errors import Refusal
from fgpt.ir.passes.storage.static_locals import is_off_stack

_KINDS = {
    n.Base.INTEGER: (1, 2, 4, 8),
    n.Base.LOGICAL: (1, 2, 4, 8),
    n.Base.REAL: (4, 8),
    n.Base.COMPLEX: (4, 8),
    n.Base.CHARACTER: (1,),
}
_FIXED_TYPES = {
    "doubleprecision": n.REAL8,
    "doublecomplex": n.Type(n.Base.COMPLEX, 8),
    "byte": n.Type(n.Base.INTEGER, 1),
}
_UNSUPPORTED = {"codimension": "coarray", "cray": "Cray pointer"}


def checked_type(cx: Context, base: n.Base, kind: int | None) -> n.Type:
    """An intrinsic type of the given kind, or the default one."""
    if kind is None:
        floating = base in (n.Base.REAL, n.Base.COMPLEX)
        kind = cx.library.options.default_real if floating else 1 if base is n.Base.CHARACTER else 4
    if kind not in _KINDS[base]:
        kinds = ", ".join(map(str, _KINDS[base]))
        raise cx.refuse(f"{base.value} of kind {kind} cannot be translated", f"Use one of the kinds {kinds}.")
    return n.Type(base, kind)


def type_of(cx: Context, spec: Syntax, length: Syntax = None) -> n.Type:
    """The type that a type specification names. `length` is that of `name*length`."""
    if rule(spec) != "Intrinsic_Type_Spec":
        word, inner = spec.items if rule(spec) == "Declaration_Type_Spec" else ("TYPE", spec)
        if rule(inner) == "Intrinsic_Type_Spec":
            return type_of(cx, inner, length)
        if rule(inner) == "Derived_Type_Spec":
            raise cx.unsupported("a parameterised derived type")
        derived = None if str(inner) == "*" else records.named(cx, name(inner))
        return n.Type(n.Base.DERIVED, derived=derived, polymorphic=word.upper() == "CLASS")
    word, selector = spec.items[0].lower().replace(" ", ""), spec.items[1]
    if word in _FIXED_TYPES:
        return _FIXED_TYPES[word]
    base = n.Base(word)
    if base is n.Base.CHARACTER:
        size, kind = selector.items if rule(selector) == "Char_Selector" else (selector and selector.items[1], None)
        type = checked_type(cx, base, kind and expressions.constant_integer(cx, kind))
        return replace(type, length=_length(cx, length or size))
    if length or selector and selector.items[0] == "*":
        size = expressions.constant_integer(cx, length or selector.items[1])
        return checked_type(cx, base, size // 2 if base is n.Base.COMPLEX else size)
    return checked_type(cx, base, selector and expressions.constant_integer(cx, selector.items[1]))


def _length(cx: Context, node: Syntax) -> n.Expr | None:
    if node is None:
        return ONE
    node = node.items[1] if rule(node) == "Char_Length" else node
    return None if rule(node) == "Type_Param_Value" else expressions.integer(cx, node)


def implicit_type(cx: Context, variable: str) -> n.Type | None:
    """None under IMPLICIT NONE."""
    if found := cx.scope.implicit_rule(variable):
        return found[1] and type_of(Context(found[0], cx.pos), found[1])
    return checked_type(cx, n.Base.INTEGER if "i" <= variable[0] <= "n" else n.Base.REAL, None)


def declared_type(entity: Declared) -> n.Type:
    cx = Context(entity.scope, entity.pos)
    if entity.symbol and entity.symbol.type is not n.PROCEDURE:
        return entity.symbol.type
    if entity.has("enumerator"):
        return n.INTEGER
    type = type_of(cx, entity.type, entity.length) if entity.type else implicit_type(cx, entity.name)
    if type is None:
        raise cx.refuse(f"'{entity.name}' has no type", "Declare its type.")
    return type


def index_type(cx: Context, variable: str) -> n.Type:
    """The type that a statement's own index takes from the name outside it."""
    entity = cx.scope.find(variable)
    type = declared_type(entity if isinstance(entity, Declared) else Declared(variable, cx.scope, cx.pos))
    if type.base is not n.Base.INTEGER:
        raise cx.refuse(f"the index '{variable}' must be an integer")
    return type


def check_scope(scope: Scope) -> None:
    """Refuse what matters in a procedure or BLOCK even if no statement uses it."""
    if scope.unreadable:
        raise Refusal(problem for _, refusal in scope.unreadable for problem in refusal.problems)
    for entity in list(scope.names.values()):
        if isinstance(entity, Declared) and rule(entity.type) == "Declaration_Type_Spec" and not entity.has("pointer"):
            definition = scope.find(name(entity.type.items[1]))
            if isinstance(definition, TypeDef):
                records.refuse_final(definition)


def bounds(cx: Context, node: Syntax, deferred: bool = False) -> tuple[n.Dim, ...]:
    def lower(item: Syntax) -> n.Expr:
        return expressions.integer(cx, item) if item else ONE

    if rule(node) == "Assumed_Size_Spec":
        return *bounds(cx, node.items[0]), n.Dim(lower(node.items[1]), None, True)
    dims: list[n.Dim] = []
    for item in listed(node):
        if rule(item) == "Assumed_Size_Spec":
            dims += bounds(cx, item)
            continue
        first, last = item.items
        dims.append(n.Dim() if deferred else n.Dim(lower(first), last and expressions.integer(cx, last)))
    return tuple(dims)


def is_procedure(entity: Declared) -> bool:
    """Also true of a dummy argument that is called without being declared EXTERNAL."""
    if entity.symbol:
        return entity.symbol.type is n.PROCEDURE
    if entity.has("external"):
        return True
    return entity.name in entity.scope.dummies and not entity.dims and not entity.has("intent") and _is_called(entity)


def _is_called(entity: Declared) -> bool:
    inner = [e for e in entity.scope.names.values() if isinstance(e, Routine) and e.unit and e.host is entity.scope]
    scopes = [entity.scope, *(signatures.scope_of(routine) for routine in inner)]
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
        n.PROCEDURE if procedure else declared_type(entity),
        bounds(cx, entity.dims, entity.has("allocatable", "pointer")),
        owner=owner,
        intent=entity.attributes.get("intent"),
        optional=entity.has("optional"),
        by_value=entity.has("value"),
        allocatable=entity.has("allocatable"),
        pointer=entity.has("pointer"),
        target=entity.has("target"),
        contiguous=entity.has("contiguous"),
        protected=entity.has("protected"),
        comment=entity.comment,
        pos=entity.pos,
    )
    if new.type.base is n.Base.CHARACTER and entity.has("allocatable", "pointer", "result") and _is_assumed(entity):
        hint = "Give it a length, or make it ALLOCATABLE with the length (:)."
        raise cx.refuse(f"'{entity.name}' takes its length from the caller, which cannot be translated here", hint)
    if any(walk.find((new.dims, new.type.length), n.Binding)):
        raise cx.refuse(f"the size of '{entity.name}' comes from a type-bound function", "Make it ALLOCATABLE.")
    if procedure:
        new.interface = signatures.interface_of(entity)
        if new.interface:
            new.result_type = new.interface.result.type if new.interface.result else None
        elif entity.type or _is_function(entity):
            new.result_type = declared_type(entity)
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
    group = [scope.names.get(other) for other in equivalent_names(scope, entity.name)]
    partners = [other for other in group if isinstance(other, Declared)]
    saved = any(other.has("save") or other.init for other in partners) or any(
        data.defines(scope, other) for other in equivalent_names(scope, entity.name)
    )
    in_common = any(other.has("common") for other in partners)
    lasts = scope.save_all and not is_automatic(new) or _links_entries(scope, new)
    return n.Storage.SAVED if saved or lasts and not in_common else n.Storage.LOCAL


def _links_entries(scope: Scope, new: n.Symbol) -> bool:
    """Whether one ENTRY can leave a value in it for another, as gfortran gives it static storage."""
    unit = scope.routine and scope.routine.unit
    if not unit or not unit.entries or "recursive" in signatures.Header(unit.header).prefixes:
        return False
    return is_off_stack(new, scope.library.options.save_locals)


def equivalent_names(scope: Scope, variable: str) -> list[str]:
    """The variable, and all that EQUIVALENCE ties to it."""
    sets = [
        [part.name for item in items for part in (syntax.reference(item) or [])[:1]] for _, items in scope.equivalences
    ]
    found = [variable]
    for known in found:
        found += dict.fromkeys(other for names in sets if known in names for other in names if other not in found)
    return found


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
            new.init = values.integer((before or 0) + 1)
        elif entity.has("parameter"):
            raise cx.refuse(f"the named constant '{new.name}' has no value")
        return
    value = expressions.lower(cx, entity.init)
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
        new.type = replace(new.type, length=values.integer(len(text)))
    if value.rank == new.rank and entity.has("parameter") and any(dim.assumed_size for dim in new.dims):
        ends = (add(dim.lower or ONE, size - 1) for dim, size in zip(new.dims, np.shape(known), strict=True))
        new.dims = tuple(n.Dim(dim.lower, end) for dim, end in zip(new.dims, ends, strict=True))
    if value.rank and getattr(known, "shape", None) != values.declared_shape(new):
        raise cx.refuse(f"the initial value of '{new.name}' has another shape than '{new.name}'")
    new.init = value
