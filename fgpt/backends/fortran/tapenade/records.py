"""Assignments of derived types, one component at a time: Tapenade takes them for shallow copies."""

from dataclasses import replace

from fgpt.ir import build, constants, intrinsics, walk
from fgpt.ir import nodes as n
from fgpt.ir.errors import Position, refuse
from fgpt.ir.passes.control.associate import with_steady_subscripts


@n.node
class Resize(n.Deallocate):
    """What assignment does to a variable whose shape it changes."""


def by_component(stmt: n.Assign, scope: build.Scope) -> list[n.Stmt]:
    """For a scalar target. A component that a constructor gives no value is left as it is."""
    target, value = stmt.target, stmt.value
    while isinstance(value, n.Paren):
        value = value.operand
    derived, out = target.type.derived, list[n.Stmt]()
    assert derived
    if isinstance(value, n.Structure) and walk.root(target) in walk.symbols(value):
        value = scope.hold(derived.name, value, out, stmt.pos)
    if not isinstance(value, n.Structure) and not walk.root(value):
        value = constants.fold(value) or value
    stmt = with_steady_subscripts(replace(stmt, value=value), scope, out)
    target, value = stmt.target, stmt.value
    for i, field in enumerate(derived.fields):
        part = n.Component(target, field)
        source = value.values[i] if isinstance(value, n.Structure) else n.Component(value, field)
        if field.pointer and source and not (isinstance(source, n.Intrinsic) and source.name == "null"):
            message = f"Tapenade cannot follow a copy of the pointer component `{field.name}`"
            raise refuse(stmt.pos, message, "Make the component allocatable, or copy the values that it points to.")
        copy = [n.Assign(part, source, pos=stmt.pos)] if source and not field.pointer else []
        if not field.allocatable:
            out += copy
            continue
        free = (build.free(part, stmt.pos, Resize),)
        if source and not isinstance(value, n.Structure):
            out.append(n.If(intrinsics.make("allocated", source), tuple(copy), free, pos=stmt.pos))
        else:
            out += copy or free
    return out


def with_defaults(variable: n.Expr, pos: Position) -> list[n.Assign]:
    """Gives the components of a new record, or of an array of them, their initial values."""
    assert variable.type.derived
    out: list[n.Assign] = []
    for field in variable.type.derived.fields:
        part = n.Component(variable, field)
        if field.init is not None and not field.pointer:
            out.append(n.Assign(part, field.init, pos=pos))
        elif field.type.derived and not (field.allocatable or field.pointer):
            out += with_defaults(part, pos)
    return out


def has_allocatables(type: n.Type) -> bool:
    fields = type.derived.fields if type.derived else ()
    return any(field.allocatable or field.pointer or has_allocatables(field.type) for field in fields)
