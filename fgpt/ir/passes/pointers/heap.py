"""Memory that no one pointer owns, such as the nodes of a list: the cells of an array in the model, which grows."""

from dataclasses import replace

from fgpt.ir import build, intrinsics, walk
from fgpt.ir import nodes as n
from fgpt.ir.errors import Position
from fgpt.ir.names import fresh
from fgpt.ir.passes.control.constructs import default_structure
from fgpt.ir.passes.pointers.roles import HEAP, Roles, pointer_of

_FIRST_CELLS = 4


def allocate_in_heap(roles: Roles, pointers: set[n.Symbol]) -> n.Program:
    """Each ALLOCATE of these takes a free cell, and points to what that holds."""
    program = roles.program
    module, procedures = program.modules.get(HEAP, n.Module(HEAP, doc="What pointers have allocated.")), {}
    taken = {symbol.name for symbol in module.symbols}
    heaps: dict[n.Symbol, tuple[n.Var, n.Procedure]] = {}
    for pointer in (pointer for pointer in roles.pointers if pointer in pointers and pointer not in heaps):
        cells = _cells(fresh(pointer.name, taken), pointer)
        assert cells.type.derived
        module = replace(module, symbols=(*module.symbols, cells.symbol), types=(*module.types, cells.type.derived))
        take = _taking(cells, pointer.pos)
        procedures[take.key] = take
        heaps |= dict.fromkeys(roles.group(pointer), (cells, take))

    def change(procedure: n.Procedure) -> n.Procedure:
        scope = build.Scope(procedure)

        def statement(stmt: n.Stmt) -> list[n.Stmt]:
            if not isinstance(stmt, n.Allocate) or pointer_of(stmt.target) not in heaps:
                return [stmt]
            (cells, take), at, pos = heaps[pointer_of(stmt.target)], scope.variable("cell", n.INTEGER), stmt.pos
            data = _part(cells, at, "data")
            made: list[n.Stmt] = [replace(stmt, target=data)]
            if not data.field.allocatable:
                given = stmt.source if not stmt.mold else None
                value = given or (default_structure(data.type) if data.type.derived else None)
                sets = [(data, value), (stmt.stat, stmt.stat and build.integer(0, stmt.stat.type))]
                made = [n.Assign(target, new, pos=pos) for target, new in sets if target and new]
            return [
                n.Call(n.ProcedureRef(take.key), (at,), pos=pos),
                *made,
                n.PointerAssign(stmt.target, data, pos=pos),
            ]

        return scope.finish(walk.map_statements(procedure.body, statement, n.Allocate))

    program = build.each_procedure(program, change)
    return replace(program, procedures=program.procedures | procedures, modules=program.modules | {HEAP: module})


def release(target: n.Expr, pos: Position) -> list[n.Stmt]:
    """What DEALLOCATE of a pointer does to its target."""
    symbol = walk.last_name(target) if isinstance(target, n.Var | n.Component) else None
    out: list[n.Stmt] = [n.Deallocate(target, pos=pos)] if symbol and (symbol.allocatable or symbol.pointer) else []
    match target:
        case n.Component(n.Index(n.Var(cells) as array, (n.Expr() as at,))) if cells.owner == HEAP:
            out.append(n.Assign(_part(array, at, "used"), build.FALSE, pos=pos))
    return out


def _cells(name: str, pointer: n.Symbol) -> n.Var:
    sized = pointer.rank > 0 or (pointer.type.base is n.Base.CHARACTER and not pointer.type.length)
    owner = f"{name}_cell"
    data = n.Symbol("data", pointer.type, pointer.dims, n.Storage.FIELD, owner, allocatable=sized, pos=pointer.pos)
    used = n.Symbol("used", n.LOGICAL, (), n.Storage.FIELD, owner, build.FALSE)
    type = n.Type(n.Base.DERIVED, derived=n.DerivedType(owner, HEAP, (data, used), pos=pointer.pos))
    return n.Var(n.Symbol(name, type, (n.Dim(),), n.Storage.MODULE, HEAP, allocatable=True, pos=pointer.pos))


def _part(cells: n.Var, at: n.Expr, name: str) -> n.Component:
    assert cells.type.derived
    return n.Component(n.Index(cells, (at,)), next(f for f in cells.type.derived.fields if f.name == name))


def _taking(cells: n.Var, pos: Position) -> n.Procedure:
    """A subroutine that gives the number of a free cell."""
    name = f"new_{cells.symbol.name}"
    at = n.Var(n.Symbol("cell", n.INTEGER, (), n.Storage.DUMMY, f"{HEAP}.{name}", intent="out"))
    scope = build.Scope(n.Procedure(f"{HEAP}.{name}", name, (at.symbol,), module=HEAP, pos=pos, end=pos))
    old, count = scope.array("old", cells.type, 1), build.inquiry("size", cells, 0)
    missing = build.negate(intrinsics.make("allocated", cells))
    grow = (
        n.Assign(old, cells),
        n.Deallocate(cells),
        n.Allocate(cells, build.dims_of([build.multiply(at, 2)])),
        n.Assign(n.Index(cells, (n.Range(build.ONE, build.subtract(at, 1)),)), old),
    )
    onward = (n.Assign(at, build.add(at, 1)), n.If(build.binary(">", at, count), grow))
    body = (
        n.If(missing, (n.Allocate(cells, build.dims_of([build.integer(_FIRST_CELLS)])),)),
        n.Assign(at, build.ONE),
        n.While(_part(cells, at, "used"), onward, "search"),
        n.Assign(_part(cells, at, "used"), build.TRUE),
    )
    return scope.finish(walk.map_statements(body, lambda stmt: replace(stmt, pos=pos)))
