"""Finding parallel axes: loops over the same points, wherever they stand in some statements, become one outer loop."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

from fgpt.backends.fortran.offload import places
from fgpt.backends.fortran.offload.elements import recounted
from fgpt.backends.fortran.offload.independence import Independence
from fgpt.backends.fortran.offload.touches import Touches
from fgpt.backends.fortran.offload.variables import Variables, is_local
from fgpt.ir import build
from fgpt.ir import nodes as n
from fgpt.ir.affine import Linear, linear
from fgpt.ir.analysis.dependence import LoopClass
from fgpt.ir.analysis.overlap import is_elementwise
from fgpt.ir.errors import Position
from fgpt.ir.passes.calls.presence import is_looped
from fgpt.ir.walk import (
    bodies,
    children,
    find,
    header,
    is_whole,
    jumps_out,
    map_bodies,
    map_statements,
    statements,
    symbols,
)


@dataclass(frozen=True)
class Axis:
    loop: n.Do  # its body is what is left inside it
    kind: LoopClass
    sources: tuple[Position, ...]  # of the loops that it stands for


Nest = tuple[Axis, ...]  # outermost first; the last one's body is one trip


class _Unfusable(Exception):
    pass


def subscript_place(var: n.Symbol, body: n.Body) -> float:
    """The mean axis that a counter subscripts. Neighbouring threads should differ in the lowest."""
    found = [i for e in find(body, n.Index) for i, s in enumerate(e.subscripts) if var in symbols(s)]
    return sum(found) / len(found) if found else 99


class Fusion:
    def __init__(self, variables: Variables, independence: Independence, touches: Touches) -> None:
        self.variables, self.independence, self.touches = variables, independence, touches
        self.effects, self.liveness = variables.effects, independence.liveness

    def candidates(self, body: n.Body) -> list[n.Do]:
        """One independent loop for each number of trips, those over neighbouring elements first."""
        found: dict[object, n.Do] = {}
        for loop in statements(body):
            if isinstance(loop, n.Do) and self.independence.classify(loop).independent:
                found.setdefault(self._trips(loop), loop)
        return sorted(found.values(), key=lambda loop: subscript_place(loop.var.symbol, loop.body))

    def deepest(self, body: n.Body, after: frozenset[n.Symbol], outer: Axis | None = None) -> Nest:
        """The nest with the most axes; empty if there is none."""
        nests = [self.nest(body, loop, after, outer) for loop in self.candidates(body)]
        return max(nests, key=len, default=())

    def nest(self, body: n.Body, like: n.Do, after: frozenset[n.Symbol], outer: Axis | None = None) -> Nest:
        axis = self._axis(body, like, after)
        if axis is None or (outer and not self._collapses(outer, axis)):
            return ()
        inside = axis.loop.body
        # An inner loop is all of the outer trip, so its last values only reach the next, which has its own copies.
        if (axis.kind.last and not outer) or _cycles(axis.loop) or not inside:
            return (axis,)
        return axis, *self.deepest(inside, self.liveness.after(inside[-1]), axis)

    def _collapses(self, outer: Axis, inner: Axis) -> bool:
        loop = inner.loop
        counters = {each.var.symbol for each in find(loop.body, n.Do)}
        return (
            loop.var.symbol not in self.liveness.after(loop)
            and inner.kind.reductions == outer.kind.reductions
            and set(inner.kind.private) - counters <= set(outer.kind.private)
            and self.is_steady(loop, (outer.loop,))
        )

    def is_steady(self, loop: n.Do, body: n.Body) -> bool:
        """Whether its bounds can be evaluated once, before all these statements, even if it would never be reached."""
        bounds = (loop.start, loop.stop, loop.step)
        risky = any(find(bounds, n.FunctionCall)) or any(find(bounds, n.Index))
        risky |= any(s.optional for s in symbols(bounds)) or linear(loop.step).value is None
        risky |= any(b.op == "/" and linear(b.right).value is None for b in find(bounds, n.Binary))
        written = self.touches.of(body).written
        return not risky and not any(places.overlaps(place, written) for place in places.paths(bounds))

    def _trips(self, loop: n.Do) -> object:
        if linear(loop.step).value != 1:
            return linear(loop.start), linear(loop.stop), linear(loop.step), loop.var.type
        return self._representative(linear(loop.stop) - linear(loop.start) + 1), loop.var.type

    def _representative(self, size: Linear) -> Linear:
        while size in self._equal_sizes:
            size = self._equal_sizes[size]
        return size

    @cached_property
    def _equal_sizes(self) -> dict[Linear, Linear]:
        """Extents that must be equal, since an array statement that always runs combines them."""
        equal: dict[Linear, Linear] = {}
        for stmt in self.variables.procedure.body:
            if any(find(stmt, n.Return)) or "stop" in self.effects.of(stmt).actions:
                break
            arrays = list(self._conformable(stmt))
            for axis in range(arrays[0].rank if arrays else 0):
                sizes = (self.variables.on_entry(build.dims_of([build.extent(array, axis)])) for array in arrays)
                found = []
                for size in (linear(dims[0].upper) for dims in sizes if dims and dims[0].upper):
                    while size in equal:
                        size = equal[size]
                    found.append(size)
                equal |= {size: found[0] for size in found if size != found[0] and size.terms}
        return equal

    def _conformable(self, node: n.Node) -> Iterator[n.Expr]:
        elemental = isinstance(node, n.Assign) or (isinstance(node, n.Call) and is_looped(node, self.effects))
        if isinstance(node, places.DESIGNATORS):
            yield from [node] if node.rank and not (is_whole(node) and places.declaration(node).allocatable) else []
        elif elemental or (isinstance(node, n.Expr) and is_elementwise(node, self.effects)):
            for part in children(node):
                yield from self._conformable(part)

    def _axis(self, body: n.Body, like: n.Do, after: frozenset[n.Symbol]) -> Axis | None:
        code = [stmt for stmt in body if not isinstance(stmt, n.Comment)]
        if len(code) == 1 and code[0] is like:
            at = next(i for i, stmt in enumerate(body) if stmt is like)
            loop = like if len(body) == 1 else replace(like, body=(*body[:at], *like.body, *body[at + 1 :]))
            self.liveness.add((loop,), after)
            return Axis(loop, self.independence.classify(like), (like.pos,))
        try:
            return self._fused(body, like, after)
        except _Unfusable:
            return None

    def _fused(self, body: n.Body, like: n.Do, after: frozenset[n.Symbol]) -> Axis:
        """The statements for one point. Those outside the loops are repeated by every point, on its own scalars."""
        if not self.is_steady(like, body) or jumps_out(body):
            raise _Unfusable
        trips = self._trips(like)
        loops: dict[int, n.Do] = {}
        between: list[n.Stmt] = []

        def collect(inner: n.Body) -> None:
            for stmt in inner:
                if isinstance(stmt, n.Do) and self._trips(stmt) == trips and self._is_fusable(stmt, body):
                    loops[id(stmt)] = stmt
                    continue
                count = len(loops)
                between.append(header(stmt))
                collect(sum(bodies(stmt), ()))
                if isinstance(stmt, n.Do | n.While) and len(loops) == count:
                    raise _Unfusable

        collect(body)
        repeated = self.effects.of(tuple(between))
        outside = [stmt for stmt in between if not isinstance(stmt, n.Do | n.While)]
        if not loops or self.effects.of(tuple(outside)).actions or repeated.actions - {"loop", "iterate"}:
            raise _Unfusable
        if any(symbol.rank for symbol in repeated.writes):
            raise _Unfusable
        var = self._counter(list(loops.values()), between)
        name = self.variables.name("point")

        def strip(inner: n.Body) -> Iterator[n.Stmt]:
            for stmt in inner:
                if id(stmt) not in loops:
                    yield map_bodies(stmt, strip)
                    continue
                loop = recounted(loops[id(stmt)], var, like.start)
                remark = (n.Comment(loop.comment),) if loop.comment else ()
                yield from (*remark, *_without_cycles(loop))

        fused = n.Do(var, like.start, like.stop, like.step, tuple(strip(body)), name, pos=like.pos)
        self.liveness.add((fused,), after)
        kind = self.independence.classify(fused)
        if not kind.independent or kind.last or not repeated.writes.keys() <= set(kind.private):
            raise _Unfusable
        for loop in loops.values():
            # What one of the loops hands to another must go from each point to the same point.
            own, written = self.independence.classify(loop), self.effects.of(loop.body).writes
            if any(kind.reductions.get(symbol) != op for symbol, op in own.reductions.items()):
                raise _Unfusable
            if any(symbol in written and symbol not in own.private for symbol in kind.private):
                raise _Unfusable
        return Axis(fused, kind, tuple(loop.pos for loop in loops.values()))

    def _is_fusable(self, loop: n.Do, body: n.Body) -> bool:
        kind, counter = self.independence.classify(loop), loop.var.symbol
        unseen = is_local(counter, self.variables.procedure) and counter not in self.touches.overlaid
        dead = unseen and counter not in self.liveness.after(loop)
        return kind.independent and not kind.last and dead and self.is_steady(loop, body)

    def _counter(self, loops: list[n.Do], between: list[n.Stmt]) -> n.Var:
        """A counter of one of the loops, the source's own if possible, that means nothing else here."""
        for var in sorted(dict.fromkeys(loop.var for loop in loops), key=lambda var: var.symbol.hidden):
            if var.symbol not in symbols([*between, *(loop for loop in loops if loop.var != var)]):
                return var
        return self.variables.variable("ic", loops[0].var.type)

    def merged(self, body: n.Body) -> n.Body:
        """With neighbouring loops over the same points made one, so that what they share need not be an array."""
        out: list[n.Stmt] = []
        for stmt in body:
            at = max((i for i, earlier in enumerate(out) if not isinstance(earlier, n.Comment)), default=0)
            first = out[at] if out else None
            if isinstance(stmt, n.Do) and isinstance(first, n.Do) and self._trips(first) == self._trips(stmt):
                pair = (*out[at:], stmt)
                both = self._is_fusable(first, pair) and self._is_fusable(stmt, pair)
                if both and (axis := self._axis(pair, first, self.liveness.after(stmt))):
                    out[at:] = [axis.loop]
                    continue
            out.append(stmt)
        return tuple(map_bodies(stmt, self.merged) for stmt in out)

    def distributed(self, loop: n.Do) -> n.Body | None:
        """A loop around several inner loops as one nest for each, if no value passes between them privately."""
        kind = self.independence.classify(loop)
        pieces: list[n.Body] = [()]
        for stmt in loop.body:
            pieces[-1] += (stmt,)
            pieces += [()] if isinstance(stmt, n.Do) else []
        if len(pieces) < 3 or any(not isinstance(stmt, n.Comment) for stmt in pieces[-1]):
            return None
        if not self._is_fusable(loop, (loop,)) or _cycles(loop) or "stop" in self.effects.of(loop).actions:
            return None
        if any(set(kind.private) & self.independence.flow.body(piece).exposed.keys() for piece in pieces):
            return None
        split = (*(replace(loop, body=piece, name="") for piece in pieces[:-1]), *pieces[-1])
        self.liveness.add(split, self.liveness.after(loop))
        return split


def _cycles(loop: n.Do) -> bool:
    return any(stmt == n.Cycle(loop.name) for stmt in statements(loop.body))


def _without_cycles(loop: n.Do) -> n.Body:
    """The body, for use without the loop."""
    if not _cycles(loop):
        return loop.body

    def change(stmt: n.Stmt) -> n.Stmt:
        return n.Exit(loop.name, pos=stmt.pos, comment=stmt.comment) if stmt == n.Cycle(loop.name) else stmt

    return (n.Block(map_statements(loop.body, change), name=loop.name, pos=loop.pos),)
