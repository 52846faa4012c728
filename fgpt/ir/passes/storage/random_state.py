"""For JAX: the state of the random number generator becomes a variable, so that no trace can freeze it."""

from dataclasses import replace

from fgpt.ir import build
from fgpt.ir import nodes as n
from fgpt.ir.walk import map_statements, statements

_SEED_SIZE = 8  # gfortran's


def expose_generator(program: n.Program) -> n.Program:
    bodies = [procedure.body for procedure in program.procedures.values()]
    first = next((stmt for body in bodies for stmt in statements(body) if _is_random(stmt)), None)
    if first is None:
        return program
    name = "random"
    while name in program.modules:
        name += "_numbers"
    dims, comment = build.dims_of([build.integer(_SEED_SIZE)]), "The state of RANDOM_NUMBER."
    seed = n.Symbol("seed", n.INTEGER, dims, n.Storage.MODULE, name, build.ZERO, comment=comment, pos=first.pos)

    def change(stmt: n.Stmt) -> n.Stmt:
        if not isinstance(stmt, n.IntrinsicCall) or not _is_random(stmt):
            return stmt
        if stmt.name == "random_number":
            return replace(stmt, name="_random_number", args=(n.Var(seed), *stmt.args))
        size, *others = stmt.args or (None,)
        if size:
            return n.Assign(size, build.integer(_SEED_SIZE, size.type), pos=stmt.pos, comment=stmt.comment)
        return replace(stmt, name="_random_seed", args=(n.Var(seed), *others))

    program = build.each_procedure(program, lambda p: replace(p, body=map_statements(p.body, change)))
    return replace(program, modules={name: n.Module(name, (seed,), pos=first.pos), **program.modules})


def _is_random(stmt: n.Stmt) -> bool:
    return isinstance(stmt, n.IntrinsicCall) and stmt.name in ("random_number", "random_seed")
