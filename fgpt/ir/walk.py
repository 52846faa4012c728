"""Traversal and rewriting of IR trees. A rewrite that changes nothing returns the object that it was given."""

import dataclasses
import operator
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cache
from typing import Any, TypeGuard, TypeVar, cast, get_args

from fgpt.ir import nodes as n

T = TypeVar("T")
N = TypeVar("N", bound=n.Node)
Kind = Any  # a class of nodes, a union of such, or the name of an intrinsic

_LEAF_FIELDS = {"pos", "comment", "type", "rank", "name", "op", "symbol", "field", "text", "key", "or_nan"}
_HOLDERS = {tuple, list, n.Dim, n.Type}
_bits: dict[Kind, int] = {}


@cache
def _fields(cls: Any) -> tuple[str, ...]:
    """Those that may hold nodes. Backends define nodes of their own, so there is no fixed list."""
    if cls is n.Type:
        return ("length",)
    if cls in (n.Literal, n.Table) or not issubclass(cls, n.Node | n.Dim):
        return ()
    leaves = _LEAF_FIELDS - {"name" if cls is n.TypeCase else "type" if cls is n.Allocate else ""}
    return tuple(f.name for f in dataclasses.fields(cls) if f.name not in leaves)


@cache
def _parts(cls: Any) -> Callable[[Any], Any]:
    """The getter gives a tuple only for several names."""
    return operator.attrgetter(*_fields(cls), "__class__") if _fields(cls) else lambda _: ()


@cache
def _parameters(cls: Any) -> tuple[str, ...]:
    return tuple(f.name for f in dataclasses.fields(cls))


def changed(node: T, **changes: Any) -> T:
    """As `dataclasses.replace`, but faster, and the same object if it has these parts already."""
    for name, new in changes.items():
        if not _is_same(new, getattr(node, name)):
            return _rebuilt(node, changes)
    return node


def _is_same(new: Any, old: Any) -> bool:
    if new.__class__ is tuple and old.__class__ is tuple:
        return len(new) == len(old) and all(map(operator.is_, new, old))
    return new is old


def _rebuilt(node: T, changes: dict[str, Any]) -> T:
    for name in _parameters(cast(Any, node.__class__)):
        if name not in changes:
            changes[name] = getattr(node, name)
    return node.__class__(**changes)


def children(tree: Any) -> list[n.Node]:
    """The nodes directly inside a node, or the outermost ones of a sequence, in source order."""
    cls = tree.__class__
    if cls is n.Binary:  # these two are by far the most common
        return [tree.left, tree.right]
    if cls is n.Index:
        return [tree.base, *tree.subscripts]
    found = []
    for part in tree if cls is tuple or cls is list else _parts(cls)(tree):
        if isinstance(part, n.Node):
            found.append(part)
        elif part.__class__ in _HOLDERS:
            found += children(part)
    return found


def _tops(tree: Any) -> list[n.Node]:
    return [tree] if isinstance(tree, n.Node) else children(tree)


@cache
def _mask(*kinds: Kind) -> int:
    plain = {each for kind in kinds for each in get_args(kind) or [kind]}
    return sum(_bits.setdefault(kind, 1 << len(_bits)) for kind in plain)


@cache
def _own_kinds(cls: type) -> int:
    growing = any(str(f.type).startswith("list") for f in dataclasses.fields(cls))
    return -1 if growing else _mask(*cls.__mro__)


def _kinds(node: Any) -> int:
    """A bit for each kind that the node is or holds."""
    found = _own_kinds(node.__class__)
    if node.__class__ is n.Var or node.__class__ is n.Literal:
        node._kinds = found
        return found
    if node.__class__ is n.Intrinsic or node.__class__ is n.IntrinsicCall:
        found |= _mask(node.name)
    for child in node.body if node.__class__ is n.Procedure else children(node):
        found |= child._kinds or _kinds(child)
    node._kinds = found
    return found


def holds(tree: Any, *kinds: Kind) -> bool:
    """Whether it has a node of one of these kinds. Each node remembers, so that a pass can skip a tree at once."""
    if isinstance(tree, (n.Node, n.Procedure)):
        return bool((tree._kinds or _kinds(tree)) & _mask(*kinds))
    mask = _mask(*kinds)
    return any([(node._kinds or _kinds(node)) & mask for node in children(tree)])


def walk(tree: Any) -> Iterator[n.Node]:
    """Every node of a node or a sequence of nodes, parents first, in source order."""
    stack = _tops(tree)[::-1]
    while stack:
        node = stack.pop()
        yield node
        if node.__class__ is not n.Var and node.__class__ is not n.Literal:
            stack += children(node)[::-1]


def find(tree: Any, *classes: type[N]) -> Iterator[N]:
    """Those of some classes, in the same order."""
    mask, stack = _mask(*cast(Any, classes)), _tops(tree)[::-1]
    while stack:
        node = stack.pop()
        if (node._kinds or _kinds(node)) & mask:
            if isinstance(node, classes):
                yield node
            if node.__class__ is not n.Var:
                stack += children(node)[::-1]


def calls(tree: Any) -> Iterator[n.Call | n.FunctionCall]:
    return find(tree, n.Call, n.FunctionCall)


def symbols(tree: Any) -> dict[n.Symbol, None]:
    """The variables mentioned, as an ordered set."""
    found: dict[n.Symbol, None] = {}
    stack = _tops(tree)[::-1]
    while stack:
        node = stack.pop()
        if isinstance(node, n.Var):
            found[node.symbol] = None
        elif node.__class__ is not n.Literal:
            stack += children(node)[::-1]
    return found


def variables(expr: n.Expr) -> frozenset[n.Symbol]:
    """The same without their order, for an expression that is asked again and again."""
    if expr._variables is None:
        expr._variables = frozenset(symbols(expr))
    return expr._variables


def map_children(node: T, change: Callable[[Any], Any]) -> T:
    """The node with `change` applied to each child. Where it returns a tuple or list, that is spliced in."""
    tree: Any = node
    cls = tree.__class__
    if cls is tuple:
        out: list[Any] = []
        for old in tree:
            if not isinstance(old, n.Node):
                out.append(map_children(old, change))
            elif (new := change(old)).__class__ in (tuple, list):
                out += new
            else:
                out.append(new)
        return node if len(out) == len(tree) and all(map(operator.is_, out, tree)) else tuple(out)  # type: ignore[return-value]
    if cls is n.Binary:
        left, right = change(tree.left), change(tree.right)
        return node if left is tree.left and right is tree.right else cls(tree.op, left, right)  # type: ignore[return-value]
    if cls is n.Index:
        base, parts = change(tree.base), map_children(tree.subscripts, change)
        return node if base is tree.base and parts is tree.subscripts else cls(base, parts, tree.or_nan)  # type: ignore[return-value]
    changes = {}
    for name in _fields(cls):
        old = getattr(node, name)
        if (
            old is not None
            and (new := change(old) if isinstance(old, n.Node) else map_children(old, change)) is not old
        ):
            changes[name] = new
    return _rebuilt(node, changes) if changes else node


def rewrite(tree: T, change: Callable[[Any], Any], *kinds: Kind) -> T:
    """Apply `change` to every node, children first. It may turn a statement into several, or none.

    If it changes only some `kinds`, say which, and the trees that hold none are skipped.
    """
    mask = _mask(*kinds) if kinds else 0

    def visit(node: Any) -> Any:
        if mask and not (node._kinds or _kinds(node)) & mask:
            return node
        return change(node if node.__class__ is n.Var else map_children(node, visit))

    return visit(tree) if isinstance(tree, n.Node) else map_children(tree, visit)


def substitute(tree: T, values: Mapping[n.Symbol, n.Expr]) -> T:
    def visit(node: Any) -> Any:
        return values.get(node.symbol, node) if node.__class__ is n.Var else map_children(node, visit)

    return visit(tree) if values else tree


def bodies(stmt: n.Stmt) -> tuple[n.Body, ...]:
    """The statement lists directly inside a construct."""
    if stmt.__class__ is n.Assign:  # by far the most common
        return ()
    if isinstance(stmt, (n.If, n.Where)):
        return stmt.body, stmt.otherwise
    if isinstance(stmt, n.Select):
        return *(case.body for case in stmt.cases), stmt.default
    if isinstance(stmt, n.SelectType):
        return tuple(case.body for case in (*stmt.cases, stmt.default) if case)
    return (stmt.body,) if hasattr(stmt, "body") else ()


def statements(body: Iterable[n.Stmt], *kinds: Kind) -> list[n.Stmt]:
    """Every statement, nested ones too, in source order. With `kinds`, only those that are or hold such a node."""
    mask, found = _mask(*kinds) if kinds else 0, []
    for stmt in body:
        if not mask or (stmt._kinds or _kinds(stmt)) & mask:
            found.append(stmt)
            if stmt.__class__ is not n.Assign:
                for inner in bodies(stmt):
                    found += statements(inner, *kinds)
    return found


def paths(body: Iterable[n.Stmt], wanted: Callable[[n.Stmt], bool]) -> Iterator[list[n.Stmt]]:
    """For each statement that is wanted: the constructs around it, outer ones first, and then itself."""
    for stmt in body:
        if wanted(stmt):
            yield [stmt]
        for inner in bodies(stmt):
            yield from ([stmt, *path] for path in paths(inner, wanted))


def map_bodies(stmt: n.Stmt, change: Callable[[n.Body], Iterable[n.Stmt]]) -> n.Stmt:
    """The construct with `change` applied to each statement list directly inside it."""

    def inside(part: Any) -> Any:
        return changed(part, body=tuple(change(part.body)))

    if stmt.__class__ is n.Assign:
        return stmt
    if isinstance(stmt, (n.If, n.Where)):
        return changed(stmt, body=tuple(change(stmt.body)), otherwise=tuple(change(stmt.otherwise)))
    if isinstance(stmt, n.Select):
        return changed(stmt, cases=tuple(map(inside, stmt.cases)), default=tuple(change(stmt.default)))
    if isinstance(stmt, n.SelectType):
        return changed(stmt, cases=tuple(map(inside, stmt.cases)), default=stmt.default and inside(stmt.default))
    return inside(stmt) if hasattr(stmt, "body") else stmt


def header(stmt: n.Stmt) -> n.Stmt:
    """The statement without those nested in it."""
    if stmt.__class__ is n.Assign:
        return stmt
    if stmt._header is None:
        if (new := map_bodies(stmt, lambda _: ())) is stmt:
            return stmt
        stmt._header = new
    return stmt._header


def map_statements(body: Iterable[n.Stmt], change: Callable[[Any], Any], *kinds: Kind) -> n.Body:
    """Apply `change` to every statement, inner ones first. It returns a statement or a sequence of them.

    With `kinds`, only to those that are or hold such a node.
    """
    mask = _mask(*kinds) if kinds else 0

    def sequence(body: Iterable[n.Stmt]) -> list[n.Stmt]:
        out: list[n.Stmt] = []
        for stmt in body:
            new = stmt if mask and not (stmt._kinds or _kinds(stmt)) & mask else change(map_bodies(stmt, sequence))
            out += [new] if isinstance(new, n.Stmt) else new
        return out

    return tuple(sequence(body))


def loops_of(body: Iterable[n.Stmt]) -> list[n.Do | n.While]:
    """At any depth, outer ones first."""
    return [stmt for stmt in statements(body, n.Do, n.While) if isinstance(stmt, (n.Do, n.While))]


def jumps_out(body: Iterable[n.Stmt]) -> list[n.Exit | n.Cycle | n.Return]:
    """The jumps that go beyond these statements."""
    inner = statements(body, n.Exit, n.Cycle, n.Return)
    names = {stmt.name for stmt in inner if isinstance(stmt, n.Do | n.While | n.Block)}
    return [s for s in inner if isinstance(s, n.Return) or (isinstance(s, n.Exit | n.Cycle) and s.name not in names)]


def map_expressions(stmt: T, change: Callable[[Any], Any]) -> T:
    """The statement with `change` applied to each of its own outermost expressions and implied DOs."""

    def visit(node: Any) -> Any:
        if isinstance(node, n.Stmt):
            return node
        return change(node) if isinstance(node, (n.Expr, n.ImpliedDo)) else map_children(node, visit)

    return map_children(stmt, visit)


def rewrite_own(stmt: T, change: Callable[[Any], Any]) -> T:
    """As `rewrite`, for the statement's own expressions only."""
    return map_expressions(stmt, lambda expr: rewrite(expr, change))


def root(expr: n.Node | None) -> n.Symbol | None:
    """The variable that a designator is part of; None for any other expression."""
    while isinstance(expr, (n.Index, n.Component, n.Substring, n.View)):
        expr = expr.base
    return expr.symbol if isinstance(expr, n.Var) else None


def last_name(expr: n.Node | None) -> n.Symbol | None:
    """The variable or field that a designator ends in."""
    while isinstance(expr, (n.Index, n.Substring)):
        expr = expr.base
    return expr.symbol if isinstance(expr, n.Var) else expr.field if isinstance(expr, n.Component) else None


def fields(designator: Any) -> list[n.Symbol]:
    """The components that it selects, outer ones first."""
    inner = fields(designator.base) if isinstance(designator, n.Component | n.Index | n.Substring) else []
    return [*inner, designator.field] if isinstance(designator, n.Component) else inner


def is_whole(expr: n.Node | None) -> TypeGuard[n.Var | n.Component]:
    """Whether it is an array with bounds of its own; any other array counts from 1."""
    return isinstance(expr, n.Var) or (isinstance(expr, n.Component) and not expr.base.rank)


def as_section(designator: n.Expr) -> n.Index:
    """`a(:, :)` for `a`."""
    return designator if isinstance(designator, n.Index) else n.Index(designator, (n.Range(),) * designator.rank)


def subscripts_in(designator: Any) -> list[Any]:
    """The subscripts and substring bounds of all its names."""
    found: list[Any] = []
    while isinstance(designator, (n.Index, n.Component, n.Substring, n.View)):
        found += designator.subscripts if isinstance(designator, n.Index) else children(designator)[1:]
        designator = designator.base
    return found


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
