"""ALLOCATE with STAT= fails if its object is allocated. Only where it may be is that asked, since an ALLOCATE that
always runs can become a declaration."""

from dataclasses import replace

from fgpt.ir import build, intrinsics, walk
from fgpt.ir import nodes as n
from fgpt.ir.analysis.effects import Effects

_ALREADY_ALLOCATED = 5014  # gfortran's STAT

Free = frozenset[n.Expr]  # the objects that are surely not allocated


def without_allocate_stat(procedure: n.Procedure, effects: Effects) -> n.Procedure:
    asked = {stmt.target for stmt in walk.find(procedure.body, n.Allocate) if stmt.stat}
    if not asked:
        return procedure
    followed = frozenset(target for target in asked if not any(walk.find(target, n.Index)))
    fresh = (t for t in followed if (s := walk.root(t)) and (s.storage is n.Storage.LOCAL or s.intent == "out"))
    return replace(procedure, body=_Statuses(effects, followed).body(procedure.body, frozenset(fresh))[0])


class _Statuses:
    def __init__(self, effects: Effects, followed: Free) -> None:
        self.effects, self.followed = effects, followed
        self.jumps: list[Free] = []  # at each EXIT and CYCLE so far

    def body(self, body: n.Body, free: Free) -> tuple[n.Body, Free]:
        out: list[n.Stmt] = []
        for stmt in body:
            match stmt:  # a later object of the same ALLOCATE, which cannot have failed
                case n.If(n.Binary("==", stat, n.Literal(0)), (n.Allocate() as later,), ()):
                    stmt = later if out[-1:] == [_status(stat, 0, stmt)] else stmt
            new, free = self._statement(stmt, free)
            out += new
        return tuple(out), free

    def _statement(self, stmt: n.Stmt, free: Free) -> tuple[n.Body, Free]:
        match stmt:
            case n.Allocate(target) if stmt.stat:
                done = replace(stmt, stat=None), _status(stmt.stat, 0, stmt)
                if target in free or ((name := walk.last_name(target)) and name.pointer):
                    return done, free - {target}
                failed = _status(stmt.stat, _ALREADY_ALLOCATED, stmt)
                return (n.If(intrinsics.make("allocated", target), (failed,), done, pos=stmt.pos),), free
            case n.Allocate(target) if not stmt.source:
                return (stmt,), free - {target}
            case n.Deallocate(target):
                return (stmt,), free | (self.followed & {target})
            case n.Label():
                return (stmt,), frozenset()
            case n.Exit() | n.Cycle() | n.Return() | n.Stop():
                self.jumps += [free] * isinstance(stmt, n.Exit | n.Cycle)
                return (stmt,), self.followed
        reshaped = self.effects.of(walk.header(stmt)).reshapes
        free = frozenset(target for target in free if walk.root(target) not in reshaped)
        if isinstance(stmt, n.If):
            tests = {target: intrinsics.make("allocated", target) for target in self.followed}
            body, first = self.body(stmt.body, free | {t for t in tests if stmt.condition == build.negate(tests[t])})
            otherwise, second = self.body(stmt.otherwise, free | {t for t in tests if stmt.condition == tests[t]})
            return (replace(stmt, body=body, otherwise=otherwise),), first & second
        count = len(self.jumps)
        while True:  # as for a loop, until a trip allocates nothing new
            made = {id(inner): self.body(inner, free) for inner in walk.bodies(stmt)}
            after = free.intersection(*(end for _, end in made.values()), *self.jumps[count:])
            if after == free:
                return (walk.map_bodies(stmt, lambda inner: made[id(inner)][0]),), free  # noqa: B023
            free = after


def _status(stat: n.Expr, code: int, stmt: n.Stmt) -> n.Stmt:
    return n.Assign(stat, build.integer(code, stat.type), pos=stmt.pos)
