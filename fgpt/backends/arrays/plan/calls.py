"""Calls. The callee is planned for the lanes, the mask and the traced values that this caller gives it."""

from collections.abc import Iterator

from fgpt.backends.arrays.axes import FIXED, Axis, Facts, lanes_of, own_axes, union
from fgpt.backends.arrays.plan import recursion, references, stores
from fgpt.backends.arrays.plan.place import Place
from fgpt.backends.arrays.plan.scope import Obstacle, Order, Request
from fgpt.backends.arrays.plan.texts import is_deferred, is_ragged
from fgpt.ir import nodes as n
from fgpt.ir.analysis.effects import Effect, by_storage, pairs
from fgpt.ir.errors import NOWHERE, refuse
from fgpt.ir.walk import outermost, root


def shows_order(at: Place, effect: Effect) -> bool:
    """Whether output shows in which order the trips do this."""
    return "print" in effect.actions or (at.scope.order.held and "stop" in effect.actions)


def variable(actual: n.Expr | None) -> n.Symbol | None:
    """The variable that an argument is part of. A constant is none."""
    symbol = root(actual)
    return symbol if symbol and symbol.storage is not n.Storage.PARAMETER else None


class Site:
    """One call. An elemental function takes the axes of its arguments for more lanes."""

    def __init__(self, at: Place, call: n.Call | n.FunctionCall) -> None:
        callee = at.effects.callee(call)
        if callee is None:
            raise refuse(NOWHERE, "the procedure called here is not known", "Name it with --replace.")
        self.at, self.call, self.callee, self.effect = at, call, callee, at.effects.procedure(callee)
        self.elemental = isinstance(call, n.FunctionCall) and callee.elemental and call.rank > 0
        self.actuals = {f: a for f, a in pairs(call, callee) if not (isinstance(a, n.Intrinsic) and a.name == "null")}
        self.padded: set[n.Symbol] = set()
        self.state = [s for s in {**self.effect.reads, **self.effect.writes} if s.is_state]
        self._prepare()
        self.given = {
            formal: self._argument(formal, actual)
            for formal, actual in self.actuals.items()
            if formal is not callee.result and not formal.type.derived
        }
        self.flag = (self.elemental and at.scope.elements) or at.scope.mask
        self.mask = self.flag and self._with_axes(at.known(self.flag), self.flag.rank)
        self.request, self.outward = self._request()
        recursion.require_end(at, call, callee)
        self.outcome = at.outcome(self.request) if at.obstacle is None else None
        if self.outcome and (inner := self.outcome.obstacle):
            back = [self.outward[axis] for axis in inner.lanes if axis in self.outward]
            at.obstacle = Obstacle(inner.what, lanes_of(back), inner.traced, len(lanes_of(back)) < len(back), inner.pos)

    def _prepare(self) -> None:
        """Written arrays get their lanes first, so that the callee can change them in place."""
        at = self.at
        for formal, actual in self.actuals.items():
            if by_storage(formal) and not formal.allocatable and not formal.type.derived:
                self.actuals[formal] = wider = references.with_padding(at, actual)
                extent = actual.extents[-1] if isinstance(actual, n.View) else None
                if formal.dims[-1].upper and (wider is not actual or (extent and not at.of(extent).fixed)):
                    self.padded.add(formal)
        if not at.scope.axes:
            return
        written = (a.base if isinstance(a, n.View) else a for f, a in self.actuals.items() if f in self.effect.writes)
        for symbol in (*(variable(at.sliced(a)) for a in written), *(s for s in self.state if s in self.effect.writes)):
            if symbol and symbol.rank and not symbol.type.derived:
                at.widen(symbol, at.scope.axes, at.scope.on_device)

    def _with_axes(self, facts: Facts, rank: int) -> Facts:
        return Facts(union(facts.lanes, own_axes(rank)) if self.elemental else facts.lanes, facts.traced)

    def _argument(self, formal: n.Symbol, actual: n.Expr) -> Facts:
        if formal.allocatable and isinstance(actual, n.Var):
            return self.at.known(actual.symbol)._replace(padded=False)
        facts = self._with_axes(self.at.of(actual), actual.rank)._replace(ragged=is_ragged(self.at, actual))
        return facts._replace(padded=True) if formal in self.padded else facts

    def _request(self) -> tuple[Request, dict[Axis, Axis]]:
        at, needed = self.at, set(self.at.context.parameters(self.callee))
        facts = {formal: each for formal, each in self.given.items() if formal in needed or formal.part_of}
        facts |= {symbol: at.known(symbol) for symbol in self.state}
        seen = isinstance(self.call, n.Call) and shows_order(at, self.effect)
        axes = union(*(each.lanes for each in facts.values()), self.mask.lanes if self.mask else ())
        if seen and set(at.scope.axes) - set(axes):
            self.mask = Facts(at.scope.axes) | self.mask
            axes = union(axes, self.mask.lanes)
        inward = {axis: (-2 if axis[0] < 0 else 2, number, 0) for number, axis in enumerate(axes)}

        def moved(old: Facts) -> Facts:
            return old._replace(lanes=tuple(inward[axis] for axis in old.lanes)) if old.lanes else old

        order = at.scope.order if seen else Order()
        nest = () if order.held else tuple((inward[axis], down) for axis, down in order.nest if axis in inward)
        trips = at.scope.order.trips and tuple(inward[axis] for axis in at.scope.order.trips if axis in inward)
        order = order._replace(nest=nest, trips=trips)
        items, mask = tuple((symbol, moved(each)) for symbol, each in facts.items()), self.mask and moved(self.mask)
        on_device = at.scope.on_device and "io" in self.effect.actions
        lanes = tuple(inward.values())
        switched = at.scope.switched and any(symbol.allocatable and symbol.rank for symbol in facts)
        request = Request(self.callee.key, lanes, items, mask, order, False, on_device, switched)
        return request, {inner: outer for outer, inner in inward.items()}

    def result(self, formal: n.Symbol) -> Facts:
        """What the callee leaves in one of its variables."""
        facts = self.outcome.facts.get(formal, FIXED) if self.outcome else FIXED
        return facts._replace(lanes=tuple(self.outward[axis] for axis in facts.lanes)) if facts.lanes else facts

    # ------------------------------------------------------------ as a statement

    def receiver(self, formal: n.Symbol) -> n.Symbol | None:
        """The variable that can take a returned value as it is."""
        actual = self.actuals.get(formal)
        actual = actual and self.at.sliced(actual)
        if not isinstance(actual, n.Var) or not variable(actual) or formal in self.padded:
            return None
        sized = formal.rank or formal.type.base is n.Base.CHARACTER
        if formal is self.callee.result and sized and not actual.symbol.allocatable:
            return None
        merged = self.mask and self.at.is_awaited(actual.symbol)
        return None if merged and not formal.rank and not formal.type.derived else actual.symbol

    def is_whole_record(self, formal: n.Symbol) -> bool:
        """Of an element or section of an array of records, the callee gets only the parts that it uses."""
        leaves = (leaf for leaf in self.given if leaf.part_of and outermost(leaf) is formal)
        return all(isinstance(self.actuals[each], n.Var) for each in (formal, *leaves))

    def records(self) -> list[n.Symbol]:
        return [f for f in self.actuals if f.type.derived and not f.part_of and f is not self.callee.result]

    def copies(self) -> list[n.Symbol]:
        """The dummies whose values must be stored after the call. NumPy may change some of them in place after all."""
        at, writes, returned = self.at, self.effect.writes, self.at.context.returned(self.callee)

        def parts(whole: n.Symbol) -> Iterator[n.Symbol]:
            for part in (part for part in whole.parts.values() if part in self.actuals):
                if part not in self.given and not self.is_passed_whole(part):
                    yield from parts(part)
                if part in writes and (part in self.given or part.allocatable):
                    yield part

        def is_whole(actual: n.Expr) -> bool:
            return isinstance(actual, n.Var) and not at.known(actual.symbol).padded

        found = [part for formal in self.records() if not self.is_whole_record(formal) for part in parts(formal)]
        changed = [f for f in self.given if f in writes and f not in returned and not f.part_of]
        found += [formal for formal in changed if not is_whole(self.actuals[formal])]
        found += [formal for formal in returned if formal in self.actuals and not self.receiver(formal)]
        return [formal for formal in found if variable(self.actuals[formal])]

    def is_passed_whole(self, part: n.Symbol) -> bool:
        actual = self.actuals[part]
        return isinstance(actual, n.Var) and (actual.symbol.allocatable or not actual.symbol.part_of)

    def is_rebound(self, formal: n.Symbol) -> bool:
        """Whether the actual argument takes the dummy's allocation."""
        whole = isinstance(self.actuals[formal], n.Var)
        return formal.allocatable and whole and bool(formal.rank or formal.type.derived)

    def updates(self) -> dict[n.Symbol, n.Symbol]:
        """The variables that the call itself gives new values, each with the callee's name for it."""
        changed, copied = self.outcome.facts if self.outcome else {}, set(self.copies())
        returned = self.at.context.returned(self.callee)
        found = {symbol: formal for formal in returned if (symbol := self.receiver(formal))}
        for formal, actual in self.actuals.items():
            if formal.part_of and formal in changed and isinstance(actual, n.Var):
                found |= {actual.symbol: formal} if formal not in copied or self.is_rebound(formal) else {}
        found |= {symbol: symbol for symbol in self.state if symbol in changed}
        rebound = (formal for formal in returned if formal in copied and self.is_rebound(formal))
        return found | {symbol: formal for formal in rebound if (symbol := root(self.actuals[formal]))}


def of_function(at: Place, call: n.FunctionCall) -> Facts:
    site = Site(at, call)
    assert site.callee.result
    found = site.result(site.callee.result)
    if len(found.lanes) - len(lanes_of(found.lanes)) + site.callee.result.rank < call.rank:
        # The result of an elemental function does not depend on its array argument, which still gives it a shape.
        found |= site.given[shaping_argument(site)]
    ragged = not found.fixed if is_deferred(site.callee.result) else site.result(site.callee.result).ragged
    return Facts(lanes_of(found.lanes), found.traced, ragged=ragged)


def of_replaced(at: Place, output: n.Symbol) -> Facts:
    """What the user's function gives back."""
    base = output.type.base
    return Facts(at.request.lanes, at.jax and base is not n.Base.CHARACTER and (at.scope.on_device or base in n.REALS))


def shaping_argument(site: Site) -> n.Symbol:
    return next(formal for formal in site.given if site.actuals[formal].rank)


def subroutine(at: Place, call: n.Call) -> set[n.Symbol]:
    """Gives the variables whose allocation it may change."""
    site = Site(at, call)
    copies, updates = site.copies(), site.updates()
    at.facts = {**at.facts, **{symbol: site.result(formal) for symbol, formal in updates.items()}}
    for formal in copies:
        actual, facts, symbol = site.actuals[formal], site.result(formal), root(site.actuals[formal])
        assert symbol
        if isinstance(actual, n.View):
            base = references.with_padding(at, actual.base)
            if at.jax or not isinstance(base, n.Var) or not base.rank:
                stores.store(at, base, at.of(base) | Facts(traced=facts.traced), at.mask)
        elif formal.type.base is n.Base.DERIVED and not site.is_rebound(formal):
            at.learn(symbol, at.known(symbol).join(facts))  # an array of allocatable components is changed in place
        elif not site.is_rebound(formal):
            stores.store(at, actual, facts, at.mask)
    reshaped = site.outcome.reshaped if site.outcome else ()
    return {symbol for symbol, formal in updates.items() if formal in reshaped}
