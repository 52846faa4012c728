"""ALLOCATE with SOURCE, MOLD or STAT, MOVE_ALLOC and what INTENT(OUT) implies, spelled with simpler statements."""

from dataclasses import replace

from fgpt.ir import build, intrinsics
from fgpt.ir import nodes as n
from fgpt.ir.errors import Position
from fgpt.ir.passes.control.constructs import default_structure
from fgpt.ir.walk import find, map_statements

_ALREADY_ALLOCATED, _NOT_ALLOCATED = 5014, 1  # gfortran's STAT values


def simplify_allocation(procedure: n.Procedure) -> n.Procedure:
    """Lower bounds must be tracked already: afterwards an Allocate has extents only."""
    scope, start = build.Scope(procedure), list[n.Stmt]()
    for symbol in (*procedure.args, *filter(None, [procedure.result])):
        if symbol.intent == "out" and symbol.allocatable:
            reset: n.Body = (n.Deallocate(n.Var(symbol), pos=symbol.pos),)
        elif symbol.type.derived and not symbol.allocatable and (symbol.intent == "out" or symbol is procedure.result):
            reset = _defaults(n.Var(symbol), scope, symbol.pos)
        else:
            continue
        start += [n.If(intrinsics.make("present", n.Var(symbol)), reset)] if symbol.optional else reset

    def once(stmt: n.Stmt) -> list[n.Stmt]:
        """SOURCE gives both a shape and values, and a function in it must be called only once."""
        out: list[n.Stmt] = []
        if isinstance(stmt, n.Allocate) and stmt.source and any(find(stmt.source, n.FunctionCall)):
            stmt = replace(stmt, source=scope.hold("source", stmt.source, out, stmt.pos))
        return [*out, stmt]

    body = map_statements(procedure.body, once, n.Allocate)
    return scope.finish((*start, *map_statements(body, _simplified, n.Allocate, n.Deallocate, "move_alloc")))


def _defaults(record: n.Expr, scope: build.Scope, pos: Position) -> n.Body:
    """gfortran leaves pointer components that have no default as they are, and models count on that."""
    assert record.type.derived
    default = default_structure(record.type)
    if not _has_lasting(record.type):
        return (n.Assign(record, default, pos=pos),)
    at = [scope.variable("i", n.INTEGER) for _ in range(record.rank)]
    out: list[n.Stmt] = []
    for field, value in zip(record.type.derived.fields, default.values, strict=True):
        member = n.Component(n.Index(record, tuple(at)) if at else record, field)
        if field.allocatable and not field.lasting:
            out.append(n.Deallocate(member, pos=pos))
        elif value and not field.lasting:
            nested = field.init is None and field.type.derived
            out += _defaults(member, scope, pos) if nested else [n.Assign(member, value, pos=pos)]
    ends = [(i, build.lower(record, axis), build.upper(record, axis), build.ONE) for axis, i in enumerate(at)]
    return build.nest(ends, out, pos) if out else ()


def _has_lasting(type: n.Type) -> bool:
    fields = type.derived.fields if type.derived else ()
    return any(field.lasting or (not field.allocatable and _has_lasting(field.type)) for field in fields)


def _simplified(stmt: n.Stmt) -> n.Stmt | list[n.Stmt]:
    match stmt:
        case n.Allocate() | n.Deallocate() if stmt.stat:
            stat, freeing = stmt.stat, isinstance(stmt, n.Deallocate)
            done = (*map_statements([replace(stmt, stat=None)], _simplified), _set(stat, 0, stmt))
            failed = (_set(stat, _NOT_ALLOCATED if freeing else _ALREADY_ALLOCATED, stmt),)
            branches = (done, failed) if freeing else (failed, done)
            return n.If(intrinsics.make("allocated", stmt.target), *branches, pos=stmt.pos)
        case n.Allocate(target, dims, source):
            extents = [build.trips(dim.lower or build.ONE, dim.upper, build.ONE) for dim in dims if dim.upper]
            if source and not dims:
                extents = [build.extent(source, axis) for axis in range(target.rank)]
            text = source.type if source and source.type.base is n.Base.CHARACTER else None
            length = replace(text, length=intrinsics.make("len", source)) if text and source else None
            plain = replace(stmt, dims=build.dims_of(extents), source=None, mold=False, type=stmt.type or length)
            if source is None or stmt.mold:
                return plain
            whole = n.Index(target, (n.Range(),) * target.rank) if target.rank else target
            return [plain, n.Assign(whole, build.convert(source, target.type), pos=stmt.pos)]
        case n.IntrinsicCall("move_alloc", (n.Expr() as source, n.Expr() as target, *_)):
            move = n.Assign if source.type.derived else n.Move
            taken: n.Stmt = move(target, source, pos=stmt.pos, comment=stmt.comment)
            if source.type.derived:
                taken = n.If(intrinsics.make("allocated", source), (taken,), (n.Deallocate(target),), pos=stmt.pos)
            return [taken, n.Deallocate(source, pos=stmt.pos)]
    return stmt


def _set(stat: n.Expr, value: int, stmt: n.Stmt) -> n.Stmt:
    return n.Assign(stat, build.integer(value, stat.type), pos=stmt.pos)
