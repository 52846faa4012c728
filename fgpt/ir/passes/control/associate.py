"""Names that stand for part of another variable, and the removal of ASSOCIATE."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from fgpt.ir import build, constants, intrinsics
from fgpt.ir import nodes as n
from fgpt.ir.analysis.effects import Effects, reallocates
from fgpt.ir.errors import Position, refuse
from fgpt.ir.walk import (
    as_section,
    fields,
    find,
    holds,
    is_whole,
    last_name,
    map_children,
    map_statements,
    root,
    subscripts_in,
    symbols,
)

T = TypeVar("T")


def lower_bounds(expr: n.Expr) -> tuple[n.Expr, ...]:
    return tuple(build.lower(expr, axis) if is_whole(expr) else build.ONE for axis in range(expr.rank))


@dataclass(frozen=True)
class Alias:
    target: n.Expr
    lowers: tuple[n.Expr, ...]

    def select(self, subscripts: tuple[n.Expr | n.Range, ...]) -> n.Expr:
        return build.select(self.target, subscripts, self.lowers)

    def bound(self, name: str, axis: int) -> n.Expr:
        low, size = self.lowers[axis], build.extent(self.target, axis)
        size = size if is_whole(self.target) else build.at_least_zero(size)
        return low if name == "lbound" else build.subtract(build.add(low, size), 1)


def resolve(tree: T, aliases: Mapping[n.Expr, Alias]) -> T:
    """Replace each name by what it stands for."""

    def alias_of(node: Any) -> Alias | None:
        return aliases.get(node) if isinstance(node, (n.Var, n.Component)) else None

    def visit(node: Any) -> Any:
        if alias := alias_of(node):
            return alias.target
        if isinstance(node, n.Index) and (alias := alias_of(node.base)):
            return alias.select(map_children(node.subscripts, visit))
        if isinstance(node, n.Intrinsic) and node.name in ("lbound", "ubound") and (alias := alias_of(node.args[0])):
            return bound_inquiry(map_children(node, visit), alias.bound)
        new: Any = map_children(in_place(node) if isinstance(node, n.Where) else node, visit)
        if isinstance(new, n.Io) and new.namelist and not all(isinstance(x, n.Var) for x in new.namelist.variables):
            raise refuse(new.pos, "a variable of this namelist stands for a part of another", "List a copy of it.")
        given = node.value if isinstance(node, n.Assign) else node.source if isinstance(node, n.Allocate) else None
        if (alias := alias_of(given and build.unconverted(given))) and alias.lowers != lower_bounds(alias.target):
            return _with_bounds(new, alias, isinstance(node, n.Assign) and reallocates(node))
        return new

    return visit(tree) if isinstance(tree, n.Node) else map_children(tree, visit)


def in_place(where: n.Where) -> n.Stmt:
    """With sections for its allocatable targets, so that nothing takes an assignment in it to allocate one."""

    def change(stmt: n.Stmt) -> n.Stmt:
        if isinstance(stmt, n.Assign) and reallocates(stmt):
            return replace(stmt, target=as_section(stmt.target))
        return stmt

    return map_statements([where], change)[0]


def _with_bounds(stmt: n.Assign | n.Allocate, alias: Alias, allocates: bool) -> n.Stmt:
    """What is allocated like a name takes that name's bounds, and not those of the array that it stands for."""
    axes, target, pos = range(alias.target.rank), stmt.target, stmt.pos
    dims = tuple(n.Dim(alias.bound("lbound", axis), alias.bound("ubound", axis)) for axis in axes)
    if isinstance(stmt, n.Allocate):
        return replace(stmt, dims=stmt.dims or dims)
    if not allocates or root(target) is root(alias.target):
        return stmt
    sizes = ([build.inquiry("size", side, axis) for side in (target, alias.target)] for axis in axes)
    free = n.If(
        build.connect("or", (n.Binary("/=", *pair) for pair in sizes)), (n.Deallocate(target, pos=pos),), pos=pos
    )
    allocated = intrinsics.make("allocated", target)
    mold = None if isinstance(stmt.value, n.Convert) else alias.target
    make = n.If(build.negate(allocated), (n.Allocate(target, dims, mold, bool(mold), pos=pos),), pos=pos)
    return n.Block((n.If(allocated, (free,), pos=pos), make, stmt), pos=pos)


def bound_inquiry(call: n.Intrinsic, bound: Callable[[str, int], n.Expr]) -> n.Expr:
    """LBOUND or UBOUND, given each axis's bound."""
    array, dim = (*call.args, None)[:2]
    assert array
    axis = constants.integer(dim) if dim else None
    if axis:
        return build.convert(bound(call.name, axis - 1), call.type)
    values = [build.convert(bound(call.name, axis), call.type) for axis in range(array.rank)]
    if dim is None:
        return n.ArrayConstructor(tuple(values), call.type)
    chosen = values[0]
    for number, value in enumerate(values[1:], 2):
        chosen = n.Intrinsic("merge", (value, chosen, build.binary("==", dim, number)), call.type, 0)
    return chosen


def map_subscripts(designator: n.Expr, change: Callable[[n.Expr], n.Expr]) -> n.Expr:
    """The designator with `change` applied to every subscript and substring bound in it."""

    def visit(node: Any) -> Any:
        return map_children(node, change) if isinstance(node, n.Range) else change(node)

    match designator:
        case n.Index(base, subscripts):
            return n.Index(map_subscripts(base, change), tuple(map(visit, subscripts)))
        case n.Component(base, field):
            return n.Component(map_subscripts(base, change), field)
        case n.View(base, offset, extents):
            return n.View(map_subscripts(base, change), change(offset), tuple(e and change(e) for e in extents))
        case n.Substring(base, start, stop):
            return n.Substring(map_subscripts(base, change), start and change(start), stop and change(stop))
    return designator


def with_steady_subscripts(stmt: n.Assign, scope: build.Scope, out: list[n.Stmt]) -> n.Assign:
    """For a record that is copied a component at a time. In `a = all(a%next)`, the first may change the subscript."""

    def fix(part: n.Expr) -> n.Expr:
        return scope.hold("at", part, out, stmt.pos) if root(stmt.target) in symbols(part) else part

    return replace(stmt, target=map_subscripts(stmt.target, fix), value=map_subscripts(stmt.value, fix))


def keeping_length(body: n.Body, name: n.Symbol, variable: n.Symbol | None) -> n.Body:
    """For a name that is to become a string of deferred length, to which an assignment would give a new one."""
    if not (variable and variable.allocatable and variable.type.base is n.Base.CHARACTER) or variable.type.length:
        return body

    def change(stmt: n.Stmt) -> n.Stmt:
        if not isinstance(stmt, n.Assign) or stmt.target != n.Var(name):
            return stmt
        return replace(stmt, target=as_section(stmt.target) if name.rank else n.Substring(stmt.target, None, None))

    return map_statements(body, change)


def remove_associate(procedure: n.Procedure, effects: Effects) -> n.Procedure:
    scope = build.Scope(procedure)

    def change(stmt: n.Stmt) -> n.Stmt | n.Body:
        if not isinstance(stmt, n.Associate):
            return stmt
        selectors = dict(zip(stmt.names, stmt.selectors, strict=True))
        roots = {name.symbol: root(selector) for name, selector in selectors.items()}
        written = {symbol for each in effects.of(stmt.body).writes if (symbol := roots.get(each, each))}
        # With the name of an outer construct, or with shared storage, a write could change a subscript unseen.
        integers = [s for s in written if s.type.base is n.Base.INTEGER or s.type.derived]
        involved = [*integers, *symbols([subscripts_in(each) for each in stmt.selectors])] if integers else []
        hidden = any(s.storage is n.Storage.LOCAL and s not in procedure.locals for s in involved)
        hidden |= any(not s.type.derived and (s.pointer or s.target or s in effects.overlaid) for s in integers)
        before: list[n.Stmt] = []
        moved = _repointed(stmt.body, effects)
        for name, selector in selectors.items():
            at_risk = moved & {root(selector), *fields(selector)}
            uses = [i + 1 for i, each in enumerate(stmt.body) if at_risk and name.symbol in symbols(each)]
            if uses and at_risk & _repointed(stmt.body[: uses[-1]], effects):  # the name stays with the old memory
                dims = (n.Dim(),) * selector.rank
                selectors[name] = kept = scope.variable(name.symbol.name, selector.type, dims, pointer=True)
                before.append(n.PointerAssign(kept, selector, pos=stmt.pos))
        aliases: dict[n.Expr, Alias] = {
            name: _alias(name, selector, written, hidden, scope, before, stmt.pos)
            for name, selector in selectors.items()
        }
        body = stmt.body
        for name, selector in selectors.items():
            body = keeping_length(body, name.symbol, last_name(selector) if is_whole(selector) else None)
        return *before, *resolve(body, aliases)

    return scope.finish(map_statements(procedure.body, change, n.Associate))


def _repointed(body: n.Body, effects: Effects) -> set[n.Symbol | None]:
    """The pointers that may get another target, and the allocatables that MOVE_ALLOC may empty."""
    keys = effects.reached([callee.key for _, callee in effects.called(body)])
    bodies = [body, *(effects.program.procedures[key].body for key in keys)]
    passed = (actual for formal, actual in effects.arguments(bodies) if formal.pointer and formal.intent != "in")
    assigned: list[Any] = [*find(bodies, n.PointerAssign), *find(bodies, n.Allocate)]
    names = map(last_name, (*passed, *(stmt.target for stmt in assigned)))
    moved = (call.args[0] for call in find(bodies, n.IntrinsicCall) if call.name == "move_alloc")
    return {name for name in names if name and name.pointer} | set(map(last_name, moved))


def _alias(
    name: n.Var,
    selector: n.Expr,
    written: set[n.Symbol],
    hidden: bool,
    scope: build.Scope,
    out: list[n.Stmt],
    pos: Position,
) -> Alias:
    """What the name stands for, once the statements added to `out` have fixed the selector's meaning."""
    symbol = root(selector)
    if symbol is None or (symbol.storage is n.Storage.PARAMETER and not last_name(selector)):
        held = scope.array(name.symbol.name, replace(selector.type, length=None), selector.rank)
        out.append(n.Assign(held, n.Paren(selector), pos=pos))
        return Alias(held, (build.ONE,) * held.rank)

    def fix(part: n.Expr) -> n.Expr:
        used = symbols(part).keys()
        changes = used & written or (used and (hidden or symbol in used)) or holds(part, n.FunctionCall)
        return scope.hold("at", part, out, pos) if changes or (part.rank and not root(part)) else part

    target = map_subscripts(selector, fix)
    return Alias(target, lower_bounds(target))
