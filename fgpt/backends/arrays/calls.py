"""Calls. The callee is translated for the lanes, the mask and the traced values that this caller gives it."""

from __future__ import annotations

from dataclasses import dataclass, replace

from fgpt.backends.arrays import code as c
from fgpt.backends.arrays import expressions, order, references, statements, stores
from fgpt.backends.arrays import values as v
from fgpt.backends.arrays.frame import Frame, Order
from fgpt.backends.arrays.values import Axis, Facts, Value
from fgpt.backends.arrays.variants import Request, Variant
from fgpt.backends.python import literals
from fgpt.backends.python.names import python_name
from fgpt.ir import build
from fgpt.ir import nodes as n
from fgpt.ir.affine import linear
from fgpt.ir.analysis.effects import pairs
from fgpt.ir.errors import refuse
from fgpt.ir.walk import outermost, root


def function(frame: Frame, call: n.FunctionCall) -> Value:
    site = _Site(frame, call)
    assert site.callee.result
    facts = site.outcome(site.callee.result)
    axes = v.union(facts.lanes, v.own_axes(site.callee.result.rank))
    found = Value(site.code(), call.type, axes, facts.traced)
    if missing := [axis for axis in v.own_axes(call.rank) if axis not in axes]:
        # The result of an elemental function did not depend on its array argument.
        shaped = next(value for value in site.given.values() if missing[0] in value.axes)
        code = c.call(f"{v.library(found)}.broadcast_arrays", *v.together(found, shaped))
        return Value(
            c.subscript(code, [c.text(0)]), call.type, v.union(axes, shaped.axes), found.traced or shaped.traced
        )
    return found


def subroutine(frame: Frame, call: n.Call) -> None:
    _Site(frame, call).run()


def view(frame: Frame, expr: n.View) -> Value:
    """Elements of an array in storage order, in the shape of a dummy. A last extent that is not fixed takes all."""
    base = v.strong(expressions.value(frame, _unpadded(frame, expr.base)))
    offset = expressions.value(frame, expr.offset)
    sizes = [extent and expressions.value(frame, extent) for extent in expr.extents]
    if sizes[-1] and not sizes[-1].fixed:
        sizes[-1] = None
    given = [size for size in sizes if size]
    if any(not size.fixed for size in given) or offset.lanes or (offset.traced and not sizes[-1]):
        raise v.Varies("the shape of this argument", offset, *given)
    shape = c.group([size.code if size else c.NONE for size in reversed(sizes)])
    code = c.call("ft.view", base.code, offset.code, shape, lanes=_lane_counts(base))
    return Value(
        code, base.type, v.union(base.lanes, v.own_axes(expr.rank)), base.traced or offset.traced, view=base.view
    )


def _lane_counts(value: Value) -> c.Code | None:
    counts = [c.text(sum(axis[0] * side > 0 for axis in value.lanes)) for side in (-1, 1)]
    return c.group(counts) if value.lanes else None


def _unpadded(frame: Frame, actual: n.Expr) -> n.Expr:
    """An array whose last extent is not fixed, taken to the end of its storage."""
    index = n.Index(actual, (n.Range(),) * actual.rank) if isinstance(actual, n.Var) and actual.rank else actual
    if not isinstance(index, n.Index) or not isinstance(index.base, n.Var):
        return actual
    places = [i for i, part in enumerate(index.subscripts) if isinstance(part, n.Range) or part.rank]
    last = index.subscripts[places[-1]] if places else None
    if not isinstance(last, n.Range) or linear(last.step or build.ONE).value != 1:
        return actual
    start, stop = last.start or build.ONE, last.stop or build.upper(index.base, places[-1])
    if expressions.value(frame, build.subtract(stop, start)).fixed or not expressions.value(frame, start).fixed:
        return actual
    rest = n.Range(last.start, references.stored_upper(frame, index.base, places[-1]))
    return n.Index(index.base, (*index.subscripts[: places[-1]], rest, *index.subscripts[places[-1] + 1 :]))


@dataclass
class _Copy:
    """An argument that the callee gets as a temporary, to be stored afterwards."""

    actual: n.Expr
    formal: n.Symbol
    code: c.Code


class _Site:
    def __init__(self, frame: Frame, call: n.Call | n.FunctionCall) -> None:
        callee = frame.effects.callee(call)
        if callee is None:
            raise refuse(frame.stmt.pos, "the procedure called here is not known", "Name it with --replace.")
        self.frame, self.call, self.callee = frame, call, callee
        self.effect = frame.effects.procedure(callee)
        self.elemental = isinstance(call, n.FunctionCall) and callee.elemental and call.rank > 0
        self.mask = frame.elements if self.elemental else frame.mask
        self.actuals = {f: a for f, a in pairs(call, callee) if not (isinstance(a, n.Intrinsic) and a.name == "null")}
        self.padded: set[n.Symbol] = set()
        self.state = [s for s in {**self.effect.reads, **self.effect.writes} if s.is_state]
        self._prepare()
        with frame.using(elements=self.mask):
            self.given = {
                f: self._argument(f, a)
                for f, a in self.actuals.items()
                if f is not callee.result and not f.type.derived
            }
        self.inward, self.variant = self._translate()
        self.outward = {inner: outer for outer, inner in self.inward.items()}

    def _prepare(self) -> None:
        """Written arrays get their lanes here, so that the callee can change them in place."""
        frame = self.frame
        for formal, actual in self.actuals.items():
            if formal.rank and not formal.allocatable and formal.dims[-1].upper and not formal.type.derived:
                self.actuals[formal] = wider = _unpadded(frame, actual)
                extent = actual.extents[-1] if isinstance(actual, n.View) else None
                if wider is not actual or (extent and not expressions.value(frame, extent).fixed):
                    self.padded.add(formal)
        changed = [
            root(references.sliced(frame, a.base if isinstance(a, n.View) else a))
            for f, a in self.actuals.items()
            if f in self.effect.writes
        ]
        for symbol in (*changed, *(s for s in self.state if s in self.effect.writes)):
            if symbol and symbol.rank and symbol.storage is not n.Storage.PARAMETER and not symbol.type.derived:
                stores.widen(frame, symbol, frame.axes, frame.on_device)

    def _argument(self, formal: n.Symbol, actual: n.Expr) -> Value:
        frame = self.frame
        if formal.allocatable and isinstance(actual, n.Var):
            return frame.stored(actual.symbol)
        value = v.strong(expressions.value(frame, actual))
        variable = root(actual) is not None and getattr(root(actual), "storage", None) is not n.Storage.PARAMETER
        if not variable and value.view and (isinstance(actual, n.Paren) or formal in self.effect.writes):
            return stores.unshared(frame, value, always=True)
        return value if formal.rank or self.elemental else stores.unshared(frame, value)

    def _facts(self, formal: n.Symbol, value: Value) -> Facts:
        actual = self.actuals[formal]
        unset = formal.allocatable and isinstance(actual, n.Var) and self.frame.facts.get(actual.symbol, Facts()).unset
        return Facts(value.axes if self.elemental else value.lanes, value.traced, unset, formal in self.padded)

    def _translate(self) -> tuple[dict[Axis, Axis], Variant]:
        frame, callee = self.frame, self.callee
        needed = set(frame.unit.parameters(callee))
        facts = {f: self._facts(f, value) for f, value in self.given.items() if f in needed or f.part_of}
        facts |= {symbol: frame.facts.get(symbol, Facts()) for symbol in self.state}
        seen = isinstance(self.call, n.Call) and order.is_seen(frame, self.effect)
        axes = v.union(*(each.lanes for each in facts.values()), self.mask.axes if self.mask else ())
        if seen and set(frame.axes) - set(axes):
            self.mask = order.all_points(frame)
        mask = self.mask and Facts(self.mask.axes, self.mask.traced)
        axes = v.union(axes, mask.lanes if mask else ())
        inward = {axis: (-2 if axis[0] < 0 else 2, number, 0) for number, axis in enumerate(axes)}

        def moved(old: Facts) -> Facts:
            return replace(old, lanes=tuple(inward[axis] for axis in old.lanes))

        items = tuple((symbol, moved(each)) for symbol, each in facts.items())
        output = frame.order.renamed(inward) if seen else Order()
        request = Request(callee.key, tuple(inward.values()), items, mask and moved(mask), output)
        try:
            return inward, frame.unit.variants.get(request)
        except v.Varies as error:
            back = tuple(outer for outer, inner in inward.items() if inner in error.lanes)
            kind = v.Ragged if any(not axis[0] for axis in back) else v.Varies
            outside = kind(error.what, lanes=v.lanes_of(back), traced=error.traced)
            outside.pos = error.pos
            raise outside from None

    def outcome(self, symbol: n.Symbol) -> Facts:
        facts = self.variant.outcomes.get(symbol, Facts())
        return replace(facts, lanes=tuple(self.outward[axis] for axis in facts.lanes))

    def code(self, passed: dict[n.Symbol, c.Code] | None = None) -> c.Code:
        codes = {formal: value.code for formal, value in self.given.items()} | (passed or {})
        args = [codes.get(formal, c.NONE) for formal in self.frame.unit.parameters(self.callee)]
        mask = [self.mask.code] if self.mask and self.variant.takes_mask else []
        return c.call(self.frame.unit.reference(self.variant), *[c.name("m")] * self.variant.takes_state, *args, *mask)

    # ------------------------------------------------------------ as a statement

    def run(self) -> None:
        frame, returned = self.frame, self.frame.unit.returned(self.callee)
        copies: list[_Copy] = []
        passed = {
            f: self._record(f, copies)
            for f in self.actuals
            if f.type.derived and not f.part_of and f is not self.callee.result
        }
        for formal, value in self.given.items():
            if (
                formal in self.effect.writes
                and formal not in returned
                and not formal.part_of
                and not self._in_place(formal)
            ):
                passed[formal] = frame.hold(value, formal.name, (id(self.call), formal)).code
                copies.append(_Copy(self.actuals[formal], formal, passed[formal]))
        targets = []
        for formal in returned:
            actual = self.actuals.get(formal)
            direct = self._is_direct(formal, actual)
            targets.append(c.name(frame.name(direct) if direct else frame.fresh(f"new_{formal.name}", ("new", formal))))
            if direct:
                self._update(direct, formal)
            elif actual is not None:
                copies.append(_Copy(actual, formal, targets[-1]))
        frame.emit(self.code(passed), *targets)
        copied = {copy.formal for copy in copies}
        for formal, actual in self.actuals.items():
            changed = formal in self.variant.outcomes and formal not in copied and formal not in returned
            if changed and formal.part_of and isinstance(actual, n.Var):
                self._update(actual.symbol, formal)
        for symbol in self.state:
            if symbol in self.variant.outcomes:
                self._update(symbol, symbol)
        self._store(copies)

    def _update(self, symbol: n.Symbol, formal: n.Symbol) -> None:
        self.frame.facts[symbol] = self.outcome(formal)
        if formal in self.variant.reshaped:
            self.frame.reshaped.add(symbol)

    def _in_place(self, formal: n.Symbol) -> bool:
        actual = self.actuals[formal]
        if root(actual) is None or isinstance(actual, n.View | n.Substring):
            return root(actual) is None
        return not references.locate(self.frame, references.sliced(self.frame, actual)).safe

    def _is_direct(self, formal: n.Symbol, actual: n.Expr | None) -> n.Symbol | None:
        """The variable that can take a returned value as it is."""
        actual = actual and references.sliced(self.frame, actual)
        if not isinstance(actual, n.Var) or actual.symbol.storage is n.Storage.PARAMETER or formal in self.padded:
            return None
        if formal is self.callee.result:
            plain = formal.type.base is not n.Base.CHARACTER and not formal.rank or actual.symbol.allocatable
            if not plain:
                return None
        merged = self.mask and (actual.symbol in self.frame.waiting or actual.symbol in self.frame.slices)
        return None if merged and not formal.rank and not formal.type.derived else actual.symbol

    def _record(self, formal: n.Symbol, copies: list[_Copy]) -> c.Code:
        """A whole record is passed as it is. Of an element or section, the callee gets the parts that it uses."""
        frame, actual = self.frame, self.actuals[formal]
        leaves = [leaf for leaf in self.given if leaf is not formal and outermost(leaf) is formal]
        if isinstance(actual, n.Var) and all(isinstance(self.actuals[leaf], n.Var) for leaf in leaves):
            return c.name(frame.name(actual.symbol))
        name = frame.fresh(formal.name, (id(self.call), formal))

        def parts(whole: n.Symbol, path: str) -> c.Code:
            members = {}
            for part in (part for part in whole.parts.values() if part in self.actuals):
                member, given = f"{path}.{python_name(part.name)}", self.actuals[part]
                if part in self.given:
                    code = self.given[part].code
                elif isinstance(given, n.Var) and (given.symbol.allocatable or not given.symbol.part_of):
                    code = c.name(frame.name(given.symbol))
                else:
                    code = parts(part, member)
                members[python_name(part.name)] = code
                if part in self.effect.writes and (part in self.given or part.allocatable):
                    copies.append(_Copy(given, part, c.name(member)))
            return c.call("ft.Parts", **members)

        frame.bind(name, parts(formal, name))
        return c.name(name)

    def _store(self, copies: list[_Copy]) -> None:
        frame = self.frame
        views: dict[n.Expr, list[tuple[n.View, Value]]] = {}
        for copy in copies:
            actual, formal, symbol = copy.actual, copy.formal, root(copy.actual)
            facts = self.outcome(formal)
            value = Value(copy.code, formal.type, v.union(facts.lanes, v.own_axes(formal.rank)), facts.traced)
            if symbol is None or symbol.storage is n.Storage.PARAMETER:
                continue
            if isinstance(actual, n.View):
                views.setdefault(_unpadded(frame, actual.base), []).append((actual, value))
            elif formal.allocatable and isinstance(actual, n.Var) and (formal.rank or formal.type.derived):
                frame.bind(frame.name(symbol), copy.code)
                self._update(symbol, formal)
            elif formal.type.base is n.Base.DERIVED:
                frame.facts[symbol] = frame.facts.get(symbol, Facts()).join(facts)  # boxes are changed in place
            elif frame.jax or not formal.rank or formal is self.callee.result or not self._in_place(formal):
                stores.store(frame, actual, value, frame.mask)
        for base, parts in views.items():
            old = expressions.value(frame, base)
            pieces = [c.group([expressions.value(frame, each.offset).code, value.code]) for each, value in parts]
            site = c.text(literals.string(statements.site(frame.stmt.pos)))
            code = c.call("ft.unview", old.code, *pieces, lanes=_lane_counts(old), site=site)
            if frame.jax or not base.rank or references.locate(frame, base).safe:
                traced = old.traced or any(value.traced for _, value in parts)
                stores.store(frame, base, Value(code, old.type, old.axes, traced), frame.mask)
            else:
                frame.emit(code)
