"""A local array that is allocated once, to a size known on entry, is as good as an automatic one.

As such it can stay in the procedure's data region, be private to a trip, or become a scalar.
"""

from collections.abc import Iterator
from dataclasses import replace

from fgpt.backends.fortran.offload.places import is_flat
from fgpt.backends.fortran.offload.variables import Variables, is_local
from fgpt.ir import build
from fgpt.ir import nodes as n
from fgpt.ir.analysis.effects import Effects, has_shape, pairs
from fgpt.ir.walk import find, map_statements, root, statements, substitute, walk


def with_automatic_arrays(procedure: n.Procedure, effects: Effects) -> n.Procedure:
    variables = Variables(procedure, effects)
    automatic: dict[n.Symbol, n.Expr] = {}
    for stmt in procedure.body:
        if any(find(stmt, n.Return)):
            break  # what follows may be skipped because its sizes make no sense
        if isinstance(stmt, n.Allocate) and isinstance(stmt.target, n.Var) and stmt.dims and not stmt.source:
            symbol = stmt.target.symbol
            dims = variables.on_entry([replace(dim, lower=dim.lower or build.ONE) for dim in stmt.dims])
            plain = symbol.allocatable and is_flat(symbol.type) and not (symbol.type.derived or symbol.type.length)
            if dims and plain and is_local(symbol, procedure) and not _is_managed(symbol, procedure, effects):
                automatic[symbol] = n.Var(replace(symbol, dims=dims, allocatable=False, shifted=False))
    assignments = [s for s in statements(procedure.body) if isinstance(s, n.Assign) and isinstance(s.target, n.Var)]
    while resized := {root(s.target) for s in assignments if root(s.target) in automatic and _resizes(s, automatic)}:
        automatic = {symbol: new for symbol, new in automatic.items() if symbol not in resized}
    if not automatic:
        return procedure

    def change(stmt: n.Stmt) -> n.Stmt | n.Body:
        if not isinstance(stmt, n.Allocate | n.Deallocate) or root(stmt.target) not in automatic:
            return stmt
        return (n.Assign(stmt.stat, build.integer(0, stmt.stat.type), pos=stmt.pos),) if stmt.stat else ()

    body = substitute(map_statements(procedure.body, change), automatic)
    return replace(procedure, body=body, locals=tuple(root(automatic.get(s)) or s for s in procedure.locals))


def _is_managed(symbol: n.Symbol, procedure: n.Procedure, effects: Effects) -> bool:
    """Whether anything but one ALLOCATE and plain DEALLOCATEs cares that it is allocatable."""
    var, allocations = n.Var(symbol), 0
    for node in walk(procedure.body):
        match node:
            case n.Allocate(target) if target == var:
                allocations += 1
            case n.Deallocate(target, stat) if target == var and stat and node not in procedure.body:
                return True
            case n.Intrinsic("allocated", args) | n.IntrinsicCall("move_alloc", args) if var in args:
                return True
            case n.Namelist(variables=variables) if var in variables:
                return True
            case n.Call(_, args) | n.FunctionCall(_, args) if var in args:
                callee = effects.callee(node)
                if callee is None or any(f.allocatable and actual == var for f, actual in pairs(node, callee)):
                    return True
    return allocations != 1


def _resizes(stmt: n.Assign, automatic: dict[n.Symbol, n.Expr]) -> bool:
    target, value = substitute((stmt.target, stmt.value), automatic)
    return bool(value.rank) and not any(has_shape(operand, [*build.shape(target)]) for operand in _operands(value))


def _operands(value: n.Expr) -> Iterator[n.Expr]:
    operands = [] if root(value) else build.array_operands(value)
    yield from (inner for operand in operands for inner in _operands(operand)) if operands else [value]
