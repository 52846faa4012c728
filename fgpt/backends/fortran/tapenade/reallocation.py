"""Allocation on assignment. Where Tapenade would have to reverse it, the array keeps its shape or the run stops."""

from dataclasses import replace
from functools import partial

from fgpt.backends.fortran.tapenade.records import Resize
from fgpt.ir import build, intrinsics, walk
from fgpt.ir import nodes as n
from fgpt.ir.affine import difference
from fgpt.ir.errors import Position
from fgpt.ir.printer import show


@n.node
class Reallocate(n.Allocate):
    """What assignment does: nothing if the target has this shape already, whatever its lower bounds."""

    varies: bool = False  # the statement is plainly meant to change the shape


def _differs(stmt: Reallocate) -> n.Expr:
    sizes = (build.trips(dim.lower or build.ONE, dim.upper or build.ONE, build.ONE) for dim in stmt.dims)
    pairs = ((build.inquiry("size", stmt.target, axis), build.at_least_zero(size)) for axis, size in enumerate(sizes))
    return build.connect("or", (build.binary("/=", *pair) for pair in pairs if difference(*pair) != 0))


def stop_at_new_shape(target: n.Expr, pos: Position) -> n.Stmt:
    message = f"fgpt: the Tapenade version cannot change the shape of {show(target)} by assignment"
    return n.Stop(n.Literal(message, n.STRING), True, pos=pos)


def keep_shape(body: n.Body, var: n.Var, allocated: bool = False) -> n.Body:
    """With a check in place of each reallocation that finds the array allocated."""
    out: list[n.Stmt] = []
    for stmt in body:
        if isinstance(stmt, Reallocate) and stmt.target == var and allocated and not stmt.varies:
            out.append(n.If(_differs(stmt), (stop_at_new_shape(var, stmt.pos),), pos=stmt.pos))
            continue
        allocated = allocated and not isinstance(stmt, n.Label) and not _frees(stmt, var)
        out.append(walk.map_bodies(stmt, partial(keep_shape, var=var, allocated=allocated)))
        allocated = allocated or (isinstance(stmt, n.Allocate) and stmt.target == var)
    return tuple(out)


def _frees(stmt: n.Stmt, var: n.Var) -> bool:
    """Whether the array may be deallocated when the statement goes on to the next."""
    if isinstance(stmt, n.If):
        jumps = n.Exit | n.Cycle | n.Return | n.Stop
        onward = (part for part in walk.bodies(stmt) if part and not isinstance(part[-1], jumps))
        return any(_frees(inner, var) for part in onward for inner in part)
    return any(inner.target == var for inner in walk.find(stmt, n.Deallocate))


def repeated(procedure: n.Procedure) -> set[int]:
    """The statements that may run more than once in a call, by id."""
    loops = [procedure] if walk.holds(procedure, n.Goto) else walk.loops_of(procedure.body)
    return {id(stmt) for loop in loops for stmt in walk.statements(loop.body)}


def spell_reallocation(procedure: n.Procedure) -> n.Procedure:
    """With DEALLOCATE, for the variables that stay allocatable."""
    again, first = repeated(procedure), dict[n.Symbol, n.Stmt]()
    for stmt in walk.statements(procedure.body):
        first |= {symbol: stmt for symbol in walk.symbols(walk.header(stmt)) if symbol not in first}
    fresh = {id(stmt) for s, stmt in first.items() if _starts_unallocated(s, stmt) and id(stmt) not in again}

    def change(stmt: n.Stmt) -> n.Stmt | list[n.Stmt]:
        if not isinstance(stmt, Reallocate):
            return stmt
        there, pos = intrinsics.make("allocated", stmt.target), stmt.pos
        allocate = n.Allocate(stmt.target, stmt.dims, pos=pos)
        if id(stmt) in fresh:
            return allocate
        if not stmt.dims:
            return n.If(build.negate(there), (allocate,), pos=pos)
        free = (n.Deallocate if stmt.varies else Resize)(stmt.target, pos=pos)
        return n.If(there, (n.If(_differs(stmt), (free, allocate), pos=pos),), (allocate,), pos=pos)

    return replace(procedure, body=walk.map_statements(procedure.body, change))


def _starts_unallocated(symbol: n.Symbol, first: n.Stmt) -> bool:
    new = symbol.storage is n.Storage.LOCAL or symbol.intent == "out"
    return new and isinstance(first, Reallocate) and first.target == n.Var(symbol)


def keep_allocated(procedure: n.Procedure, differentiated: list[str]) -> n.Procedure:
    """Drop a local's last DEALLOCATE, which returning does anyway, and stop where assignment would change a shape."""
    if procedure.key not in differentiated:
        return procedure
    statements, again = walk.statements(procedure.body), repeated(procedure)

    def is_last(stmt: n.Deallocate) -> bool:
        symbol, name = walk.root(stmt.target), walk.last_name(stmt.target)
        if symbol not in procedure.locals or symbol.is_state or not name or not name.allocatable:
            return False
        later = statements[next(i for i, other in enumerate(statements) if other is stmt) + 1 :]
        rest = (walk.header(other) for other in later if not _only_frees(other))
        return not (id(stmt) in again or symbol in walk.symbols([*rest]))

    def change(stmt: n.Stmt) -> list[n.Stmt]:
        if isinstance(stmt, n.If) and stmt.body and isinstance(stmt.body[0], Resize):
            return [replace(stmt, body=(stop_at_new_shape(stmt.body[0].target, stmt.body[0].pos),))]
        return [] if id(stmt) in last or (isinstance(stmt, n.If) and _only_frees(stmt) and not stmt.body) else [stmt]

    last = {id(stmt) for stmt in statements if type(stmt) is n.Deallocate and is_last(stmt)}
    return replace(procedure, body=walk.map_statements(procedure.body, change))


def _only_frees(stmt: n.Stmt) -> bool:
    if isinstance(stmt, n.If) and isinstance(stmt.condition, n.Intrinsic) and stmt.condition.name == "allocated":
        return not stmt.otherwise and all(map(_only_frees, stmt.body))
    return isinstance(stmt, n.Deallocate)
