"""Type-bound procedures: the PASS attributes and deferred interfaces that the IR leaves implicit."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from fgpt.ir import nodes as n
from fgpt.ir import walk
from fgpt.ir.errors import Position, refuse
from fgpt.ir.walk import lineage as lineage


@dataclass(frozen=True)
class Family:
    """A binding that is called, with all its overrides."""

    passed: int | None  # the position of the passed object
    interface: n.Procedure  # for the type that introduces it


def origin(type: n.DerivedType | None, name: str) -> n.DerivedType:
    return [ancestor for ancestor in lineage(type) if name in ancestor.bindings][-1]


def own_bindings(type: n.DerivedType) -> dict[str, str | None]:
    inherited = {name: key for t in reversed([*lineage(type.parent)]) for name, key in t.bindings.items()}
    return {name: key for name, key in type.bindings.items() if name not in inherited or inherited[name] != key}


def families(program: n.Program) -> dict[tuple[n.DerivedType, str], Family]:
    """By the type that introduces the binding, and its name. Bindings that are never dispatched on are left out."""
    calls: dict[tuple[n.DerivedType, str], list[tuple[n.Expr, Sequence[n.Expr | None], Position]]] = {}
    for procedure in program.procedures.values():
        for node in walk.walk(procedure.body):
            if isinstance(node, n.Call | n.FunctionCall) and isinstance(callee := node.callee, n.Binding):
                key = (origin(callee.object.type.derived, callee.name), callee.name)
                calls.setdefault(key, []).append((callee.object, node.args, procedure.pos))
    types = [t for module in program.modules.values() for t in module.types]
    types += [t for procedure in program.procedures.values() for t in procedure.types]
    found = {}
    for (root, name), sites in calls.items():
        bound = [
            (type, program.procedures[own])
            for type in types
            if root in lineage(type) and (own := own_bindings(type).get(name))
        ]
        if not bound:
            hint = "Add the source of a type that implements it."
            raise refuse(sites[0][2], f"no type implements the deferred binding `{name}` of `{root.name}`", hint)
        first = bound[0][1]
        candidates = (
            i
            for i in range(len(first.args))
            if all(p.args[i].type == _class(type) and not p.args[i].dims for type, p in bound)
            and not (first.args[i].pointer or first.args[i].allocatable)
            and all(args[i] == object for object, args, _ in sites)
        )
        passed = next(candidates, None)
        pure = all(p.pure for _, p in bound)
        found[root, name] = Family(passed, replace(_retyped(first, passed, root), name=f"{name}_interface", pure=pure))
    return found


def _class(type: n.DerivedType) -> n.Type:
    return n.Type(n.Base.DERIVED, derived=type, polymorphic=True)


def _retyped(procedure: n.Procedure, passed: int | None, type: n.DerivedType) -> n.Procedure:
    old = [*procedure.args, *filter(None, [procedure.result])]
    new = [replace(symbol, type=_class(type) if i == passed else symbol.type) for i, symbol in enumerate(old)]
    copies = {before: n.Var(after) for before, after in zip(old, new, strict=True)}
    for symbol in new:
        symbol.dims = walk.substitute(symbol.dims, copies)
        if symbol.type.length:
            symbol.type = replace(symbol.type, length=walk.substitute(symbol.type.length, copies))
    result = new.pop() if procedure.result else None
    return replace(procedure, args=tuple(new), result=result, body=(), doc="", bind_c=None)
