"""`!$AD` directives: the user's own, II-LOOP where it is proved, and binomial checkpointing on request."""

import re
from collections.abc import Collection, Iterable
from dataclasses import replace
from pathlib import PurePath

from fgpt.ir import build, walk
from fgpt.ir import nodes as n
from fgpt.ir.affine import difference
from fgpt.ir.analysis.dependence import Dependences
from fgpt.ir.analysis.effects import Effects, callees, is_print
from fgpt.ir.analysis.flow import ONWARD
from fgpt.ir.analysis.manager import analyse
from fgpt.ir.errors import NOWHERE, Position, Problem, Refusal, refuse
from fgpt.ir.printer.statements import Directive

SNAPSHOTS = 10  # kept by binomial checkpointing, unless the request says otherwise
_DIRECTIVE = re.compile(r"\s*\$ad\s+(.*)", re.I)

Place = tuple[type, Position]  # of a statement of the source


class Hints:
    """Lowering puts new statements in front of old ones, so directives are taken out first and put back last."""

    def __init__(self) -> None:
        self._own: dict[Place, list[str]] = {}
        self._snapshots: dict[Place, int] = {}

    def take(self, program: n.Program, requests: Iterable[str]) -> n.Program:
        loops = [loop for procedure in program.procedures.values() for loop in walk.loops_of(procedure.body)]
        problems = [problem for request in requests for problem in self._request(request, loops)]
        if problems:
            raise Refusal(problems)
        return build.each_procedure(program, lambda procedure: replace(procedure, body=self._taken(procedure.body)))

    def _request(self, request: str, loops: list[n.Do | n.While]) -> Iterable[Problem]:
        name, _, count = request.partition("=")
        file, _, line = name.rpartition(":")
        found = {
            loop.pos: loop
            for loop in loops
            if loop.name == name.lower()
            or (file and PurePath(loop.pos.file).match(file) and str(loop.pos.line) == line)
        }
        if len(found) != 1:
            message = f"--checkpoint {name}: {'several loops have' if found else 'no loop has'} this name or place"
            yield Problem(NOWHERE, message, "Give the construct name of one DO loop, or FILE:LINE of its DO statement.")
        for loop in found.values():
            if isinstance(loop, n.While):
                yield Problem(loop.pos, "binomial checkpointing needs the number of steps", "Write a counted DO loop.")
            self._snapshots[n.Do, loop.pos] = int(count or SNAPSHOTS)

    def _taken(self, body: n.Body) -> n.Body:
        out: list[n.Stmt] = []
        waiting: list[str] = []
        for stmt in body:
            if isinstance(stmt, n.Comment) and (match := _DIRECTIVE.match(stmt.text)):
                waiting.append(match[1].strip())
                continue
            if waiting and isinstance(stmt, n.Do | n.While | n.Call):
                self._own[type(stmt), stmt.pos] = waiting
            elif not isinstance(stmt, n.Comment):
                out += map(_directive, waiting)
            waiting = waiting if isinstance(stmt, n.Comment) else []
            out.append(walk.map_bodies(stmt, self._taken))
        return (*out, *map(_directive, waiting))

    def put(self, program: n.Program, differentiated: Collection[str]) -> n.Program:
        dependences = analyse(program).dependences
        calls = walk.find([program.procedures[key].body for key in differentiated], n.Call)
        split = callees([c for c in calls if _runs_once(c, dependences.effects) or (n.Call, c.pos) in self._own])
        whole = set(differentiated) - set(split)  # Tapenade garbles an II-LOOP in a routine that it splits in two
        return build.each_procedure(
            program, lambda p: replace(p, body=self._put(p.body, p, dependences, p.key in whole))
        )

    def _put(self, body: n.Body, procedure: n.Procedure, dependences: Dependences, outermost: bool) -> n.Body:
        last = {(type(stmt), stmt.pos): stmt for stmt in body}
        out: list[n.Stmt] = []
        for stmt in body:
            place = type(stmt), stmt.pos
            original = last[place] is stmt
            own = self._own.pop(place, []) if original else []
            if isinstance(stmt, n.Do) and any(text.upper().startswith("II-LOOP") for text in own):
                found = dependences.classify(stmt, procedure)
                if _is_recurrence(stmt):
                    message = f"II-LOOP would give a wrong adjoint here: {found.reason}"
                    raise refuse(stmt.pos, message, "Remove the directive.")
                if not found.independent:
                    out.append(n.Comment(f"fgpt could not prove the II-LOOP below: {found.reason}."))
            elif isinstance(stmt, n.Do) and original and place in self._snapshots:
                _require_repeatable(stmt, dependences)
                steps = build.add(build.trips(stmt.start, stmt.stop, stmt.step), 1)
                out.append(_directive("BINOMIAL-CKP ", steps, f" {self._snapshots.pop(place)} 1"))
            elif isinstance(stmt, n.Do) and outermost and not own and _is_independent(stmt, procedure, dependences):
                out.append(_directive("II-LOOP"))
            elif isinstance(stmt, n.Call) and _runs_once(stmt, dependences.effects):
                out.append(_directive("NOCHECKPOINT"))
            inner = outermost and not isinstance(stmt, n.Do | n.While)
            out += map(_directive, own)
            out.append(walk.map_bodies(stmt, lambda part, inner=inner: self._put(part, procedure, dependences, inner)))  # type: ignore[misc]
        return tuple(out)


def _directive(*parts: str | n.Expr) -> n.Stmt:
    return Directive("$AD", parts)


def _is_recurrence(loop: n.Do) -> bool:
    """Whether a trip plainly reads the element of a real array that the trip before it wrote."""
    earlier = {loop.var.symbol: build.subtract(loop.var, loop.step)}
    assignments = [stmt for stmt in loop.body if isinstance(stmt, n.Assign) and stmt.target.type.base is n.Base.REAL]
    written = [s.target for s in assignments if isinstance(s.target, n.Index) and loop.var in walk.walk(s.target)]
    return any(
        read.base == target.base
        and all(
            isinstance(a, n.Expr) and isinstance(b, n.Expr) and difference(a, walk.substitute(b, earlier)) == 0
            for a, b in zip(read.subscripts, target.subscripts, strict=True)
        )
        for target in written
        for read in walk.find([stmt.value for stmt in assignments], n.Index)
    )


def _runs_once(tree: n.Stmt | n.Body, effects: Effects) -> bool:
    """Whether Tapenade must not run it again on the way back: it cannot undo an ALLOCATE, or input and output."""
    effect = effects.of(tree)
    if effect.reshapes or "io" in effect.actions:
        return True
    keys = effects.reached(callees(tree)) if "print" in effect.actions else []
    return any(_prints(effects.program.procedures[key].body) for key in keys)


def _require_repeatable(loop: n.Do, dependences: Dependences) -> None:
    effect = dependences.effects.of(loop.body)
    leaves = dependences.flow.trip(loop).ends.keys() - {ONWARD, (n.Cycle, loop.name)}
    if effect.reshapes or "io" in effect.actions or leaves or walk.holds(loop, n.Goto):
        message = "binomial checkpointing repeats steps, so they may not allocate, use files, or leave the loop"
        raise refuse(loop.pos, message, "Move that out of the loop, or leave --checkpoint out.")


def _prints(body: n.Body) -> bool:
    """Last words before a STOP do not count."""
    if any(isinstance(stmt, n.Stop) for stmt in body):
        return False
    return any(is_print(s) if isinstance(s, n.Io) else any(map(_prints, walk.bodies(s))) for s in body)


def _is_independent(loop: n.Do, procedure: n.Procedure, dependences: Dependences) -> bool:
    """Tapenade then reverses each trip by itself, and stores the values of one trip only.

    It pays for that with a copy of the arrays that the loop overwrites, so inner loops are left unmarked.
    """
    found, effect = dependences.classify(loop, procedure), dependences.effects.of(loop.body)
    plain = not found.last and not any(symbol.rank or symbol.type.derived for symbol in found.private)
    quiet = not effect.reshapes and not effect.actions & {"print", "stop"}
    worthwhile = walk.holds(loop, n.Call) or len([*walk.find(loop, n.Assign)]) > 1
    counter_unused = loop.var.symbol not in dependences.liveness(procedure).after(loop)
    return found.kind == "map" and plain and quiet and worthwhile and counter_unused
