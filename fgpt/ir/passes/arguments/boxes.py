"""An allocatable component of one record of an array, which a callee is given and may also reach in that array.

The call gets a copy of the callee that goes to the array each time, so that a change under one name shows under both.
"""

from dataclasses import replace
from itertools import combinations

from fgpt.ir import build, walk
from fgpt.ir import nodes as n
from fgpt.ir.analysis.effects import Effects, pairs
from fgpt.ir.declarations import declared_symbols, sizes
from fgpt.ir.errors import refuse
from fgpt.ir.passes.storage.records import Unboxed

Shared = dict[n.Symbol, n.Index]  # dummies, and the boxes that they are taken from


def follow_boxes(program: n.Program, effects: Effects) -> n.Program:
    """The Moves must still stand round their own statements."""
    procedures, waiting = dict(program.procedures), list(program.procedures)
    while waiting:
        for key in waiting:
            body = walk.map_statements(procedures[key].body, lambda s, e=effects: _followed(s, e, procedures), Unboxed)  # type: ignore[misc]
            procedures[key] = walk.changed(procedures[key], body=body)
        waiting = [key for key in procedures if key not in program.procedures]
        program = build.with_procedures(program, dict(procedures))
        effects = Effects(program) if waiting else effects
    return program


def _followed(stmt: n.Stmt, effects: Effects, procedures: dict[str, n.Procedure]) -> n.Stmt | n.Body:
    calls = [inner for inner in stmt.body if isinstance(inner, n.Call)] if isinstance(stmt, Unboxed) else []
    if not isinstance(stmt, Unboxed) or not calls or not (callee := effects.callee(call := calls[0])):
        return stmt
    boxes = {move.target: move.value for move in stmt.body if isinstance(move, n.Move)}
    given = {f: box for f, a in pairs(call, callee) if f.allocatable and isinstance(box := boxes.get(a), n.Index)}
    effect, checks, shared = effects.procedure(callee), list[n.Stmt](), Shared()
    for formal, box in given.items():
        array = walk.root(box)
        if array in effect.writes or (array in effect.reads and formal in effect.writes):
            shared[formal] = box
    for (a, one), (b, other) in combinations(given.items(), 2):
        if one.base == other.base and {a, b} & effect.writes.keys() and not {a, b} <= shared.keys():
            same = (build.binary("==", i, j) for i, j in zip(one.subscripts, other.subscripts, strict=True))  # type: ignore[arg-type]
            message = f"{callee.name} gets one array as {walk.full_name(a)} and {walk.full_name(b)}, and changes it"
            checks += [n.Check(build.connect("and", same), message, pos=call.pos)] * (one != other)
    if not shared:
        return *checks, stmt
    nested = any(box.base.symbol.storage is n.Storage.LOCAL or f.type.derived for f, box in shared.items())  # type: ignore[attr-defined]
    if (
        nested
        or callee.key in effects.recursive
        or shared.keys() & walk.symbols(sizes(declared_symbols(callee))).keys()
    ):
        message = f"{callee.name} gets a record of an array that it also uses by its own name, and changes it"
        raise refuse(call.pos, message, "Pass the record's subscript in its place.")
    copy = _on_boxes(callee, shared, f"{callee.key}~boxes{len(procedures)}")
    procedures[copy.key] = copy
    args = [None if formal in shared else actual for formal, actual in zip(callee.args, call.args, strict=False)]
    places = [subscript for box in shared.values() for subscript in box.subscripts]
    new = replace(call, callee=n.ProcedureRef(copy.key), args=(*args, *places, *call.args[len(args) :]))  # type: ignore[arg-type]
    moves = set(shared.values())
    kept = (s for s in stmt.body if not (isinstance(s, n.Move) and moves & {s.target, s.value}))
    return *checks, replace(stmt, body=tuple(new if inner is call else inner for inner in kept))


def _on_boxes(callee: n.Procedure, shared: Shared, key: str) -> n.Procedure:
    scope, places = build.Scope(callee), list[n.Symbol]()
    boxes, contents = dict[n.Symbol, n.Index](), dict[n.Symbol, n.Expr]()
    for formal, box in shared.items():
        at = [n.Symbol(scope.name("record"), s.type, (), n.Storage.DUMMY, key, intent="in") for s in box.subscripts]  # type: ignore[union-attr]
        places += at
        boxes[formal] = n.Index(box.base, tuple(map(n.Var, at)))
        contents[formal] = scope.variable(formal.name, formal.type, formal.dims, allocatable=True)

    def change(stmt: n.Stmt) -> n.Stmt:
        if not (used := [formal for formal in walk.symbols(walk.header(stmt)) if formal in shared]):
            return stmt
        before = [n.Move(contents[formal], boxes[formal], pos=stmt.pos) for formal in used]
        after = [n.Move(move.value, move.target, pos=stmt.pos) for move in before if not walk.bodies(stmt)]
        if isinstance(stmt, n.While | n.Where):
            raise refuse(stmt.pos, f"{used[0].name} is reached under two names here", "Use a counted DO loop.")
        return Unboxed(
            (*before, walk.map_expressions(stmt, lambda e: walk.substitute(e, contents)), *after), pos=stmt.pos
        )

    return scope.finish(walk.map_statements(callee.body, change), key=key, args=(*callee.args, *places))
