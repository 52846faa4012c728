"""Keep the allocatable components of arrays out of their boxes for whole loops, and put back only what changed."""

from dataclasses import replace

from fgpt.ir import build
from fgpt.ir import nodes as n
from fgpt.ir.analysis.effects import Effects
from fgpt.ir.passes.storage.records import Unboxed
from fgpt.ir.walk import map_bodies, map_statements, parts, root, statements, symbols


def drop_needless_moves(procedure: n.Procedure, effects: Effects) -> n.Procedure:
    def change(stmt: n.Stmt) -> n.Stmt | n.Body:
        if not isinstance(stmt, Unboxed):
            return stmt
        kept: list[n.Stmt] = []
        written: set[n.Symbol] = set()
        for inner in stmt.body:
            if isinstance(inner, n.Move) and inner.value.type is n.BOX:
                kept.append(inner)
                continue
            content = root(inner.value) if isinstance(inner, n.Move) and inner.target.type is n.BOX else None
            if content is None or not written.isdisjoint([content, *parts(content)]):
                kept.append(inner)
                written.update(effects.of(inner).writes)
        return tuple(kept)

    return (
        replace(procedure, body=map_statements(procedure.body, change))
        if build.contains(procedure, n.Move)
        else procedure
    )


def hoist_moves(procedure: n.Procedure, effects: Effects) -> n.Procedure:
    def visit(stmt: n.Stmt) -> list[n.Stmt]:
        stmt = map_bodies(stmt, lambda body: [new for old in body for new in visit(old)])
        before: list[n.Stmt] = []
        after: list[n.Stmt] = []
        while isinstance(stmt, n.Do) and (move := _steady_move(stmt, effects)):
            back = n.Move(move.value, move.target, pos=move.pos)
            before.append(move)
            after[:0] = [back] if back in statements(stmt.body) else []
            stmt = replace(stmt, body=map_statements(stmt.body, lambda s, pair=(move, back): () if s in pair else s))  # type: ignore[misc]
        return [*before, stmt, *after]

    if not build.contains(procedure, n.Move):
        return procedure
    return replace(procedure, body=tuple(new for old in procedure.body for new in visit(old)))


def _steady_move(loop: n.Do, effects: Effects) -> n.Move | None:
    """One that opens the same box on every trip, where the loop reaches that box in no other way."""
    inside, written = list(statements(loop.body)), effects.of(loop).writes
    for move in inside:
        if not isinstance(move, n.Move) or move.value.type is not n.BOX or not (boxes := root(move.value)):
            continue
        pair = (move, n.Move(move.value, move.target))
        others = (access for stmt in inside if stmt not in pair for access in effects.accesses(stmt))
        jumps = any(
            isinstance(s, n.Return) or (isinstance(s, n.Exit | n.Cycle) and s.name != loop.name) for s in inside
        )
        disturbed = boxes in written and (jumps or any(access.symbol is boxes for access in others))
        if not disturbed and not (symbols(move.value).keys() - {boxes}) & written.keys():
            return move
    return None
