"""Which statements of a procedure become which kernels, and why the other loops stay on the host."""

import math
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from heapq import merge
from itertools import groupby, islice, takewhile

from fgpt.backends.fortran.offload import exchanges, legality, places
from fgpt.backends.fortran.offload.columns import is_over_columns, takes_columns_in_turn
from fgpt.backends.fortran.offload.detours import Detours
from fgpt.backends.fortran.offload.elements import Elements, fills_table, is_array_statement
from fgpt.backends.fortran.offload.fusion import Fusion, Nest
from fgpt.backends.fortran.offload.independence import Independence
from fgpt.backends.fortran.offload.kernels import Builder
from fgpt.backends.fortran.offload.nodes import HOST, IN_KERNEL, PARALLEL, Again, Obstacle, Verdict
from fgpt.backends.fortran.offload.routines import STACK_ELEMENTS, Routines
from fgpt.backends.fortran.offload.stops import first_stop
from fgpt.backends.fortran.offload.sums import Split, split_sums
from fgpt.backends.fortran.offload.trials import Trial
from fgpt.backends.fortran.offload.variables import Variables, element_count
from fgpt.ir import build, intrinsics
from fgpt.ir import nodes as n
from fgpt.ir.affine import linear
from fgpt.ir.analysis.dependence import Dependences
from fgpt.ir.analysis.effects import pairs
from fgpt.ir.errors import Position
from fgpt.ir.walk import as_section, find, jumps_out, map_bodies, root, statements, symbols

FEWEST_TRIPS = 32  # one warp
_LONGEST_RUN = 48  # nests in one kernel


def is_loop(stmt: n.Stmt) -> bool:
    return isinstance(stmt, n.Do | n.While) or is_array_statement(stmt)


def loops_of(body: n.Body) -> list[n.Stmt]:
    """What a verdict is given on: loops and array statements, but not the parts of a WHERE or FORALL."""
    masked = (stmt for stmt in statements(body) if isinstance(stmt, n.Where | n.Forall))
    parts = {id(part) for stmt in masked for part in statements([stmt]) if part is not stmt}
    return [stmt for stmt in statements(body) if is_loop(stmt) and id(stmt) not in parts]


@dataclass(frozen=True)
class _Alone:
    """What one statement would be as a kernel of its own."""

    nest: Nest = ()
    reason: str = ""  # why it cannot be one


class Planner:
    def __init__(
        self, procedure: n.Procedure, routines: Routines, dependences: Dependences, detours: Detours, reorder: bool
    ) -> None:
        self.detours = detours
        self.routines, self.touches, self.effects = routines, routines.touches, routines.effects
        self.variables = Variables(procedure, self.effects)
        self.elements = Elements(self.variables, self.touches.overlaid)
        self.expanded = replace(procedure, body=self.elements.body(procedure.body))
        self.independence = Independence(dependences, self.touches, self.variables, self.expanded, reorder)
        self.liveness = self.independence.liveness
        self.fusion = Fusion(self.variables, self.independence, self.touches)
        self.verdicts: dict[Position, Verdict] = {}
        self._alone: dict[int, tuple[n.Stmt, _Alone]] = {}

    def plan(self) -> n.Procedure:
        return self.variables.finish(self._body(self.expanded.body))

    def _say(self, pos: Position, place: str, reason: str = "") -> None:
        """An array statement may be several loops; the best of their fates is its own."""
        rank = (HOST, IN_KERNEL, PARALLEL).index
        if pos not in self.verdicts or rank(place) > rank(self.verdicts[pos].place):
            self.verdicts[pos] = Verdict(self.expanded.key, pos, place, reason)

    def _body(self, body: n.Body) -> n.Body:
        made: list[tuple[n.Stmt, n.Body]] = []  # each statement of `body`, and what takes its place
        while len(made) < len(body):
            rest = body[len(made) :]
            count, new = self._kernel(rest) or (
                1,
                self._with_ordered_sums(rest[0]) or self._on_trial(rest[0]) or self._host(rest[0]),
            )
            made += [(rest[0], new), *((stmt, ()) for stmt in rest[1:count])]
        out: list[n.Stmt] = []
        for _, group in groupby(made, lambda pair: id(self.elements.origin(pair[0]))):
            pieces = list(group)
            # An array statement that stays on the host is printed as it was written.
            same = all(new and not self._differs(old, new) for old, new in pieces)
            out += [self.elements.origin(pieces[0][0])] if same else [stmt for _, new in pieces for stmt in new]
        return tuple(out)

    def _differs(self, old: n.Stmt, new: n.Body) -> bool:
        return len(new) > 1 or (new[0] is not old and self.touches.of(new).launches)

    # ------------------------------------------------------------ kernels

    def _kernel(self, body: n.Body) -> tuple[int, n.Body] | None:
        """The kernel that starts with the first statement, and how many statements it takes."""
        first = body[0]
        if not isinstance(first, n.Do | n.While) or not (nest := self._by_itself(first).nest):
            return None
        if isinstance(first, n.Do) and (split := self.fusion.distributed(first)):
            pieces = [self._by_itself(piece).nest for piece in split if isinstance(piece, n.Do)]
            if all(len(piece) > len(nest) for piece in pieces):
                return 1, self._body(split)
        runs = [self._runs(body, like) for like in self.fusion.candidates((first,))]
        for count, nest in merge(*runs, [(1, nest)], key=lambda run: (-run[0], -len(run[1]))):  # noqa: B020
            source = body[:count]
            if not _has_enough_trips(nest):
                continue
            try:
                made = Builder(source, nest, self.liveness.after(source[-1]), self.fusion, self.routines).statements()
            except Obstacle:
                continue
            self._say_offloaded(source, nest)
            return count, made
        return None

    def _say_offloaded(self, source: n.Body, nest: Nest, reason: str = "") -> None:
        parallel = {pos for axis in nest for pos in axis.sources}
        for loop in statements(source):
            if isinstance(loop, n.Do | n.While) or is_array_statement(self.elements.origin(loop)):
                self._say(loop.pos, *((PARALLEL, reason) if loop.pos in parallel else (IN_KERNEL, "")))

    def _on_trial(self, stmt: n.Stmt) -> n.Body | None:
        """A kernel whose assumptions are checked, and the loop itself for the case that one fails."""
        if not isinstance(stmt, n.Do) or self._by_itself(stmt).nest:
            return None
        try:
            trial = Trial(stmt, self.fusion, self.elements, self.detours)
            self.liveness.add((trial.loop,), trial.needed)
            sums = (not self.independence.reorder and split_sums(trial.loop, self.fusion)) or Split((), trial.loop, ())
            self.liveness.add((sums.loop, *sums.after), trial.needed)
            alone = self._by_itself(sums.loop)
            if not trial.columns <= {pos for axis in alone.nest for pos in axis.sources}:
                raise Obstacle(alone.reason)
        except Obstacle as obstacle:
            if obstacle.reason and is_over_columns(stmt, self.effects):
                self._alone[id(stmt)] = stmt, _Alone(reason=obstacle.reason)
            return None
        if not _has_enough_trips(alone.nest):
            return None
        after = self.liveness.after(sums.loop)
        kernel = Builder((sums.loop,), alone.nest, after, self.fusion, self.routines).statements()
        may_fail = (stopped := first_stop(self.variables)).symbol in symbols(kernel)
        save, restore = trial.copies() if may_fail else ((), ())
        needed = trial.needed | trial.live | {*symbols((stmt, sums.loop, sums.after, restore)), trial.in_order.symbol}
        before, checks = (self._aside(part, needed) for part in ((*save, *trial.before, *sums.before), trial.checks))
        made: n.Body = (*before, *kernel, *sums.after)
        if may_fail:
            failed = n.Assign(trial.in_order, n.Binary("/=", stopped, intrinsics.make("huge", stopped)), pos=stmt.pos)
            made += (failed, *([n.If(trial.in_order, restore, pos=stmt.pos)] if restore else []))
        if checks:
            tried = n.If(build.negate(trial.in_order), made, pos=stmt.pos)
            made = (n.Assign(trial.in_order, build.FALSE, pos=stmt.pos), *checks, tried)
        if checks or may_fail:
            remark = n.Comment("fgpt: on trial; if a check fails, the host runs the loop as it was written")
            made = (
                remark,
                *made,
                n.If(trial.in_order, (Again((self.elements.origin(stmt),)),), tuple(trial.after), pos=stmt.pos),
            )
        else:
            made += tuple(trial.after)
        self._say_offloaded((stmt,), alone.nest, "on trial" * bool(checks or may_fail))
        return *trial.allocate, *made, *trial.free

    def _aside(self, body: Sequence[n.Stmt], needed: frozenset[n.Symbol]) -> n.Body:
        """Statements that the source does not have, and on which there is no verdict."""
        verdicts, loops = dict(self.verdicts), self.elements.body(tuple(body))
        self.liveness.add(loops, needed - {loop.var.symbol for loop in find(loops, n.Do)})
        made, self.verdicts = self._body(loops), verdicts
        return made

    def _with_ordered_sums(self, stmt: n.Stmt) -> n.Body | None:
        """A kernel for all but the loop's sums, if only they keep it on the host."""
        if not isinstance(stmt, n.Do) or jumps_out([stmt]) or not (split := split_sums(stmt, self.fusion)):
            return None
        before = self.elements.body(split.before)
        self.liveness.add((*before, split.loop, *split.after), self.liveness.after(stmt))
        kernel = self._kernel((split.loop,))
        return kernel and (*self._body(before), *kernel[1], *split.after)

    def _runs(self, body: n.Body, like: n.Do) -> Iterator[tuple[int, Nest]]:
        """The ways to fuse the first statement with those after it, along one axis, that pay: longest first."""
        ends = (count for count, stmt in enumerate(body, 1) if count == 1 or any(find(stmt, n.Do)))
        counts = [*islice(takewhile(lambda count: self._by_itself(body[count - 1]).nest, ends), _LONGEST_RUN)]

        @cache
        def fused(last: int) -> Nest:
            return self.fusion.nest(body[: counts[last]], like, self.liveness.after(body[counts[last] - 1]))

        # Tables are filled by thousands of statements in a row, so not every length is tried.
        bound = 1
        while bound < len(counts) and fused(bound):
            bound *= 2
        end = bisect_left(range(min(bound, len(counts))), True, bound // 2 + 1, key=lambda last: not fused(last))
        for last in range(end - 1, 0, -1):
            members = [self._by_itself(body[count - 1]).nest for count in counts[: last + 1]]
            # Fusing may cost an axis only for the sake of column physics, which never had that axis.
            columns = [own for own in members if self._is_sequential(own)]
            if all(len(own) <= len(fused(last)) for own in columns or members):
                yield counts[last], fused(last)

    def _is_sequential(self, nest: Nest) -> bool:
        return "loop" in self.effects.of(nest[-1].loop.body).actions and any(
            isinstance(stmt, n.Do) or any(arg and arg.rank for arg in getattr(stmt, "args", ()))
            for stmt in statements(nest[-1].loop.body)
        )

    def _by_itself(self, stmt: n.Stmt) -> _Alone:
        if id(stmt) not in self._alone:
            self._alone[id(stmt)] = stmt, self._try(stmt)
        return self._alone[id(stmt)][1]

    def _try(self, stmt: n.Stmt) -> _Alone:
        after, reason = self.liveness.after(stmt), "its number of trips is not known beforehand"
        if isinstance(stmt, n.Do):
            reason = self.independence.classify(stmt).reason
        nest = self.fusion.deepest((stmt,), after)
        for depth in range(len(nest), 0, -1):
            try:
                Builder((stmt,), nest[:depth], after, self.fusion, self.routines).statements()
                return _Alone(nest[:depth])
            except Obstacle as obstacle:
                reason = reason or _worded(obstacle, stmt)
        return _Alone(reason=reason)

    # ------------------------------------------------------------ the host

    def _host(self, stmt: n.Stmt) -> n.Body:
        if isinstance(stmt, n.Call):
            return self._call(stmt)
        if isinstance(stmt, n.SelectType | exchanges.Exchange):
            for loop in loops_of((stmt,)):
                self._say(loop.pos, HOST, self.touches.own(stmt).opaque or exchanges.REASON)
            return (stmt,)
        if isinstance(stmt, n.Do | n.While):
            reason = self._by_itself(stmt).reason or f"it has fewer than {FEWEST_TRIPS} trips"
            self._say(stmt.pos, HOST, reason)
            if isinstance(stmt, n.Do) and takes_columns_in_turn(stmt, self.effects):
                for loop in loops_of((self.elements.origin(stmt),)):
                    self._say(loop.pos, HOST, reason)
                return (stmt,)
        elif is_array_statement(stmt):
            self._say(stmt.pos, HOST, self._why_not_loops(stmt))
        return (stmt if isinstance(stmt, n.Where) else map_bodies(stmt, self._body),)

    def _why_not_loops(self, stmt: n.Stmt) -> str:
        arrays = [place for place in places.paths(stmt) if place.rank]
        reasons = [self.touches.own(stmt).opaque, *(places.why_unmappable(p, self.touches.overlaid) for p in arrays)]
        try:
            legality.check(() if isinstance(stmt, n.Assign | n.If) else (stmt,))
        except Obstacle as obstacle:
            reasons.append(obstacle.reason)
        return next(filter(None, reasons), "it fills a table" if fills_table(stmt) else "it needs a temporary array")

    def _call(self, call: n.Call) -> n.Body:
        """A section with gaps is packed by a kernel, since the compiler's own copy would be made on the host."""
        callee = self.effects.callee(call)
        used = self.touches.procedures[callee.key].device if callee and callee.key in self.touches.procedures else {}
        before: list[n.Stmt] = []
        after: list[n.Stmt] = []
        packed: dict[n.Symbol, n.Expr] = {}
        for formal, actual in pairs(call, callee) if callee else ():
            symbol = root(actual)
            if n.Var(formal) not in used or not symbol or places.is_contiguous(actual) or symbol.optional:
                continue
            moving = (symbols(actual).keys() - {symbol}) & self.effects.of(call).writes.keys()
            if moving or any(find(actual, n.FunctionCall)) or not self.touches.is_mappable(places.path(actual)):
                continue
            dims = build.dims_of(build.shape(actual))
            copy, allocate, free = self.variables.scratch(f"{symbol.name}_packed", actual.type, dims, call.pos)
            whole = as_section(copy)
            before += [*allocate, n.Assign(whole, actual, pos=call.pos)]
            after += [*([n.Assign(actual, whole, pos=call.pos)] if used[n.Var(formal)] else []), *free]
            packed[formal] = copy
        if not callee or not packed:
            return (call,)
        new = replace(call, args=tuple(packed.get(f, a) for f, a in zip(callee.args, call.args, strict=True)))
        first, last = self.elements.body(tuple(before)), self.elements.body(tuple(after))
        self.liveness.add((*first, new, *last), self.liveness.after(call))
        return *self._body(first), new, *self._body(last)


def _has_enough_trips(nest: Nest) -> bool:
    """A few trips are still worth a launch if the host would have to fetch a whole grid for them."""
    arrays = [places.declaration(place) for place in places.paths(nest[0].loop) if place.rank > 1]
    if any((element_count(array) or math.inf) > STACK_ELEMENTS for array in arrays):
        return True
    counts = [linear(build.trips(axis.loop.start, axis.loop.stop, axis.loop.step)).value for axis in nest]
    return None in counts or math.prod(count or 0 for count in counts) >= FEWEST_TRIPS


def _worded(obstacle: Obstacle, stmt: n.Stmt) -> str:
    pos = obstacle.pos
    if not pos.line or pos == stmt.pos:
        return obstacle.reason
    return f"{obstacle.reason} ({pos.file.rpartition('/')[2]}:{pos.line})"
