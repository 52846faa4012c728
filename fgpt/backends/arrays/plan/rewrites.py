"""Simpler statements that stand in for one which has no form as it is. Each is made once, and shared by all plans."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace

from fgpt.backends.arrays.plan import grids
from fgpt.backends.arrays.plan.context import Context
from fgpt.backends.arrays.plan.reports import Apart, take_apart
from fgpt.backends.arrays.plan.spans import Span
from fgpt.ir import build
from fgpt.ir import nodes as n
from fgpt.ir.affine import linear
from fgpt.ir.analysis.dependence import LoopClass
from fgpt.ir.analysis.effects import is_print
from fgpt.ir.passes.checks.subscripts import check_statement
from fgpt.ir.passes.control.else_if_chains import split_chain
from fgpt.ir.passes.loops.counters import count_by_subscript
from fgpt.ir.passes.loops.distribution import Distribution
from fgpt.ir.passes.loops.last_values import note_trips
from fgpt.ir.passes.loops.output_lists import split_list
from fgpt.ir.passes.loops.scalarise import scalarise
from fgpt.ir.walk import bodies, statements

_GENERATIONS = 3  # of rewrites of rewrites


@dataclass(frozen=True)
class Rewrite:
    body: n.Body
    temporaries: Sequence[n.Symbol] = ()


class Rewrites:
    def __init__(self, context: Context) -> None:
        self.context = context
        self.last_trips: dict[tuple[int, n.Symbol], n.Symbol] = {}  # the trip that each loop's last values come from
        self.chained: set[int] = set()  # the IFs around the parts of long chains
        self.leaving: dict[int, n.Expr] = {}  # of each loop that was taken apart, whether a trip lets it go on
        self._apart: dict[int, Apart | None] = {}
        self._distributed: dict[Hashable, Distribution | None] = {}
        self._made: dict[tuple[int, str], Rewrite] = {}
        self._generations: dict[int, int] = {}

    def _once(self, procedure: n.Procedure, stmt: n.Stmt, form: str, make: Callable[[build.Scope], n.Body]) -> Rewrite:
        if (id(stmt), form) not in self._made:
            scope, live = build.Scope(procedure), self.context.liveness(procedure)
            self._made[id(stmt), form] = made = Rewrite(make(scope), scope.added)
            live.add(made.body, live.after(stmt))
        return self._made[id(stmt), form]

    def by_elements(self, procedure: n.Procedure, stmt: n.Stmt) -> Rewrite | None:
        """None if that is no simpler."""
        generation, context = self._generations.get(id(stmt), 0) + 1, self.context
        if generation > _GENERATIONS or isinstance(stmt, n.While):
            return None

        def make(scope: build.Scope) -> n.Body:
            listed = isinstance(stmt, n.Io) and is_print(stmt) and context.jax
            body = (split_list if listed else scalarise)(stmt, scope, context.effects)  # type: ignore[arg-type]
            return (stmt,) if body == (stmt,) else tuple(map(count_by_subscript, body))

        made = self._once(procedure, stmt, "elements", make)
        old = {id(inner) for inner in statements([stmt])}
        for inner in statements(made.body):
            if id(inner) not in old and id(inner) not in self._generations:
                self._generations[id(inner)] = generation
                if isinstance(inner, n.Do) and not inner.name:
                    context.classes[id(inner)] = context.dependences.classify(inner, procedure)
        return None if made.body == (stmt,) else made

    def as_while(self, procedure: n.Procedure, loop: n.Do) -> Rewrite:
        """For bounds that nothing limits: each lane gets its own counter."""
        step = n.Assign(loop.var, build.convert(build.add(loop.var, loop.step), loop.var.type), pos=loop.pos)
        start = n.Assign(loop.var, loop.start, pos=loop.pos)
        repeat = n.While(goes_on(loop), (*loop.body, step), loop.name, pos=loop.pos)
        return self._once(procedure, loop, "while", lambda _: (start, repeat))

    def noting_trips(self, procedure: n.Procedure, loop: n.Do) -> Rewrite:
        """For an independent loop in which only some trips set a scalar: one that notes the last of them."""

        def make(scope: build.Scope) -> n.Body:
            kind = self.context.loop_class(procedure, loop)
            noted = note_trips(loop, kind.leftovers, procedure)
            reductions = kind.reductions | dict.fromkeys(noted.trips.values(), "max")
            last = (*kind.last, *kind.leftovers)
            self.context.classes[id(noted.loop)] = replace(kind, last=last, reductions=reductions, leftovers=())
            self.last_trips |= {(id(noted.loop), symbol): trip for symbol, trip in noted.trips.items()}
            scope.added += noted.temporaries
            return (*noted.before, noted.loop, *noted.after)

        return self._once(procedure, loop, "noted", make)

    def distributed(self, procedure: n.Procedure, loop: n.Do, kind: LoopClass, span: Span) -> Distribution | None:
        """For a loop that only a few statements tie together. None if those cannot be taken out."""
        key = (id(loop), kind.marked, span.bounds)
        if key not in self._distributed:
            made, context = Distribution(loop, span.start, span.stop, build.Scope(procedure)), self.context
            self._distributed[key] = None
            if not all(context.dependences.can_mark(loop, symbol) for symbol in kind.marked):
                return None  # the flags of its jumps hide what the classification saw
            if kind.tallies and not made.put_off(kind.tallies, kind.private, context.effects):
                return None
            if kind.ahead:
                *checks, checked = check_statement(replace(loop, body=kind.ahead.body), context.effects)
                made.before += checks
                made.make_ahead(replace(kind.ahead, body=bodies(checked)[0]))
            for symbol in kind.marked:
                if context.dependences.refills.is_filled_apart(loop, symbol):
                    made.keep_last(symbol, context.effects)
                else:
                    made.keep_last_elements(symbol)
            live = context.liveness(procedure)
            live.add((*made.before, made.loop, *made.after), live.after(loop))
            context.classes |= made.classes | {id(made.loop): replace(kind, ahead=None, marked=(), tallies=())}
            self._distributed[key] = made
        return self._distributed[key]

    def over_columns(self, procedure: n.Procedure, outer: n.Do, inner: n.Do) -> Rewrite:
        def make(scope: build.Scope) -> n.Body:
            loop, kind = grids.collapsed(outer, inner, scope), self.context.loop_class(procedure, outer)
            self.context.classes[id(loop)] = replace(kind, private=(outer.var.symbol, *kind.private))
            return (loop,)

        return self._once(procedure, outer, "columns", make)

    def apart(self, procedure: n.Procedure, loop: n.Do) -> Apart | None:
        if id(loop) not in self._apart:
            made = self._apart[id(loop)] = take_apart(self.context, procedure, loop)
            self.leaving |= {id(made.loop): loop.running} if made and loop.running else {}
        return self._apart[id(loop)]

    def short_chains(self, procedure: n.Procedure, stmt: n.If) -> Rewrite:
        made = self._once(procedure, stmt, "chains", lambda scope: split_chain(stmt, scope))
        self.chained.update(map(id, made.body))
        return made


def goes_on(loop: n.Do | n.While) -> n.Expr:
    """Whether the loop makes another trip."""
    if isinstance(loop, n.While):
        return loop.condition
    up, down = (n.Binary(op, loop.var, loop.stop) for op in ("<=", ">="))
    step = linear(loop.step).value
    either = n.Intrinsic("merge", (up, down, build.binary(">", loop.step, 0)), n.LOGICAL, 0)
    return build.connect("and", [*filter(None, [loop.running]), either if step is None else up if step > 0 else down])
