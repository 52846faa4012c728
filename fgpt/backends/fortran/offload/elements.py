"""Array statements as loops over elements, where that needs no temporary of unknown size."""

from dataclasses import replace
from typing import Any

from fgpt.backends.fortran.offload import places
from fgpt.backends.fortran.offload.variables import Variables
from fgpt.ir import build, constants, intrinsics, walk
from fgpt.ir import nodes as n
from fgpt.ir.affine import difference, linear
from fgpt.ir.analysis.effects import reallocates
from fgpt.ir.analysis.overlap import interferes
from fgpt.ir.passes.calls.presence import is_looped
from fgpt.ir.passes.control.associate import lower_bounds, map_subscripts
from fgpt.ir.passes.loops.scalarise import name_tables, scalarise

_MOST_TABLES = 100  # in one list of statements. More are start-up, and would swamp the directives.


class _Kept(Exception):
    """The statement stays as it is."""


class _Counters(build.Scope):
    """For one statement. All statements of a procedure count with the same few variables."""

    def __init__(self, variables: Variables) -> None:
        super().__init__(variables.procedure)
        self.variables, self.counters = variables, 0

    def variable(self, stem: str, type: n.Type, dims: tuple[n.Dim, ...] = (), **attributes: Any) -> n.Var:
        if attributes.get("allocatable") or type.polymorphic or not places.is_flat(type):
            raise _Kept
        if stem not in ("i", "j", "k") or type != n.INTEGER:
            return self.variables.variable(stem, type, dims)
        self.counters += 1
        return self.variables.shared(self.counters, "ikjlm"[min(self.counters, 5) - 1] * 2, type)


def is_array_statement(stmt: n.Stmt) -> bool:
    if isinstance(stmt, n.Where | n.Forall) or (isinstance(stmt, n.Assign) and stmt.target.rank):
        return True
    calls = (call for call in walk.find(walk.header(stmt), n.Intrinsic) if not places.is_inquiry(call))
    return any(any(arg and arg.rank for arg in c.args) and constants.evaluate(c) is None for c in calls)


def fills_table(stmt: n.Stmt) -> bool:
    return isinstance(stmt, n.Assign) and stmt.value.rank > 0 and isinstance(constants.fold(stmt.value), n.Table)


class Elements:
    def __init__(self, variables: Variables, overlaid: set[n.Symbol]) -> None:
        self.variables, self.effects, self.overlaid = variables, variables.effects, overlaid
        self.origins: dict[int, tuple[n.Stmt, n.Stmt]] = {}  # by id: a statement, and the one it came from

    def origin(self, stmt: n.Stmt) -> n.Stmt:
        return self.origins.get(id(stmt), (stmt, stmt))[1]

    def body(self, body: n.Body) -> n.Body:
        out: list[n.Stmt] = []
        starts_up = len(body) > _MOST_TABLES and sum(map(fills_table, body)) > _MOST_TABLES
        for stmt in body:
            inner = stmt if isinstance(stmt, n.Where | n.SelectType) else walk.map_bodies(stmt, self.body)
            try:
                made = (inner,) if starts_up and fills_table(inner) else self._statement(inner)
            except _Kept:
                made = (inner,)
            self.origins |= {id(new): (new, stmt) for new in made}
            out += made
        return tuple(out)

    def _statement(self, stmt: n.Stmt) -> n.Body:
        elemental = isinstance(stmt, n.Call) and is_looped(stmt, self.effects)
        if not isinstance(stmt, n.Assign | n.Where | n.Call | n.If | n.Do) or not (
            elemental or is_array_statement(stmt)
        ):
            return (stmt,)
        own = stmt if isinstance(stmt, n.Where) else walk.header(stmt)
        for place in places.paths(own):
            hidden = any(s.pointer for s in places.names(place)) or places.variable(place) in self.overlaid
            if hidden or place.type.base is n.Base.CHARACTER:
                raise _Kept
        if isinstance(stmt, n.If):
            *before, last = self._loops(own)
            assert isinstance(last, n.If)
            return *before, replace(stmt, condition=last.condition)
        if isinstance(stmt, n.Do):
            out: list[n.Stmt] = []
            start, stop = (self._bound(bound, stmt, out) for bound in (stmt.start, stmt.stop))
            return *out, replace(stmt, start=start, stop=stop)
        stmt = name_tables(stmt, self.variables)
        if isinstance(stmt, n.Assign) and stmt.target.rank:
            return self._assign(stmt)
        if isinstance(stmt, n.Where):
            assignments = [inner for inner in walk.statements([stmt]) if not isinstance(inner, n.Where | n.Comment)]
            targets = [inner.target for inner in assignments if isinstance(inner, n.Assign)]
            if len(targets) < len(assignments) or any(interferes(target, stmt, self.effects) for target in targets):
                raise _Kept
        return self._loops(stmt)

    def _bound(self, bound: n.Expr, loop: n.Do, out: list[n.Stmt]) -> n.Expr:
        held = self.variables.variable("bound", bound.type)
        if not is_array_statement(setting := n.Assign(held, bound, pos=loop.pos)):
            return bound
        out += self._statement(setting)
        return held

    def _assign(self, stmt: n.Assign) -> n.Body:
        out: list[n.Stmt] = []
        target, place = stmt.target, places.path(stmt.target)

        def hold(expr: Any) -> Any:
            if isinstance(expr, n.ImpliedDo):
                return expr
            if isinstance(expr, n.Expr) and expr.rank and walk.root(expr):
                return map_subscripts(expr, hold)
            if not isinstance(expr, n.Expr) or expr.rank:
                return walk.map_children(expr, hold)
            if not places.overlaps(place, places.paths(expr)):
                return expr
            held = _Counters(self.variables).variable("value", expr.type)
            out.extend(self._statement(n.Assign(held, expr, pos=stmt.pos)))
            return held

        if not places.is_flat(target.type) or places.overlaps(place, places.paths(tuple(walk.subscripts_in(target)))):
            raise _Kept
        value = hold(stmt.value)
        clashes = interferes(target, value, self.effects)
        if reallocates(stmt):
            if clashes:
                raise _Kept
            if not places.overlaps(place, places.paths(value)):
                out += _reallocation(stmt)
            target = walk.as_section(target)
        if not clashes:
            return *out, *self._loops(replace(stmt, target=target, value=value))
        dims = self.variables.on_entry(build.dims_of(build.shape(target)))
        if dims is None:
            raise _Kept
        new = self.variables.variable(f"{places.joined_name(place)}_new", target.type, dims)
        first, second = replace(stmt, target=new, value=value), n.Assign(target, new, pos=stmt.pos)
        return *out, *self._loops(first), *self._loops(second)

    def _loops(self, stmt: n.Stmt) -> n.Body:
        if isinstance(stmt, n.Assign) and isinstance(stmt.value, n.ArrayConstructor):
            items = [item for item in stmt.value.items if isinstance(item, n.Expr) and not item.rank]
            if len(items) == len(stmt.value.items):
                at = (build.select(stmt.target, (build.integer(i + 1),), (build.ONE,)) for i in range(len(items)))
                listed = [n.Assign(target, item, pos=stmt.pos) for target, item in zip(at, items, strict=True)]
                listed[:1] = [replace(first, comment=stmt.comment) for first in listed[:1]]
                return tuple(new for one in listed for new in self._statement(one)) or (stmt,)
        made = scalarise(stmt, _Counters(self.variables), self.effects)
        if any(isinstance(inner, n.Assign) and inner.target.rank for inner in walk.statements(made)):
            raise _Kept
        return walk.map_statements(made, _counting_as_its_target)


def _reallocation(stmt: n.Assign) -> n.Body:
    """What assignment to a whole allocatable does first."""
    target, pos = stmt.target, stmt.pos
    sizes = build.shape(stmt.value)
    if any(is_array_statement(n.Assign(build.ZERO, size)) or any(walk.find(size, n.FunctionCall)) for size in sizes):
        raise _Kept
    lowers = lower_bounds(build.unconverted(stmt.value))
    dims = tuple(n.Dim(low, build.subtract(build.add(low, size), 1)) for low, size in zip(lowers, sizes, strict=True))
    tests = [build.binary("/=", build.inquiry("size", target, i), build.at_least_zero(s)) for i, s in enumerate(sizes)]
    allocated = intrinsics.make("allocated", target)
    free = n.If(build.connect("or", tests), (n.Deallocate(target, pos=pos),), pos=pos)
    allocate = n.Allocate(target, dims, pos=pos)
    return n.If(allocated, (free,), pos=pos), n.If(build.negate(allocated), (allocate,), pos=pos)


def _counting_as_its_target(stmt: n.Stmt) -> n.Stmt:
    """`do i = 0, n; a(i) = ...` for `do i = 1, n + 1; a(i - 1) = ...`."""
    if not isinstance(stmt, n.Do):
        return stmt
    for element in walk.find(stmt.body, n.Index):
        for subscript in element.subscripts:
            parts = linear(subscript, False).split(stmt.var.symbol) if isinstance(subscript, n.Expr) else None
            if parts and parts[0]:
                inner = {loop.var.symbol for loop in walk.find(stmt.body, n.Do)}
                changed = {
                    walk.root(assign.target)
                    for assign in walk.find(stmt.body, n.Assign)
                    if walk.is_whole(assign.target)
                }
                if parts[0] != 1 or parts[1].symbols() & (inner | changed) or subscript.type != stmt.var.type:  # type: ignore[union-attr]
                    return stmt
                return recounted(stmt, stmt.var, build.add(stmt.start, parts[1].expr()))
    return stmt


def recounted(loop: n.Do, var: n.Var, start: n.Expr) -> n.Do:
    """A loop of unit step with another counter, which begins at `start`."""
    if difference(start, loop.start) == 0:
        return (
            loop if var == loop.var else replace(loop, var=var, body=walk.substitute(loop.body, {loop.var.symbol: var}))
        )
    old = build.add(var, build.subtract(loop.start, start))

    def tidy(node: Any) -> Any:
        if not isinstance(node, n.Index):
            return node
        moving = [isinstance(s, n.Expr) and not s.rank and var in walk.find(s, n.Var) for s in node.subscripts]
        both: Any = zip(node.subscripts, moving, strict=True)
        return n.Index(node.base, tuple(linear(s, False).expr(s.type) if moves else s for s, moves in both))

    body = walk.rewrite(walk.substitute(loop.body, {loop.var.symbol: old}), tidy)
    stop = build.add(loop.stop, build.subtract(start, loop.start))
    return replace(loop, var=var, start=start, stop=stop, body=body)
