"""Arrays whose declared bounds need statements to work out, such as a call of a type-bound function."""

from collections.abc import Callable
from typing import Any

from fgpt.ir import build, intrinsics, walk
from fgpt.ir import nodes as n
from fgpt.ir.analysis.effects import Effects
from fgpt.ir.declarations import declared_symbols
from fgpt.ir.errors import refuse
from fgpt.ir.passes.control.associate import keeping_length


def compute_sizes(program: n.Program) -> n.Program:
    """Changes declarations in place."""

    def is_hard(node: Any) -> bool:
        if isinstance(node, n.Component):
            return node.field.allocatable and walk.holds(node.base, n.Index)
        return not isinstance(node.callee, n.ProcedureRef) or any(arg and arg.type.derived for arg in node.args)

    return allocate_sized(program, lambda tree: any(map(is_hard, walk.find(tree, n.FunctionCall, n.Component))))


def allocate_sized(program: n.Program, is_hard: Callable[[Any], object]) -> n.Program:
    """A local with such bounds becomes an allocatable. A dummy takes its argument's shape, which is checked."""

    def change(procedure: n.Procedure) -> n.Procedure:
        start, body = list[n.Stmt](), procedure.body
        for symbol in declared_symbols(procedure):
            if symbol.type.length and is_hard(symbol.type.length):
                if symbol.storage is n.Storage.DUMMY:
                    raise refuse(symbol.pos, f"fgpt cannot work out the length of {symbol.name}", "Use (*).")
            elif not (symbol.dims and is_hard(symbol.dims)):
                continue
            if symbol.storage is n.Storage.DUMMY:
                start += _assume_shape(symbol, program, is_hard)
                continue
            text = symbol.type if symbol.type.length and is_hard(symbol.type.length) else None
            start.append(n.Allocate(n.Var(symbol), symbol.dims, type=text, pos=symbol.pos))
            symbol.dims, symbol.allocatable = (n.Dim(),) * symbol.rank, True
            symbol.type = walk.changed(symbol.type, length=None) if text else symbol.type
            body = keeping_length(body, symbol, symbol)
        return walk.changed(procedure, body=(*start, *body))

    return build.each_procedure(program, change)


def _assume_shape(dummy: n.Symbol, program: n.Program, is_hard: Callable[[Any], object]) -> list[n.Stmt]:
    given = Effects(program).arguments([procedure.body for procedure in program.procedures.values()])
    ranks = {actual.rank for formal, actual in given if formal is dummy}
    if ranks - {dummy.rank} or is_hard([dim.lower for dim in dummy.dims]):
        raise refuse(dummy.pos, f"fgpt cannot work out the bounds of {dummy.name}", "Pass them as arguments.")
    array, wanted = n.Var(dummy), build.declared_extents(dummy)
    dummy.dims = tuple(n.Dim(dim.lower) for dim in dummy.dims)
    sizes = [(build.inquiry("size", array, k), build.at_least_zero(size)) for k, size in enumerate(wanted) if size]
    message = f"{dummy.name} is given an array of another shape than it declares"
    check = n.Check(build.connect("or", (build.binary("/=", *pair) for pair in sizes)), message, pos=dummy.pos)
    return [n.If(intrinsics.make("present", array), (check,), pos=dummy.pos) if dummy.optional else check]
