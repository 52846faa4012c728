"""Pointers that are only ever allocated become allocatables."""

from dataclasses import replace
from typing import Any

from fgpt.ir import build, walk
from fgpt.ir import nodes as n
from fgpt.ir.declarations import all_symbols
from fgpt.ir.passes.pointers.roles import copies, refusal


def own_pointers(program: n.Program) -> n.Program:
    """The pointers that `remove_pointers` leaves are only ever allocated: they become allocatables."""
    owners = [symbol for symbol in all_symbols(program) if symbol.pointer]
    if not owners:
        return program

    used = {node.field for p in program.procedures.values() for node in walk.find(p.body, n.Component)}
    for stmt, field in copies(program):
        if field in used:
            raise refusal(stmt.pos, f"after this copy two variables would share what `{field.name}` points to")

    def change(node: Any) -> Any:
        match node:
            case n.PointerAssign(target):
                return n.Deallocate(target, pos=node.pos, comment=node.comment)
            case n.Intrinsic("associated", (pointer, *other)) if not any(other):
                return n.Intrinsic("allocated", (pointer,), node.type, 0)
            case n.Assign(n.Var() | n.Component() as target) if target.rank and walk.last_name(target) in owners:
                return replace(node, target=n.Index(target, (n.Range(),) * target.rank))  # never reallocated
        return node

    program = build.each_procedure(program, lambda p: replace(p, body=walk.rewrite(p.body, change)))
    for symbol in owners:
        symbol.pointer, symbol.allocatable = False, True
    return program
