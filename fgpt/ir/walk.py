"""Traversal and rewriting of IR trees."""

from __future__ import annotations

import dataclasses
import typing
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cache
from typing import Any, TypeVar

from fgpt.ir import nodes as n

T = TypeVar("T")
N = TypeVar("N", bound=n.Node)

_LEAF_FIELDS = {"pos", "comment", "type", "rank", "name", "op", "symbol", "field", "text", "key"}


@cache
def _fields(cls: Any) -> tuple[str, ...]:
    if cls in (n.Literal, n.Table):
        return ()
    return tuple(f.name for f in dataclasses.fields(cls) if f.name not in _LEAF_FIELDS or cls is n.TypeCase)


@cache
def _backwards(cls: type) -> tuple[str, ...] | None:
    """None for what is not part of a tree. Backends define nodes of their own, so there is no fixed list."""
    return _fields(typing.cast(Any, cls))[::-1] if issubclass(cls, n.Node | n.Dim) else None


def walk(tree: Any) -> Iterator[n.Node]:
    """Every node of a node or a sequence of nodes, parents first, in source order."""
    stack = [tree]
    while stack:
        item = stack.pop()
        cls = item.__class__
        if cls is tuple or cls is list:
            stack += item[::-1]
        elif (backwards := _backwards(cls)) is not None:
            if cls is not n.Dim:
                yield item
            for name in backwards:
                stack.append(getattr(item, name))


def find(tree: Any, cls: type[N]) -> Iterator[N]:
    return (node for node in walk(tree) if isinstance(node, cls))


def symbols(tree: Any) -> dict[n.Symbol, None]:
    """The variables mentioned, as an ordered set."""
    return {node.symbol: None for node in walk(tree) if isinstance(node, n.Var)}


def map_children(node: T, change: Callable[[Any], Any]) -> T:
    """The node with `change` applied to each child. Where it returns a tuple or list, that is spliced in."""

    def visit(item: Any) -> Any:
        if isinstance(item, n.Node):
            return change(item)
        if isinstance(item, n.Dim):
            return map_children(item, change)
        if not isinstance(item, tuple):
            return item
        out: list[Any] = []
        for old in item:
            new = visit(old)
            out += new if isinstance(old, n.Node) and isinstance(new, tuple | list) else [new]
        return item if len(out) == len(item) and all(a is b for a, b in zip(out, item, strict=True)) else tuple(out)

    if isinstance(node, tuple):
        return visit(node)  # type: ignore[no-any-return]
    changed = {}
    for name in _fields(typing.cast(Any, node.__class__)):
        old = getattr(node, name)
        if (new := visit(old)) is not old:
            changed[name] = new
    return dataclasses.replace(node, **changed) if changed else node  # type: ignore[type-var]


def rewrite(tree: T, change: Callable[[Any], Any]) -> T:
    """Apply `change` to every node, children first. It may turn a statement into several, or none."""

    def visit(node: Any) -> Any:
        return change(map_children(node, visit))

    return visit(tree) if isinstance(tree, n.Node) else map_children(tree, visit)


def substitute(tree: T, values: Mapping[n.Symbol, n.Expr]) -> T:
    if not values:
        return tree
    return rewrite(tree, lambda node: values.get(node.symbol, node) if isinstance(node, n.Var) else node)


def bodies(stmt: n.Stmt) -> tuple[n.Body, ...]:
    """The statement lists directly inside a construct."""
    if stmt.__class__ is n.Assign:  # by far the most common
        return ()
    match stmt:
        case n.If() | n.Where():
            return stmt.body, stmt.otherwise
        case n.Select():
            return *(case.body for case in stmt.cases), stmt.default
        case n.SelectType():
            return tuple(case.body for case in (*stmt.cases, stmt.default) if case)
    return (stmt.body,) if hasattr(stmt, "body") else ()


def statements(body: Iterable[n.Stmt]) -> Iterator[n.Stmt]:
    """Every statement, nested ones too, in source order."""
    for stmt in body:
        yield stmt
        for inner in bodies(stmt):
            yield from statements(inner)


def map_bodies(stmt: n.Stmt, change: Callable[[n.Body], Iterable[n.Stmt]]) -> n.Stmt:
    """The construct with `change` applied to each statement list directly inside it."""
    if stmt.__class__ is n.Assign:
        return stmt
    replace: Any = dataclasses.replace
    changed: dict[str, Any] = {}
    for name in ("body", "otherwise", "cases", "default"):
        part = getattr(stmt, name, None)
        if part is None:
            continue
        if name == "cases":
            changed[name] = tuple(replace(case, body=tuple(change(case.body))) for case in part)
        elif isinstance(part, n.TypeCase):
            changed[name] = replace(part, body=tuple(change(part.body)))
        else:
            new = tuple(change(part))
            if len(new) != len(part) or any(a is not b for a, b in zip(new, part, strict=True)):
                changed[name] = new
    return replace(stmt, **changed) if changed else stmt


def header(stmt: n.Stmt) -> n.Stmt:
    """The statement without those nested in it."""
    return map_bodies(stmt, lambda _: ())


def map_statements(body: Iterable[n.Stmt], change: Callable[[Any], Any]) -> n.Body:
    """Apply `change` to every statement, inner ones first. It returns a statement or a sequence of them."""
    out: list[n.Stmt] = []
    for stmt in body:
        new = change(map_bodies(stmt, lambda inner: map_statements(inner, change)))
        out += [new] if isinstance(new, n.Stmt) else new
    return tuple(out)


def map_expressions(stmt: T, change: Callable[[Any], Any]) -> T:
    """The statement with `change` applied to each of its own outermost expressions and implied DOs."""

    def visit(node: Any) -> Any:
        if isinstance(node, n.Stmt):
            return node
        return change(node) if isinstance(node, n.Expr | n.ImpliedDo) else map_children(node, visit)

    return map_children(stmt, visit)


def root(expr: n.Node | None) -> n.Symbol | None:
    """The variable that a designator is part of; None for any other expression."""
    while isinstance(expr, n.Index | n.Component | n.Substring | n.View):
        expr = expr.base
    return expr.symbol if isinstance(expr, n.Var) else None


def last_name(expr: n.Node | None) -> n.Symbol | None:
    """The variable or field that a designator ends in."""
    while isinstance(expr, n.Index | n.Substring):
        expr = expr.base
    return expr.symbol if isinstance(expr, n.Var) else expr.field if isinstance(expr, n.Component) else None


def outermost(symbol: n.Symbol) -> n.Symbol:
    """The variable that it is a component of, or itself."""
    while symbol.part_of:
        symbol = symbol.part_of
    return symbol


def full_name(symbol: n.Symbol) -> str:
    """With the records that it is part of, as in `soil%depth`."""
    return f"{full_name(symbol.part_of)}%{symbol.name}" if symbol.part_of else symbol.name


def parts(symbol: n.Symbol) -> Iterator[n.Symbol]:
    """The components that the records pass made of a variable, at any depth."""
    for part in symbol.parts.values():
        yield part
        yield from parts(part)


def lineage(type: n.DerivedType | None) -> Iterator[n.DerivedType]:
    while type:
        yield type
        type = type.parent
