"""Whether the trips of a loop are independent, and if not, which variable ties them together.

Pointers, ASSOCIATE, EQUIVALENCE and GOTO hide dependences: a loop that still has one stays sequential.
"""

from collections.abc import Container, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property

from fgpt.ir import build
from fgpt.ir import nodes as n
from fgpt.ir.affine import Linear, difference, linear
from fgpt.ir.analysis.conflicts import Use, explained, first_conflict, varies
from fgpt.ir.analysis.effects import Access, Effects, actuals, dummy_extents, has_shape
from fgpt.ir.analysis.flow import Flow, Summary
from fgpt.ir.analysis.last_values import is_leftover
from fgpt.ir.analysis.liveness import Liveness, liveness
from fgpt.ir.analysis.packed_lists import Facts, given_lists, packed_lists
from fgpt.ir.analysis.regions import covered
from fgpt.ir.analysis.slicing import Slice, carried_slice, is_plain
from fgpt.ir.analysis.sums import is_plain_sum
from fgpt.ir.analysis.tails import tail_of
from fgpt.ir.analysis.uniform import Refills
from fgpt.ir.walk import bodies, holds, loops_of, outermost, root, statements, substitute, symbols

_INDEPENDENT = ("map", "reduction")
_LARGEST = 4096  # elements of a work array of which each trip keeps a copy


@dataclass(frozen=True)
class LoopClass:
    kind: str  # "map", "reduction", "recurrence", "search" (it may end early) or "iteration" (open-ended)
    reason: str = ""
    variable: n.Symbol | None = None  # the one that keeps it sequential
    private: tuple[n.Symbol, ...] = ()  # each trip needs its own copy, which starts with the value from before the loop
    last: tuple[n.Symbol, ...] = ()  # private, and the last trip's value is read afterwards
    reductions: dict[n.Symbol, str] = field(default_factory=dict)  # "+", "*", "max", "min", "and" or "or"
    leftovers: tuple[n.Symbol, ...] = ()  # private, and the value of the last trip that sets it is read afterwards
    ahead: Slice | None = None  # for private variables that start each trip with what the one before has left
    marked: tuple[n.Symbol, ...] = ()  # private, and each element keeps the value of the last trip that sets it
    tallies: tuple[n.Symbol, ...] = ()  # a few statements keep these in order, and nothing else in the loop uses them

    def with_private(self, symbol: n.Symbol, last: bool) -> "LoopClass":
        return replace(self, private=(*self.private, symbol), last=(*self.last, *[symbol] * last))

    @property
    def independent(self) -> bool:
        return self.kind in _INDEPENDENT

    def __str__(self) -> str:
        totals = [f"{op} of {symbol.name}" for symbol, op in self.reductions.items()]
        copies = [f"private {', '.join(symbol.name for symbol in self.private)}"] * bool(self.private)
        apart = [f"{symbol.name} in a loop of its own" for symbol in self.carried]
        return "; ".join(filter(None, [self.kind, self.reason, *apart, *totals, *copies]))

    @property
    def carried(self) -> tuple[n.Symbol, ...]:
        """What goes from trip to trip, but only in a short loop before or after this one."""
        return (*(self.ahead.carried if self.ahead else ()), *self.tallies)


def _settled(kind: LoopClass) -> LoopClass:
    """The statements of a tally also take over other variables that they set."""
    if not kind.carried:
        return kind
    rest = {
        name: tuple(symbol for symbol in getattr(kind, name) if symbol not in kind.tallies)
        for name in ("private", "last", "leftovers", "marked")
    }
    totals = {symbol: op for symbol, op in kind.reductions.items() if symbol not in kind.tallies}
    kind = replace(kind, kind="reduction" if totals else "map", reductions=totals, **rest)  # type: ignore[arg-type]
    taken = {*kind.private}.difference(kind.leftovers, kind.marked)
    if kind.ahead and not taken.issuperset(kind.ahead.carried):
        return LoopClass("recurrence", f"{kind.carried[0].name} is carried from one trip to the next", kind.carried[0])
    return kind


def reduction(stmt: n.Stmt) -> tuple[str, n.Expr] | None:
    """`(op, e)` if the statement is `x = x op e`, in any arrangement, with x nowhere in e."""
    if not isinstance(stmt, n.Assign) or stmt.target.type.base in (n.Base.CHARACTER, n.Base.DERIVED):
        return None

    def rest(value: n.Expr) -> tuple[str, n.Expr] | None:
        match value:
            case n.Paren(operand):
                return rest(operand)
            case n.Binary("+" | "*" | "and" | "or" as op, left, right) if stmt.target in (left, right):
                return op, right if left == stmt.target else left
            case n.Binary("-", left, right) if left == stmt.target:
                return "+", n.Unary("-", right)
            case n.Binary("+" | "-" as op, left, right) if (inner := rest(left)) and inner[0] == "+":
                return "+", n.Binary(op, inner[1], right)
            case n.Intrinsic("max" | "min" as op, (left, right)) if left and right and stmt.target in (left, right):
                return op, right if left == stmt.target else left
        return None

    found = rest(stmt.value)
    return found if found and root(stmt.target) not in symbols(found[1]) else None


class Dependences:
    def __init__(self, program: n.Program, effects: Effects | None = None, for_arrays: bool = False) -> None:
        self._for_arrays = for_arrays  # that backend can carry `leftovers` out of a loop, and add at computed places
        self.effects = effects or Effects(program)
        self.flow = Flow(self.effects)
        self._trusting, self._given = Flow(self.effects, trusting="intent"), Flow(self.effects, trusting="presence")
        self.refills = Refills(self.flow)
        self._liveness: dict[str, Liveness] = {}
        self._pins: dict[str, dict[n.Symbol, dict[int, n.Symbol]]] = {}

    @cached_property
    def lists(self) -> dict[str, Facts]:
        return given_lists(self.flow) if self._for_arrays else {}

    def liveness(self, procedure: n.Procedure) -> Liveness:
        if procedure.key not in self._liveness:
            self._liveness[procedure.key] = liveness(self.flow, procedure)
        return self._liveness[procedure.key]

    def classify(
        self, loop: n.Do | n.While, procedure: n.Procedure, vouched: bool = False, fresh: Container[n.Symbol] = ()
    ) -> LoopClass:
        """`loop` is a statement of `procedure`. A loop that prints or stops can be independent: see its effects.

        Each trip is known to set the variables that are `fresh` before it reads them.
        """
        if isinstance(loop, n.While):
            return LoopClass("iteration", "its number of trips is not known beforehand")
        trip = self.flow.trip(loop)
        if holds(loop, n.Goto, n.Label):
            return LoopClass("recurrence", "it has a GOTO")
        if loop.running or any(kind is not n.Stmt and (kind, name) != (n.Cycle, loop.name) for kind, name in trip.ends):
            return LoopClass("search", "it may be left early")
        return self.by_variables(loop, procedure, self.liveness(procedure).after(loop), vouched, fresh)

    def by_variables(
        self,
        loop: n.Do,
        procedure: n.Procedure,
        live: Container[n.Symbol],
        vouched: bool = False,
        fresh: Container[n.Symbol] = (),
    ) -> LoopClass:
        """The same, if it makes all its trips, and only what is `live` is read afterwards."""
        effect, trip = self.effects.of(loop.body), self.flow.trip(loop)
        if effect.actions & {"io", "unknown"}:
            what = "reads or writes a file" if "io" in effect.actions else "calls a procedure chosen at run time"
            return LoopClass("recurrence", f"it {what}")
        if effect.writes and (hidden := [s for s in (*effect.writes, *effect.reads) if s.pointer]):
            return LoopClass("recurrence", f"the pointer {hidden[0].name} may alias what it writes", hidden[0])
        uses: dict[n.Symbol, list[Use]] = {symbol: [] for symbol in effect.writes}
        listed = self._listed(loop, procedure) if self._for_arrays else {}
        for stmt in statements(loop.body):
            for access in self.effects.accesses(stmt):
                if access.symbol in uses:
                    subscripts = self.subscripts(access)
                    subscripts = tuple(listed.get(each, each) for each in subscripts) if listed else subscripts
                    uses[access.symbol].append(Use(access, subscripts, stmt))
        kind, written = LoopClass("map"), set(uses)
        for symbol, found in uses.items():
            if symbol in self.effects.overlaid:
                return LoopClass("recurrence", f"{symbol.name} shares its storage", symbol)
            if symbol in kind.tallies or (conflict := first_conflict(loop, found, written)) is None:
                continue
            op = _reduction(loop, found, written) or (
                "+" if self._for_arrays and _is_scatter_add(loop, symbol, found) else ""
            )
            in_order = op in ("+", "*") and symbol.type.base in n.REALS and not is_plain_sum(loop, symbol)
            if op:
                tallied = self._for_arrays and in_order and self._with_tally(kind, loop, symbol)
                kind = tallied or replace(kind, kind="reduction", reductions=kind.reductions | {symbol: op})
            elif own := self._with_private(kind, loop, procedure, found, symbol in live, symbol in fresh):
                kind = own
            elif (loop.concurrent or vouched) and symbol.rank and any(varies(loop, use, written) for use in found):
                continue
            elif self._for_arrays and (apart := self._with_apart(kind, loop, procedure, found, symbol in live)):
                kind = apart
            elif symbol not in trip.exposed and symbol in live:
                return LoopClass(
                    "recurrence", f"{symbol.name} is set on only some trips and used after the loop", symbol
                )
            else:
                return LoopClass("recurrence", explained(*conflict, found), symbol)
        return _settled(kind)

    def _with_private(
        self, kind: LoopClass, loop: n.Do, procedure: n.Procedure, uses: list[Use], live: bool, fresh: bool
    ) -> LoopClass | None:
        symbol, trip = uses[0].access.symbol, self.flow.trip(loop)
        if self._is_private(loop, symbol, trip) and (not live or _always_set(loop, symbol, trip)):
            return kind.with_private(symbol, live)
        if fresh and not live:
            return kind.with_private(symbol, False)
        if self.refills.is_refilled(loop, symbol, live):
            return kind.with_private(symbol, live)
        if not symbol.rank and self._is_set_within(loop, symbol, uses, live):
            return kind.with_private(symbol, live)
        if self.is_scratch(loop, symbol, procedure, live):
            return kind.with_private(symbol, False)
        if self._for_arrays and is_leftover(loop, symbol, self.flow):
            return replace(kind.with_private(symbol, False), leftovers=(*kind.leftovers, *[symbol] * live))
        return None

    def _with_apart(
        self, kind: LoopClass, loop: n.Do, procedure: n.Procedure, uses: list[Use], live: bool
    ) -> LoopClass | None:
        """With the variable left to a short loop before or after this one."""
        symbol, written = uses[0].access.symbol, set(self.effects.of(loop.body).writes)
        if not any(varies(loop, use, written) for use in uses) and self.can_mark(loop, symbol):
            return replace(kind.with_private(symbol, False), marked=(*kind.marked, symbol))
        if ahead := carried_slice(loop, [*(kind.ahead.carried if kind.ahead else ()), symbol], procedure, self.flow):
            return replace(kind.with_private(symbol, live), ahead=ahead)
        return self._with_tally(kind, loop, symbol)

    def _with_tally(self, kind: LoopClass, loop: n.Do, symbol: n.Symbol) -> LoopClass | None:
        tail = tail_of(loop, [*kind.tallies, symbol], self.effects)
        written = self.effects.of(loop).writes
        return tail and replace(
            kind, tallies=tuple(dict.fromkeys([symbol, *(x for x in written if x in tail.written)]))
        )

    def can_mark(self, loop: n.Do, symbol: n.Symbol) -> bool:
        """Whether a copy for each trip can show which trip's values stay. It must be a work array, and no field."""
        steady = replace(symbol, allocatable=False) if symbol.rank else symbol
        if (
            not is_plain(steady)
            or symbol.optional
            or symbol in self.effects.of(loop).reshapes
            or loop.step != build.ONE
        ):
            return False
        size = linear(build.size(n.Var(symbol))).value
        if size is not None and size > _LARGEST:
            return False
        marks_fit = size is not None and symbol.type in (n.REAL4, n.REAL8)
        return self.refills.is_filled_apart(loop, symbol) or (marks_fit and self.refills.is_unread(loop, symbol))

    def _listed(self, loop: n.Do, procedure: n.Procedure) -> dict[Linear | None, Linear]:
        given = self.lists.get(procedure.key, frozenset())
        counted = isinstance(loop.stop, n.Var) and (given or loop.stop.symbol in self.effects.of(procedure.body).writes)
        return packed_lists(procedure, self.flow, given).subscripts(loop) if counted else {}

    def _is_private(self, loop: n.Do, symbol: n.Symbol, trip: Summary) -> bool:
        if symbol not in trip.exposed:
            return True
        limits = trip.changed.get(symbol, ())
        varying = {*trip.changed, loop.var.symbol} - {symbol}
        if not symbol.rank or any(region.symbols & varying for region in limits):
            return False
        return symbol not in Flow(self.effects, {symbol: limits}).body(loop.body).exposed

    def is_scratch(self, loop: n.Do, symbol: n.Symbol, procedure: n.Procedure, live: bool) -> bool:
        if symbol.scratch:
            return self.may_be_scratch(loop, symbol, procedure, live)
        return not (self._for_arrays or live) and symbol not in self._given.body(loop.body).exposed

    def may_be_scratch(self, loop: n.Do, symbol: n.Symbol, procedure: n.Procedure, live: bool) -> bool:
        """Whether each trip passes it for an INTENT(OUT) dummy before it reads it, and it has no value before the loop.

        gfortran keeps what the callee leaves alone, so that is no proof: see `passes/checks/scratch.py`.
        """
        if symbol.storage is not n.Storage.LOCAL or symbol in self._trusting.body(loop.body).exposed:
            return False
        others = self._outside(loop, procedure)
        uses = [(stmt, x) for stmt in others for x in self.effects.accesses(stmt) if x.symbol is symbol]
        sets = [stmt for stmt, x in uses if x.write and not isinstance(stmt, n.Allocate | n.Deallocate)]
        if not all(map(build.emptied, sets)):
            return False
        needed = any(not x.write for _, x in uses) or outermost(symbol) is procedure.result
        return bool(sets) and not (live and needed)

    def _outside(self, loop: n.Do, procedure: n.Procedure) -> list[n.Stmt]:
        """The loop may be a rewrite of one of the procedure's."""
        own = [x for x in loops_of(procedure.body) if isinstance(x, n.Do) and (x.pos, x.name) == (loop.pos, loop.name)]
        inside = {id(stmt) for stmt in statements([x for x in own if x is loop] or own[:1])}
        return [stmt for stmt in statements(procedure.body) if id(stmt) not in inside]

    def _is_set_within(self, loop: n.Do, symbol: n.Symbol, uses: list[Use], live: bool) -> bool:
        """Whether an inner loop sets it: on every trip of this one, or else on none."""
        writers = {id(use.stmt) for use in uses if use.access.write}
        for inner in self._starting_alike(loop.body, set(self.effects.of(loop).writes)):
            if writers <= {id(stmt) for stmt in statements(inner.body)}:
                trip = Flow(self.effects, entered=inner).body(loop.body)
                if symbol not in trip.exposed and (not live or _always_set(loop, symbol, trip)):
                    return True
        return False

    def _starting_alike(self, body: n.Body, varying: set[n.Symbol]) -> Iterator[n.Do | n.While]:
        """The loops whose first test is free of what is `varying`, as in `error = 1; do while (error > tol)`."""
        now = set(varying)
        for stmt in body:
            steady = all(access.write or access.symbol not in now for access in self.effects.accesses(stmt))
            if steady and isinstance(stmt, n.Do | n.While):
                yield stmt
            now.update(self.effects.of(stmt).writes)
            for inner in bodies(stmt):
                yield from self._starting_alike(inner, now)
            if steady and isinstance(stmt, n.Assign) and isinstance(stmt.target, n.Var):
                now.discard(stmt.target.symbol)

    def subscripts(self, access: Access) -> tuple[Linear | None, ...]:
        expr, formal = access.expr, access.formal
        if not formal and isinstance(expr, n.Var):
            return ()
        if isinstance(expr, n.View):
            expr = expr.base
        if formal and access.callee and access.call and formal.rank:
            if expr is not None and not expr.rank:
                return ()
            if expr is None or (isinstance(expr, n.Var) and expr.rank == formal.rank and _from_start(access.expr)):
                return self._pinned(access.symbol, formal, access.call, access.callee)
        found: list[Linear | None] = []
        if isinstance(expr, n.Index) and isinstance(expr.base, n.View):
            return ()
        while isinstance(expr, (n.Index, n.Component, n.Substring)):
            if isinstance(expr, n.Index):
                found[:0] = map(_place, expr.subscripts)
            elif isinstance(expr, n.Component):
                found[:0] = [None] * expr.field.rank if not found else []
                found[:0] = [Linear(id(expr.field))]  # different fields never overlap
                found[:0] = [None] * expr.base.rank if isinstance(expr.base, n.Var | n.Component) else []
            expr = expr.base
        return tuple(found)

    def _pinned(
        self, symbol: n.Symbol, formal: n.Symbol, call: n.Call | n.FunctionCall, callee: n.Procedure
    ) -> tuple[Linear | None, ...]:
        """The subscripts of an array that the callee always indexes by one of its arguments."""
        given = actuals(call, callee)
        pins = self._pins_of(callee).get(formal, {})
        if formal is not symbol and not _same_numbering(symbol, formal, call, callee):
            return ()
        return tuple(linear(given[pins[i]]) if pins.get(i) in given else None for i in range(formal.rank))

    def _pins_of(self, procedure: n.Procedure) -> dict[n.Symbol, dict[int, n.Symbol]]:
        if procedure.key not in self._pins:
            self._pins[procedure.key] = {}
            written = self.effects.of(procedure.body).writes
            steady = {linear(n.Var(s)): s for s in procedure.args if s.type.base is n.Base.INTEGER and s not in written}
            pins: dict[n.Symbol, dict[int, n.Symbol]] = {}
            for stmt in statements(procedure.body):
                for access in self.effects.accesses(stmt):
                    if access.symbol.rank:
                        here = {i: steady[s] for i, s in enumerate(self.subscripts(access)) if s and s in steady}
                        pins[access.symbol] = dict(here.items() & pins.get(access.symbol, here).items())
            self._pins[procedure.key] = pins
        return self._pins[procedure.key]


def _place(subscript: n.Expr | n.Range) -> Linear | None:
    if isinstance(subscript, n.Range):
        return linear(subscript.start) if subscript.start and subscript.start == subscript.stop else None
    return None if subscript.rank else linear(subscript)


def _from_start(actual: n.Expr | None) -> bool:
    return not isinstance(actual, n.View) or actual.offset == build.ZERO


def _same_numbering(actual: n.Symbol, formal: n.Symbol, call: n.Call | n.FunctionCall, callee: n.Procedure) -> bool:
    if not has_shape(n.Var(actual), [*dummy_extents(formal, call, callee)[:-1], None]):
        return False
    return all(
        (a.lower is None and b.lower is None)
        or (a.lower and b.lower and difference(a.lower, substitute(b.lower, actuals(call, callee))) == 0)
        for a, b in zip(actual.dims, formal.dims, strict=True)
    )


def _reduction(loop: n.Do, uses: list[Use], written: set[n.Symbol]) -> str | None:
    ops = set()
    for use in uses:
        if not isinstance(use.stmt, n.Assign) or use.access.expr != use.stmt.target:
            return None
        if (found := reduction(use.stmt)) is None:
            return None
        if (symbols(use.stmt.target).keys() - {use.access.symbol}) & {*written, loop.var.symbol}:
            return None
        ops.add(found[0])
    masked = {id(stmt) for w in statements(loop.body, n.Where) if isinstance(w, n.Where) for stmt in statements([w])}
    return ops.pop() if len(ops) == 1 and not any(id(use.stmt) in masked for use in uses) else None


def _is_scatter_add(loop: n.Do, symbol: n.Symbol, uses: list[Use]) -> bool:
    """Whether its only use is one `a(j) = a(j) + term`, where each trip chooses `j` without looking at `a`."""
    stmt = uses[0].stmt
    if not isinstance(stmt, n.Assign) or any(use.stmt is not stmt for use in uses) or not is_plain_sum(loop, symbol):
        return False
    target, found = stmt.target, reduction(stmt)
    is_element = isinstance(target, n.Index) and isinstance(target.base, n.Var) and not target.rank
    return is_element and found is not None and len(uses) == 2 and target.type.base in (n.Base.REAL, n.Base.INTEGER)


def _always_set(loop: n.Do, symbol: n.Symbol, trip: Summary) -> bool:
    """Whether every trip writes all that any trip may."""
    defined = (trip.defined((n.Cycle, loop.name)) or {}).get(symbol, ())
    varying = {*trip.changed, loop.var.symbol} - {symbol}
    return all(not r.symbols & varying and covered(symbol, r, defined) for r in trip.changed.get(symbol, ()))
