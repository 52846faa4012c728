"""The types, lengths and bounds that declarations specify."""

from dataclasses import replace

from fgpt.frontend.fortran.names.scopes import Context, Declared
from fgpt.frontend.fortran.syntax import Syntax, listed, name, rule
from fgpt.frontend.fortran.types import operands
from fgpt.ir import nodes as n
from fgpt.ir.build import ONE
from fgpt.ir.errors import Refusal

_KINDS = {
    n.Base.INTEGER: (1, 2, 4, 8),
    n.Base.LOGICAL: (1, 2, 4, 8),
    n.Base.REAL: (4, 8),
    n.Base.COMPLEX: (4, 8),
    n.Base.CHARACTER: (1,),
}
_TYPES = {(base, kind): n.Type(base, kind) for base, kinds in _KINDS.items() for kind in kinds}
_FIXED_TYPES = {
    "doubleprecision": n.REAL8,
    "doublecomplex": n.Type(n.Base.COMPLEX, 8),
    "byte": n.Type(n.Base.INTEGER, 1),
}


def checked_type(cx: Context, base: n.Base, kind: int | None) -> n.Type:
    """An intrinsic type of the given kind, or the default one."""
    if kind is None:
        floating = base in (n.Base.REAL, n.Base.COMPLEX)
        options = cx.library.options
        kind = options.default_real if floating else 1 if base is n.Base.CHARACTER else options.default_integer
    if kind not in _KINDS[base]:
        kinds = ", ".join(map(str, _KINDS[base]))
        raise cx.refuse(f"{base.value} of kind {kind} cannot be translated", f"Use one of the kinds {kinds}.")
    return _TYPES[base, kind]


def type_of(cx: Context, spec: Syntax, length: Syntax = None) -> n.Type:
    """The type that a type specification names. `length` is that of `name*length`."""
    if rule(spec) != "Intrinsic_Type_Spec":
        word, inner = spec.items if rule(spec) == "Declaration_Type_Spec" else ("TYPE", spec)
        if rule(inner) == "Intrinsic_Type_Spec":
            return type_of(cx, inner, length)
        if rule(inner) == "Derived_Type_Spec":
            raise cx.unsupported("a parameterised derived type")
        derived = None if str(inner) == "*" else cx.library.derived_type(cx, name(inner))
        return n.Type(n.Base.DERIVED, derived=derived, polymorphic=word.upper() == "CLASS")
    word, selector = spec.items[0].lower().replace(" ", ""), spec.items[1]
    if word in _FIXED_TYPES:
        return _FIXED_TYPES[word]
    base = n.Base(word)
    if base is n.Base.CHARACTER:
        size, kind = selector.items if rule(selector) == "Char_Selector" else (selector and selector.items[1], None)
        type = checked_type(cx, base, kind and operands.constant_integer(cx, kind))
        return replace(type, length=_length(cx, length or size))
    if length or selector and selector.items[0] == "*":
        size = operands.constant_integer(cx, length or selector.items[1])
        return checked_type(cx, base, size // 2 if base is n.Base.COMPLEX else size)
    return checked_type(cx, base, selector and operands.constant_integer(cx, selector.items[1]))


def _length(cx: Context, node: Syntax) -> n.Expr | None:
    if node is None:
        return ONE
    node = node.items[1] if rule(node) == "Char_Length" else node
    return None if rule(node) == "Type_Param_Value" else operands.integer(cx, node)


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
    if type is None and (absent := [problem for scope in cx.scope.chain() for problem in scope.absent]):
        raise Refusal(absent)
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


def bounds(cx: Context, node: Syntax, deferred: bool = False) -> tuple[n.Dim, ...]:
    def lower(item: Syntax) -> n.Expr:
        return operands.integer(cx, item) if item else ONE

    if rule(node) == "Assumed_Size_Spec":
        return *bounds(cx, node.items[0]), n.Dim(lower(node.items[1]), None, True)
    dims: list[n.Dim] = []
    for item in listed(node):
        if rule(item) == "Assumed_Size_Spec":
            dims += bounds(cx, item)
            continue
        first, last = item.items
        dims.append(n.Dim() if deferred else n.Dim(lower(first), last and operands.integer(cx, last)))
    return tuple(dims)
