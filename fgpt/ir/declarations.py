"""A copy of a program with symbols and types of its own, for passes that change declarations in place."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, TypeVar

from fgpt.ir import nodes as n
from fgpt.ir.walk import rewrite, statements

T = TypeVar("T")


def copy_program(program: n.Program) -> n.Program:
    copier = _Copier()
    return replace(
        program,
        modules={name: copier.scope(module) for name, module in program.modules.items()},
        procedures={key: copier.scope(procedure) for key, procedure in program.procedures.items()},
    )


class _Copier:
    def __init__(self) -> None:
        self.made: dict[Any, Any] = {}

    def scope(self, scope: Any) -> Any:
        changes: dict[str, Any] = {
            "types": tuple(map(self.derived, scope.types)),
            "commons": tuple(n.Common(c.name, tuple(map(self.symbol, c.members))) for c in scope.commons),
            "equivalences": self.tree(scope.equivalences),
        }
        if isinstance(scope, n.Module):
            return replace(scope, symbols=tuple(map(self.symbol, scope.symbols)), **changes)
        changes |= {"args": tuple(map(self.symbol, scope.args)), "locals": tuple(map(self.symbol, scope.locals))}
        return replace(scope, result=scope.result and self.symbol(scope.result), body=self.tree(scope.body), **changes)

    def symbol(self, old: n.Symbol) -> n.Symbol:
        if old not in self.made:
            new = self.made[old] = replace(old, parts={})
            new.type = self.type(old.type)
            new.dims = self.tree(old.dims)
            new.init = old.init and self.tree(old.init)
        return self.made[old]  # type: ignore[no-any-return]

    def derived(self, old: n.DerivedType) -> n.DerivedType:
        if old not in self.made:
            new = self.made[old] = replace(old, defaults={})
            new.parent = old.parent and self.derived(old.parent)
            new.fields = tuple(map(self.symbol, old.fields))
        return self.made[old]  # type: ignore[no-any-return]

    def type(self, old: n.Type) -> n.Type:
        if old.derived:
            return replace(old, derived=self.derived(old.derived))
        return (
            replace(old, length=self.tree(old.length)) if old.length and not isinstance(old.length, n.Literal) else old
        )

    def tree(self, tree: T) -> T:
        return rewrite(tree, self._node)

    def _node(self, node: Any) -> Any:
        if isinstance(node, n.Var):
            return n.Var(self.symbol(node.symbol))
        if isinstance(node, n.Component):
            return n.Component(node.base, self.symbol(node.field))
        old = vars(node).get("type") if "type" in node.__dataclass_fields__ else None
        new = old and self.type(old)
        return node if new is old else replace(node, type=new)


def declared_symbols(procedure: n.Procedure) -> Iterator[n.Symbol]:
    yield from (*procedure.args, *procedure.locals, *filter(None, [procedure.result]))
    for stmt in statements(procedure.body):
        if isinstance(stmt, n.Block):
            yield from (var.symbol for var in stmt.locals)


def rewrite_procedure(procedure: n.Procedure, change: Callable[[Any], Any]) -> n.Procedure:
    """Rewrite the body, and in place the bounds and lengths in its declarations."""
    for symbol in declared_symbols(procedure):
        symbol.dims = rewrite(symbol.dims, change)
        if symbol.type.length:
            symbol.type = replace(symbol.type, length=rewrite(symbol.type.length, change))
    return replace(procedure, body=rewrite(procedure.body, change))


def derived_types(program: n.Program) -> list[n.DerivedType]:
    """Every type that is declared or used, each after those it contains."""
    seen: set[n.DerivedType] = set()
    found: list[n.DerivedType] = []

    def visit(derived: n.DerivedType | None) -> None:
        if derived and derived not in seen:
            seen.add(derived)
            for inner in (derived.parent, *(field.type.derived for field in derived.fields)):
                visit(inner)
            found.append(derived)

    scopes: list[n.Module | n.Procedure] = [*program.modules.values(), *program.procedures.values()]
    for scope in scopes:
        members = scope.symbols if isinstance(scope, n.Module) else declared_symbols(scope)
        for derived in (*scope.types, *(symbol.type.derived for symbol in members)):
            visit(derived)
    return found


def all_symbols(program: n.Program) -> Iterator[n.Symbol]:
    """Every declared variable, constant and field."""
    for module in program.modules.values():
        yield from module.symbols
    for procedure in program.procedures.values():
        yield from declared_symbols(procedure)
    for derived in derived_types(program):
        yield from derived.fields
