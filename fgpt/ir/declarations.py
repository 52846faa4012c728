"""A copy of a program with symbols and types of its own, for passes that change declarations in place."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from copy import copy
from dataclasses import replace
from typing import Any

from fgpt.graphs import reached
from fgpt.ir import nodes as n
from fgpt.ir.walk import Kind, changed, find, holds, map_children, rewrite, substitute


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
            new = self.made[old] = copy(old)
            vars(new).update(parts={}, type=self.type(old.type))  # nothing has analysed the new one yet
            vars(new).update(dims=self.tree(old.dims), init=self.tree(old.init))
            if old.interface:  # its dummies must have the new types; those may lead back to it
                interface = self.made.get(id(old.interface)) or self.scope(old.interface)
                vars(new).update(interface=self.made.setdefault(id(old.interface), interface))
        return self.made[old]  # type: ignore[no-any-return]

    def derived(self, old: n.DerivedType) -> n.DerivedType:
        if old not in self.made:
            new = self.made[old] = replace(old, defaults={})
            vars(new).update(parent=old.parent and self.derived(old.parent), fields=tuple(map(self.symbol, old.fields)))
        return self.made[old]  # type: ignore[no-any-return]

    def type(self, old: n.Type) -> n.Type:
        if old.derived:
            return replace(old, derived=self.derived(old.derived))
        return changed(old, length=self.tree(old.length)) if old.length else old

    def tree(self, node: Any) -> Any:
        cls = node.__class__
        if cls is n.Var:
            return n.Var(self.made.get(node.symbol) or self.symbol(node.symbol))
        if cls is n.Binary:
            return n.Binary(node.op, self.tree(node.left), self.tree(node.right))
        if cls is n.Component:
            return n.Component(self.tree(node.base), self.symbol(node.field))
        new = node if cls is n.Literal else map_children(node, self.tree)
        own = node.type if "type" in getattr(cls, "__dataclass_fields__", ()) else None
        return changed(new, type=self.type(own)) if own and (own.derived or own.length) else new


def declared_symbols(procedure: n.Procedure) -> list[n.Symbol]:
    found = [*procedure.args, *procedure.locals, *filter(None, [procedure.result])]
    for block in find(procedure.body, n.Block) if holds(procedure, n.Block) else ():
        found += [var.symbol for var in block.locals]
    return found


def with_own_symbols(
    procedure: n.Procedure, changes: Mapping[n.Symbol, Mapping[str, Any]] | None = None, constants: bool = True
) -> n.Procedure:
    """A copy whose declarations can change, except those of state. `changes` holds new attributes."""
    own = (s for s in declared_symbols(procedure) if constants or s.storage is not n.Storage.PARAMETER)
    copies = {s: replace(s, **(changes or {}).get(s, {})) for s in own if not s.is_state}
    renamed = {old: n.Var(new) for old, new in copies.items()}
    for new in copies.values():
        dims, init, length = substitute((new.dims, new.init, new.type.length), renamed)
        new.dims, new.init, new.type = dims, init, changed(new.type, length=length)
    return replace(
        procedure,
        args=tuple(copies[s] for s in procedure.args),
        result=procedure.result and copies[procedure.result],
        locals=tuple(copies.get(s, s) for s in procedure.locals),
        body=substitute(procedure.body, renamed),
        equivalences=substitute(procedure.equivalences, renamed),
    )


def sizes(symbols: Iterable[n.Symbol]) -> list[Any]:
    """The bounds and lengths in their declarations, as a tree."""
    return [(symbol.dims, symbol.type.length) for symbol in symbols if symbol.dims or symbol.type.length]


def rewrite_sizes(symbol: n.Symbol, change: Callable[[n.Expr], n.Expr]) -> None:
    """Change each of the bounds and the length in its declaration, in place."""
    if symbol.dims or symbol.type.length:
        symbol.dims, symbol.type = map_children((symbol.dims, symbol.type), change)


def rewrite_procedure(procedure: n.Procedure, change: Callable[[Any], Any], *kinds: Kind) -> n.Procedure:
    """Rewrite the body, and in place the bounds and lengths in its declarations. See `rewrite` for `kinds`."""
    declared = declared_symbols(procedure)
    if kinds and not holds(procedure, *kinds) and not holds(sizes(declared), *kinds):
        return procedure
    for symbol in declared:
        rewrite_sizes(symbol, lambda tree: rewrite(tree, change, *kinds))
    return changed(procedure, body=rewrite(procedure.body, change, *kinds))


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

    for scope in program.scopes:
        members = scope.symbols if isinstance(scope, n.Module) else declared_symbols(scope)
        for derived in (*scope.types, *[symbol.type.derived for symbol in members if symbol.type.derived]):
            visit(derived)
    return found


def fields_in(type: n.Type, through_pointers: bool = True) -> list[n.Symbol]:
    """The components at any depth."""

    def inside(field: n.Symbol) -> tuple[n.Symbol, ...]:
        return field.type.derived.fields if field.type.derived and (through_pointers or not field.pointer) else ()

    return reached(type.derived.fields, inside) if type.derived else []


def all_symbols(program: n.Program) -> Iterator[n.Symbol]:
    """Every declared variable, constant and field."""
    for module in program.modules.values():
        yield from module.symbols
    for procedure in program.procedures.values():
        yield from declared_symbols(procedure)
    for derived in derived_types(program):
        yield from derived.fields
