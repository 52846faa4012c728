"""EXIT, CYCLE and RETURN become flags and IF, so that every statement has one way out."""

from dataclasses import dataclass, replace

from fgpt.ir import build
from fgpt.ir import nodes as n
from fgpt.ir.analysis.flow import RETURN, Target
from fgpt.ir.walk import bodies, changed, header, holds, jumps_out, map_bodies, map_statements, statements, symbols

_DEEPEST = 12  # past this, what follows a jump is guarded piece by piece instead of nested


def remove_jumps(procedure: n.Procedure) -> n.Procedure:
    remover = _Remover(procedure)
    body = remover.region(RETURN, "running", procedure.body, [], 0)
    unread = set(remover.scope.added)
    for stmt in statements(body) if unread else ():
        unread -= set() if isinstance(stmt, n.Assign) else symbols(header(stmt)).keys()

    def tidy(stmt: n.Stmt) -> n.Stmt | n.Body:
        if isinstance(stmt, n.Assign) and isinstance(stmt.target, n.Var) and stmt.target.symbol in unread:
            return ()
        if isinstance(stmt, n.If) and stmt.otherwise and all(isinstance(s, n.Comment) for s in stmt.body):
            return *stmt.body, replace(stmt, condition=build.negate(stmt.condition), body=stmt.otherwise, otherwise=())
        return stmt

    return remover.scope.finish(map_statements(body, tidy))


@dataclass(frozen=True)
class _Region:
    """Code that a jump skips the rest of. Its flag is true until one does."""

    target: Target
    flag: n.Var


def _target(stmt: n.Stmt) -> Target | None:
    if isinstance(stmt, n.Exit | n.Cycle):
        return type(stmt), stmt.name
    return RETURN if isinstance(stmt, n.Return) else None


def _leaving(body: n.Body) -> set[Target]:
    return set(filter(None, map(_target, jumps_out(body))))


def _always_jumps(body: n.Body) -> bool:
    return any(_target(stmt) or (isinstance(stmt, n.If) and all(map(_always_jumps, bodies(stmt)))) for stmt in body)


class _Remover:
    def __init__(self, procedure: n.Procedure) -> None:
        self.scope = build.Scope(procedure)

    def region(self, target: Target, stem: str, body: n.Body, outer: list[_Region], depth: int) -> n.Body:
        if target not in _leaving(body):
            return self._sequence(body, outer, depth)
        flag = self.scope.variable(stem, n.LOGICAL)
        return n.Assign(flag, build.TRUE, pos=body[0].pos), *self._sequence(
            body, [*outer, _Region(target, flag)], depth
        )

    def _sequence(self, body: n.Body, regions: list[_Region], depth: int) -> n.Body:
        if not holds(body, n.Exit, n.Cycle, n.Return, n.Stop, n.Block):
            return body
        out: list[n.Stmt] = []
        guarded = fresh = False
        for i, stmt in enumerate(body):
            rest = body[i + 1 :]
            ends = bool(_target(stmt)) or isinstance(stmt, n.Stop)
            jumps = not ends and bool(regions and bodies(stmt) and _leaving((stmt,)))
            if jumps and depth < _DEEPEST and isinstance(stmt, n.If) and any(map(_always_jumps, bodies(stmt))):
                stmt, ends = map_bodies(stmt, lambda b, rest=rest: b if _always_jumps(b) else b + rest), True  # type: ignore[misc]
            new = self._statement(stmt, regions, depth)
            if jumps and not ends and depth < _DEEPEST and any(not isinstance(s, n.Comment) for s in rest):
                new += (n.If(regions[-1].flag, self._sequence(rest, regions, depth + 1), pos=rest[0].pos),)
                ends = True
            if fresh:
                out.append(n.If(regions[-1].flag, new, pos=stmt.pos))
            elif guarded:
                assert isinstance(out[-1], n.If)
                out[-1] = replace(out[-1], body=out[-1].body + new)
            else:
                out += new
            guarded, fresh = guarded or jumps, jumps
            if ends:
                break
        return tuple(out)

    def _statement(self, stmt: n.Stmt, regions: list[_Region], depth: int) -> n.Body:
        if target := _target(stmt):
            first = next(i for i, region in enumerate(regions) if region.target == target)
            return tuple(n.Assign(r.flag, build.FALSE, pos=stmt.pos, comment=stmt.comment) for r in regions[first:])
        if isinstance(stmt, n.Block):
            return self.region((n.Exit, stmt.name), stmt.name, stmt.body, regions, depth)
        if not isinstance(stmt, n.Do | n.While):
            return (map_bodies(stmt, lambda body: self._sequence(body, regions, depth + 1)),)
        again = (n.Cycle, stmt.name)
        if not _leaving(stmt.body) - {again}:
            return (changed(stmt, body=self.region(again, "going", stmt.body, [], depth + 1)),)
        flag = self.scope.variable("looping", n.LOGICAL)
        body = self.region(again, "going", stmt.body, [*regions, _Region((n.Exit, stmt.name), flag)], depth + 1)
        start = n.Assign(flag, build.TRUE, pos=stmt.pos)
        if isinstance(stmt, n.Do):
            return start, replace(stmt, body=body, running=flag)
        return start, replace(stmt, body=body, condition=build.connect("and", [flag, stmt.condition]))
