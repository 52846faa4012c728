"""One place in a procedure, and the questions that planning and building both ask there."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any, TypeVar

from fgpt.backends.arrays.axes import FIXED, Axes, Facts, union
from fgpt.backends.arrays.plan.context import Context, is_member, may_be_absent
from fgpt.backends.arrays.plan.names import plain
from fgpt.backends.arrays.plan.scope import Known, Obstacle, Outcome, Request, Scope
from fgpt.ir import nodes as n
from fgpt.ir.affine import Linear
from fgpt.ir.analysis import ranges, reach
from fgpt.ir.walk import holds, outermost

T = TypeVar("T")


class Place(ABC):
    def __init__(self, context: Context, request: Request, outcome: Callable[[Request], Outcome]) -> None:
        self.context, self.request, self.outcome = context, request, outcome
        self.jax, self.effects = context.jax, context.effects
        self.procedure = context.program.procedures[request.key]
        self.given = dict(request.facts)
        self.scope = Scope()
        self.facts: Known = {}  # never changed in place, so that a step can keep it
        self.obstacle: Obstacle | None = None  # the first that was met
        self._ranges: dict[tuple[int, int], tuple[ranges.Facts, Scope]] = {}  # the scope keeps the key's identities

    @cached_property
    def cuts(self) -> dict[n.Var, reach.Cut]:
        """The variables that hold the ends of work arrays which are stored shorter than they are declared."""
        written = self.effects.of(self.procedure.body).writes

        def is_fixed(term: n.Expr) -> bool:
            sized = isinstance(term, n.Intrinsic) and term.name == "size" and isinstance(term.args[1], n.Literal | None)
            value = term.args[0] if sized and isinstance(term, n.Intrinsic) else term
            if not isinstance(value, n.Var) or term.type != n.INTEGER:
                return False
            symbol, facts = value.symbol, self.given.get(value.symbol, FIXED)
            given = symbol.is_state or outermost(symbol) in self.procedure.args
            if not given or symbol.optional or symbol.allocatable or may_be_absent(symbol):
                return False
            return not facts.padded if sized else facts.fixed and not symbol.rank and symbol not in written

        def variable(cut: reach.Cut) -> n.Var:
            name = plain(cut.declared.symbol if isinstance(cut.declared, n.Var) else cut.axes[0][0])
            return n.Var(self.context.variable((self.procedure.key, cut.declared), f"{name}_used", n.INTEGER))

        return {variable(cut): cut for cut in self.context.reach.cuts(self.procedure, is_fixed)}

    @cached_property
    def _ends(self) -> dict[tuple[n.Symbol, int], n.Var]:
        return {axis: end for end, cut in self.cuts.items() for axis in cut.axes}

    def cut_end(self, symbol: n.Symbol, dimension: int) -> n.Var | None:
        while symbol in self.context.slices:
            symbol, gone = self.context.slices[symbol]
            dimension += dimension >= gone
        return self._ends.get((symbol, dimension))

    @abstractmethod
    def of(self, expr: n.Expr) -> Facts:
        """The lanes of an expression's value, and whether it is traced."""

    # ------------------------------------------------------------ facts

    def known(self, symbol: n.Symbol) -> Facts:
        return self.facts.get(symbol, FIXED)

    def learn(self, symbol: n.Symbol, facts: Facts) -> None:
        if self.facts.get(symbol) != facts:
            self.facts = {**self.facts, symbol: facts}

    def drop(self, *symbols: n.Symbol) -> None:
        if any(symbol in self.facts for symbol in symbols):
            self.facts = facts = dict(self.facts)
            for symbol in symbols:
                facts.pop(symbol, None)

    def conform(self, symbol: n.Symbol, facts: Facts) -> None:
        """Give a variable a value with these lanes."""
        self.learn(symbol, facts)

    def widen(self, symbol: n.Symbol, lanes: Axes, traced: bool) -> None:
        """Give each of these lanes its own copy of an array, if it may have one and has none yet."""
        old = self.known(symbol)
        if lanes and (wanted := union(old.lanes, set(lanes) & set(self.owners(symbol)))) != old.lanes:
            self.conform(symbol, old._replace(lanes=wanted, traced=old.traced or traced))

    # ------------------------------------------------------------ obstacles

    def block(self, what: str, *causes: Facts | None, ragged: bool = False) -> None:
        if self.obstacle is None:
            cause = FIXED
            for each in causes:
                cause |= each
            self.obstacle = Obstacle(what, cause.lanes, cause.traced, ragged)

    def require_fixed(self, expr: n.Expr | None, what: str, ragged: bool = False) -> None:
        if expr is not None and not (facts := self.of(expr)).fixed:
            self.block(what, facts, ragged=ragged)

    def probe(self, work: Callable[[], T]) -> tuple[T, Obstacle | None]:
        """What the work gives, and the obstacle that it meets, which then does not count."""
        earlier, self.obstacle = self.obstacle, None
        found = work(), self.obstacle
        self.obstacle = earlier
        return found

    # ------------------------------------------------------------ the scope

    @contextmanager
    def inside(self, **changes: Any) -> Iterator[None]:
        outer, self.scope = self.scope, self.scope._replace(**changes)
        yield
        self.scope = outer

    @property
    def mask(self) -> Facts | None:
        return self.scope.mask and self.known(self.scope.mask)

    def sliced(self, expr: n.Expr) -> n.Expr:
        """The reference in terms of the slices that the scans around it have."""
        for slices in self.scope.scans:
            expr = slices.resolve(expr)
        return expr

    def owners(self, symbol: n.Symbol) -> Axes:
        """The lanes that may each have their own copy of an array."""
        symbol = self.context.whole(symbol)
        top = outermost(symbol)
        local = top.storage is n.Storage.LOCAL or top is self.procedure.result
        shared = self.request.lanes if local else self.given.get(symbol, FIXED).lanes
        return union(shared, (lane.axis for lane in self.scope.lanes if symbol in lane.private))

    def is_awaited(self, symbol: n.Symbol) -> bool:
        """Whether the lanes that a mask leaves out will need its value."""
        return symbol in self.scope.waiting or symbol in self.context.slices

    def is_kept(self, symbol: n.Symbol, live: frozenset[n.Symbol]) -> bool:
        return symbol in live or self.is_awaited(symbol) or is_member(symbol)

    def writes(self, tree: n.Stmt | n.Body) -> list[n.Symbol]:
        """What the statements change, with slices in place of the arrays that scans have taken apart."""
        return self.in_slices(list(self.effects.of(tree).writes))

    def in_slices(self, written: list[n.Symbol]) -> list[n.Symbol]:
        for slices in self.scope.scans:
            written = [part for symbol in written for part in slices.written.get(symbol, (symbol,))]
        return written

    def is_natural(self, form: Linear, if_any: bool = False) -> bool:
        """Whether it is provably at least zero in every lane, active or not. With `if_any`, there is some lane."""
        scope, forms = self.scope, [form]
        for counter, low, high in reversed(scope.ranges):
            if (parts := forms[-1].split(counter)) and parts[0]:
                forms.append(parts[1] + (low if parts[0] > 0 else high) * parts[0])
        if not forms[-1].terms and (forms[-1].constant >= 0 or not form.terms):
            return forms[-1].constant >= 0
        anchor, counters = scope.unmasked if if_any else scope.outside, {counter for counter, _, _ in scope.ranges}
        changed = self.effects.of(anchor).writes if anchor else {}

        def is_steady(form: Linear) -> bool:
            calls = any(holds(term, n.FunctionCall) for term in form.terms)  # which may read anything
            return not calls and all(symbol in counters or symbol not in changed for symbol in form.symbols())

        if (key := (id(anchor), id(scope.ranges) * if_any)) not in self._ranges:
            known = self.context.ranges(self.procedure).at(anchor) if anchor else ranges.Facts()
            if if_any:
                known = known.given(*filter(is_steady, (high - low for _, low, high in scope.ranges)))
                known.wake()
            self._ranges[key] = known, scope
        return any(is_steady(each) and self._ranges[key][0].proves(each) for each in forms)
