"""GOTO becomes EXIT from a block or CYCLE of a loop; where jumps enter a loop from the side, a state machine."""

from dataclasses import dataclass, replace
from itertools import count

from fgpt.ir import build
from fgpt.ir import nodes as n
from fgpt.ir.errors import refuse
from fgpt.ir.walk import bodies, find, map_bodies, map_statements


def structure_gotos(procedure: n.Procedure) -> n.Procedure:
    if not build.contains(procedure, n.Goto, n.Label):
        return procedure
    structurer = _Structurer(procedure)
    body = structurer.body(procedure.body)
    return structurer.scope.finish((*structurer.first, *body))


@dataclass
class _Span:
    """The statements `start` to `stop - 1`, which jumps to one label repeat (`back`) or leave."""

    start: int
    stop: int
    label: int
    back: bool


def _targets(body: n.Body) -> set[int]:
    return {stmt.number for stmt in find(body, n.Goto)}


def _labels(body: n.Body) -> set[int]:
    return {stmt.number for stmt in find(body, n.Label)}


def _redirect(body: n.Body, label: int, *instead: n.Stmt) -> n.Body:
    def change(stmt: n.Stmt) -> n.Stmt | list[n.Stmt]:
        if isinstance(stmt, n.Goto) and stmt.number == label:
            return [replace(new, pos=stmt.pos, comment=stmt.comment) for new in instead]
        return stmt

    return map_statements(body, change, n.Goto)


class _Structurer:
    def __init__(self, procedure: n.Procedure) -> None:
        self.scope = build.Scope(procedure)
        self.jumps = list(find(procedure.body, n.Goto))
        self.first: list[n.Stmt] = []  # what the procedure starts with
        self.spare = count(1_000_000)  # Fortran's labels have five digits

    def body(self, body: n.Body) -> n.Body:
        flat = tuple(map_bodies(stmt, self.body) for old in body for stmt in self._opened(old))
        places = {stmt.number: i for i, stmt in enumerate(flat) if isinstance(stmt, n.Label)}
        if not places:
            return flat
        sources = [_targets((stmt,)) for stmt in flat]
        spans = []
        for label, place in places.items():
            jumps = [i for i, targets in enumerate(sources) if label in targets]
            if jumps and jumps[0] < place:
                spans.append(_Span(jumps[0], place, label, False))
            if jumps and jumps[-1] > place:
                spans.append(_Span(place, jumps[-1] + 1, label, True))
        if not _make_nested(spans):
            return self._machine(flat, places)
        spans.sort(key=lambda span: (span.start, -span.stop, span.back))
        return self._wrap(flat, 0, len(flat), spans)

    def _opened(self, stmt: n.Stmt) -> list[n.Stmt]:
        """An IF or a loop is spelled with jumps itself if one enters it, from outside or from the other branch."""
        entering = next((jump for part in bodies(stmt) for jump in self._entering(part)), None)
        if entering is None:
            return [stmt]
        if not isinstance(stmt, n.If | n.Do | n.While):
            raise refuse(entering.pos, "this GOTO jumps into a construct", "Move the label out of it.")
        flat = self._loop(stmt) if not isinstance(stmt, n.If) else self._branch(stmt)
        return [new for old in flat for new in self._opened(old)]

    def _branch(self, stmt: n.If) -> n.Body:
        skip, end = next(self.spare), next(self.spare)
        test = n.If(build.negate(stmt.condition), (n.Goto(skip),), pos=stmt.pos)
        return test, *stmt.body, n.Goto(end), n.Label(skip), *stmt.otherwise, n.Label(end)

    def _loop(self, loop: n.Do | n.While) -> n.Body:
        """A jump into a loop goes on with its count. A label that several loops end on is in the innermost."""
        top, onward, end, pos = next(self.spare), next(self.spare), next(self.spare), loop.pos
        start, step, condition = list[n.Stmt](), list[n.Stmt](), getattr(loop, "condition", build.TRUE)
        if isinstance(loop, n.Do):
            stop, by = (self.scope.hold(name, e, start, pos) for name, e in (("stop", loop.stop), ("step", loop.step)))
            start.append(n.Assign(loop.var, loop.start, pos=pos))
            begun = self.scope.variable("begun", n.LOGICAL)
            self.first.append(n.Assign(begun, build.FALSE, pos=pos))
            start.append(n.Assign(begun, build.TRUE, pos=pos))
            message = "a GOTO enters this loop before it has begun. Give each loop a last label of its own"
            check = n.Check(build.negate(begun), message, pos=pos)
            step += [check, n.If(build.negate(begun), (n.Goto(end),), pos=pos)]  # JAX runs on after a fault
            step += [n.Assign(loop.var, n.Binary("+", n.Var(loop.var.symbol), by), pos=pos)]
            condition = build.binary(">", build.trips(loop.var, stop, by), 0)

        def jump(stmt: n.Stmt) -> n.Stmt:
            if not isinstance(stmt, n.Exit | n.Cycle) or stmt.name != loop.name:
                return stmt
            return n.Goto(end if isinstance(stmt, n.Exit) else onward, pos=stmt.pos)

        test, body = n.If(build.negate(condition), (n.Goto(end),), pos=pos), map_statements(loop.body, jump)
        return *start, n.Label(top), test, *body, n.Label(onward), *step, n.Goto(top), n.Label(end)

    def _entering(self, body: n.Body) -> list[n.Goto]:
        inside, own = _labels(body), {id(jump) for jump in find(body, n.Goto)}
        return [jump for jump in self.jumps if jump.number in inside and id(jump) not in own] if inside else []

    def _wrap(self, flat: n.Body, start: int, stop: int, spans: list[_Span]) -> n.Body:
        out: list[n.Stmt] = []
        while spans:
            span, rest = spans[0], spans[1:]
            spans = [other for other in rest if other.start >= span.stop]
            inner = self._wrap(flat, span.start, span.stop, [other for other in rest if other.start < span.stop])
            out += flat[start : span.start]
            start, pos = span.stop, flat[span.start].pos
            name = self.scope.name(f"{'at' if span.back else 'to'}_{span.label}")
            if span.back:
                inner = (*_redirect(inner, span.label, n.Cycle(name)), n.Exit(name, pos=pos))
                out.append(n.While(build.TRUE, inner, name, pos=pos))
            else:
                out.append(n.Block(_redirect(inner, span.label, n.Exit(name)), name=name, pos=pos))
        return tuple(stmt for stmt in (*out, *flat[start:stop]) if not isinstance(stmt, n.Label))

    def _machine(self, flat: n.Body, places: dict[int, int]) -> n.Body:
        """Each stretch between labels runs when `state` names it; one trip of the loop goes forward through them."""
        state, loop, pos = self.scope.variable("label", n.INTEGER), self.scope.name("jumps"), flat[0].pos
        numbers, starts = [0, *places, -1], [-1, *places.values(), len(flat)]
        stretches = []
        for i, number in enumerate(numbers[:-1]):
            name = self.scope.name(f"after_{number}")
            body = (*flat[starts[i] + 1 : starts[i + 1]], n.Assign(state, build.integer(numbers[i + 1]), pos=pos))
            for label in _targets(body) & places.keys():
                body = _redirect(body, label, n.Assign(state, build.integer(label)), n.Exit(name))
            here = n.Binary("==", state, build.integer(number))
            stretches.append(n.If(here, (n.Block(body, name=name, pos=pos),), pos=flat[max(starts[i], 0)].pos))
        unfinished = n.Binary("/=", state, build.integer(-1))
        return n.Assign(state, build.ZERO, pos=pos), stretches[0], n.While(unfinished, (*stretches[1:],), loop, pos=pos)


def _make_nested(spans: list[_Span]) -> bool:
    """Start blocks earlier and end loops later until none overlap; False if a jump enters a loop from the side."""
    while True:
        crossing = next(((a, b) for a in spans for b in spans if a.start < b.start < a.stop < b.stop), None)
        if crossing is None:
            return True
        first, second = crossing
        if not second.back:
            second.start = first.start
        elif first.back:
            first.stop = second.stop
        else:
            return False
