"""Derived types: their components, constructors and type-bound procedures."""

import re

from fgpt.frontend.fortran import syntax
from fgpt.frontend.fortran.declarations import symbols
from fgpt.frontend.fortran.names import specification
from fgpt.frontend.fortran.names.scopes import Builtin, Context, Declared, Method, Missing, TypeDef
from fgpt.frontend.fortran.syntax import rule
from fgpt.frontend.fortran.types import values
from fgpt.frontend.source.parse import parse
from fgpt.frontend.source.statement import Statement
from fgpt.ir import nodes as n
from fgpt.ir.errors import Refusal

_BINDING = re.compile(r"(procedure|generic|final)(?:\(([\w$]+)\))?(?:(.*)::)?(.*)$")


def find(cx: Context, name: str) -> TypeDef:
    found = cx.scope.find(name)
    if isinstance(found, TypeDef):
        return found
    if isinstance(found, Missing):
        raise found.refusal
    if isinstance(found, Builtin):
        raise cx.unsupported(f"type({name})")
    if found is None and cx.scope.missing_modules:
        cx.scope.implicitly(name, cx.pos)  # refuses, naming the modules
    raise cx.refuse(f"the type '{name}' is not defined", "Define it, or USE its module.")


def resolve(definition: TypeDef) -> n.DerivedType:
    scope = definition.scope
    if definition.type is None or definition in scope.library.failures:
        shared = scope.primary and scope.primary.names.get(definition.name)
        if isinstance(shared, TypeDef):
            return resolve(shared)
        with scope.library.resolving(definition, definition.header.pos, f"the type '{definition.name}'"):
            _resolve(definition)
    assert definition.type
    return definition.type


def _header(definition: TypeDef) -> dict[str, str]:
    listing, _, parameters = parse(definition.header, "spec").items
    if parameters:
        raise Context(definition.scope, definition.header.pos).unsupported("a parameterised derived type")
    return specification.attributes(listing)[0]


def _resolve(definition: TypeDef) -> None:
    scope, header = definition.scope, definition.header
    attributes = _header(definition)
    made = n.DerivedType(definition.name, scope.owner, pos=header.pos)
    made.abstract, made.bind_c = "abstract" in attributes, "bind" in attributes
    made.doc = specification.documentation(header, [])
    definition.type = made  # before the components, which may point back to it
    scope.library.definitions[made] = definition
    if "extends" in attributes:
        made.parent = resolve(find(Context(scope, header.pos), attributes["extends"]))
        definition.parent = scope.library.definitions[made.parent]
        if values.extends(made.parent, made):
            definition.parent = made.parent = None
            raise Context(scope, header.pos).refuse(f"the type '{made.name}' extends itself")
        definition.parent.children.append(definition)
    bindings = False
    for statement in definition.statements:
        shape = syntax.outline(statement.text)
        bindings |= shape == "contains"
        made.sequence |= shape == "sequence"
        if shape not in ("contains", "sequence", "private", "public"):
            (_binding if bindings else _components)(definition, statement)
    _inherit(definition)


def _inherit(definition: TypeDef) -> None:
    """An extension that one of the components points to was finished first, and gets its share now."""
    assert definition.type
    definition.type.fields = tuple(field for ancestor in reversed(definition.lineage()) for field in ancestor.fields)
    for child in definition.children:
        _inherit(child)


def _components(definition: TypeDef, statement: Statement) -> None:
    scope = definition.scope
    try:
        node = parse(statement, "component")
        if rule(node) not in ("Type_Declaration_Stmt", "Proc_Component_Def_Stmt"):
            raise Context(scope, statement.pos).refuse("this is not the declaration of a component")
        entities = [Declared(name, scope.nested(), statement.pos) for name in specification.declared_names(node)]
        specification.describe(entities, node, statement)
    except Refusal as refusal:
        definition.unusable.update(dict.fromkeys(sorted(syntax.words(statement.text)), refusal))
        return
    for entity in entities:
        try:
            field = _field(entity, definition.name)
        except Refusal as refusal:
            definition.unusable[entity.name] = refusal
        else:
            definition.fields.append(field)


def _field(entity: Declared, owner: str) -> n.Symbol:
    interface, entity.interface = entity.interface, None  # its arguments may be of the type being defined
    field = symbols.build(entity, owner)
    field.storage = n.Storage.FIELD
    symbols.initialise(entity, field)
    entity.interface = interface
    entity.scope.library.components[field] = entity
    return field


def component_interface(entity: Declared, field: n.Symbol) -> n.Procedure | None:
    """Of a procedure pointer component, resolved when it is first called."""
    field.interface = symbols.interface_of(entity)
    if field.interface and field.interface.result:
        field.result_type = field.interface.result.type
    return field.interface


def _binding(definition: TypeDef, statement: Statement) -> None:
    """Read from the text, since fparser takes only one binding to a statement."""
    found = _BINDING.match("".join(statement.text.lower().split()))
    if not found:
        raise Context(definition.scope, statement.pos).refuse("this is not a type-bound procedure")
    word, interface, listing, rest = found.groups()
    if word == "final":
        definition.finals |= dict.fromkeys(rest.split(","), statement.pos)
        return
    if word == "generic":
        generic, _, specifics = rest.rpartition("=>")
        definition.generics.setdefault(syntax.generic_name(generic), []).extend(specifics.split(","))
        return
    pairs = (item.rstrip(")").partition("(") for item in (listing or "").split(","))
    attributes = {attribute: argument for attribute, _, argument in pairs}
    for item in rest.split(","):
        name, _, procedure = item.partition("=>")
        definition.methods[name] = Method(interface or procedure or name, definition.scope, statement.pos, attributes)


def lineage(cx: Context, type: n.Type) -> list[TypeDef]:
    return cx.library.definitions[type.derived].lineage() if type.derived else []


def method(definition: TypeDef, name: str) -> Method | None:
    return next((ancestor.methods[name] for ancestor in definition.lineage() if name in ancestor.methods), None)


def specifics(cx: Context, type: n.Type, name: str) -> list[str]:
    """The specific bindings that a binding name stands for."""
    ancestors = lineage(cx, type)
    found = [specific for ancestor in ancestors for specific in ancestor.generics.get(name, ())]
    return list(dict.fromkeys(found)) or [name] * any(name in ancestor.methods for ancestor in ancestors)


def require_whole(cx: Context, type: n.Type) -> None:
    """Refuse to use all the components of a type at once where one of them had to be left out."""
    for ancestor in lineage(cx, type):
        for refusal in ancestor.unusable.values():
            raise refusal


def component(cx: Context, base: n.Expr, name: str) -> n.Expr:
    """`base%name`. The parent component is a Structure of the inherited components."""
    if isinstance(base, n.Structure) and base.type.derived:
        for field, value in zip(base.type.derived.fields, base.values, strict=True):
            if field.name == name and value:
                return value
        base = cx.library.parents.get(id(base), (base, base))[1]
    for ancestor in lineage(cx, base.type):
        for field in ancestor.fields:
            if field.name == name:
                return n.Component(base, field)
        if refusal := ancestor.unusable.get(name) or ancestor.unusable.get(""):
            raise refusal
        if ancestor.parent and ancestor.parent.name == name and ancestor.parent.type:
            parent = ancestor.parent.type
            view = n.Structure(
                tuple(n.Component(base, f) for f in parent.fields), n.Type(n.Base.DERIVED, derived=parent)
            )
            cx.library.parents[id(view)] = view, base
            return view
    raise cx.refuse(f"{values.describe(base.type)} has no component '{name}'")


def construct(cx: Context, derived: n.DerivedType, args: list[tuple[str | None, n.Expr]]) -> n.Structure:
    type = n.Type(n.Base.DERIVED, derived=derived)
    require_whole(cx, type)
    given: dict[str, n.Expr] = {}
    for keyword, value in args:
        parent = value.type.derived
        if parent and parent is not derived and values.extends(derived, parent) and keyword == parent.name:
            given.update({field.name: _inherited(cx, value, field) for field in parent.fields})
        elif keyword is None and len(given) < len(derived.fields):
            given[derived.fields[len(given)].name] = value
        elif keyword and keyword not in given and any(field.name == keyword for field in derived.fields):
            given[keyword] = value
        else:
            raise cx.refuse(f"the values do not fit the components of type({derived.name})")
    return n.Structure(tuple(_field_value(cx, field, given.get(field.name)) for field in derived.fields), type)


def _inherited(cx: Context, parent: n.Expr, field: n.Symbol) -> n.Expr:
    if not isinstance(parent, n.Structure | n.Var | n.Index | n.Component) or field.allocatable:
        raise cx.unsupported("this value for a parent component")
    return component(cx, parent, field.name)


def _field_value(cx: Context, field: n.Symbol, value: n.Expr | None) -> n.Expr | None:
    if value is None:
        if field.init is None and not field.allocatable and not field.pointer:
            raise cx.refuse(f"the constructor gives no value for the component '{field.name}'")
        return field.init
    if values.is_null(value):
        return None
    if field.pointer:
        return value
    if value.rank not in (0, field.rank):
        raise cx.refuse(f"the component '{field.name}' has rank {field.rank}, and its value rank {value.rank}")
    values.conform(cx, [n.Var(field), value])
    return values.convert(cx, value, field.type)


def refuse_defined_assignment(cx: Context, type: n.Type, seen: tuple[n.DerivedType, ...] = ()) -> None:
    """Copying a record calls the type-bound assignments of its components, which an Assign would not."""
    for field in type.derived.fields if type.derived and type.derived not in seen else ():
        if not field.pointer and type.derived:
            if specifics(cx, field.type, "assignment(=)"):
                raise cx.unsupported(f"copying a record whose component '{field.name}' has a defined assignment")
            refuse_defined_assignment(cx, field.type, (*seen, type.derived))
