"""Statements that deal with the world outside the program: files, libraries and clocks."""

from collections.abc import Iterator
from dataclasses import replace

from fgpt.ir import intrinsics
from fgpt.ir import nodes as n
from fgpt.ir.analysis.effects import Effects, callees, is_internal_file, is_print
from fgpt.ir.walk import holds, root, statements, symbols

Item = n.Expr | n.ImpliedDo


def is_outside(stmt: n.Stmt) -> bool:
    """Plain formatted output does not count: it can happen at many points at once."""
    if isinstance(stmt, n.Io):
        return not (is_internal_file(stmt) or is_print(stmt) or stmt.action == "flush")
    return isinstance(stmt, n.IntrinsicCall) and stmt.name[0] != "_" and not intrinsics.TABLE[stmt.name].reproducible


def is_input(stmt: n.Stmt) -> bool:
    """Whether it brings something in from a file."""
    if isinstance(stmt, n.Io):
        return stmt.action in ("read", "inquire") and not is_internal_file(stmt)
    return isinstance(stmt, n.IntrinsicCall) and intrinsics.TABLE[stmt.name].input


def title(stmt: n.Io | n.IntrinsicCall) -> str:
    return (stmt.action if isinstance(stmt, n.Io) else stmt.name).upper()


def reached(tree: n.Stmt | n.Body, effects: Effects) -> Iterator[n.Stmt]:
    """Those among the statements and in all that they call."""
    if "io" in effects.of(tree).actions:
        called = (effects.program.procedures[key] for key in effects.reached(callees(tree)))
        others = (each.body for each in called if "io" in effects.procedure(each).actions)
        for body in (tree if isinstance(tree, tuple) else (tree,), *others):
            yield from filter(is_outside, statements(body, n.Io, n.IntrinsicCall))


def goes_by_item(stmt: n.Stmt) -> bool:
    """Whether it is a READ in which what comes in decides where the rest goes, or may."""
    if not isinstance(stmt, n.Io) or stmt.action != "read":
        return False
    items = [as_section(item) for item in stmt.items]
    targets = [root(item) for item in items]
    depends = any((symbols(item).keys() - {targets[k]}) & {*targets[:k]} for k, item in enumerate(items))
    return bool(stmt.namelist) or depends or holds(items, n.ImpliedDo)


def as_section(item: Item) -> Item:
    """`((a(i, j), i = 1, m), j = 1, n)` is `a(1:m, 1:n)`, but for what it leaves in its counters."""
    if not isinstance(item, n.ImpliedDo) or len(item.items) != 1:
        return item
    inner, counter = as_section(item.items[0]), item.var.symbol
    if not isinstance(inner, n.Index) or not isinstance(inner.base, n.Var) or inner.or_nan:
        return item
    if inner.base.symbol in symbols([inner.subscripts, item.start, item.stop, item.step]):
        return item
    places = [place for place, subscript in enumerate(inner.subscripts) if counter in symbols(subscript)]
    if len(places) != 1 or inner.subscripts[places[0]] != item.var:
        return item
    before, after = inner.subscripts[: places[0]], inner.subscripts[places[0] + 1 :]
    if any(isinstance(subscript, n.Range) or subscript.rank for subscript in after):
        return item
    return replace(inner, subscripts=(*before, n.Range(item.start, item.stop, item.step), *after))
