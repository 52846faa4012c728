"""Elements and sections of arrays: slices where the subscripts allow, and otherwise gathers and scatters."""

from __future__ import annotations

from dataclasses import dataclass, replace

from fgpt.backends.arrays import code as c
from fgpt.backends.arrays import expressions
from fgpt.backends.arrays import values as v
from fgpt.backends.arrays.frame import Frame, Lane
from fgpt.backends.arrays.values import Axes, Axis, Value
from fgpt.ir import build
from fgpt.ir import nodes as n
from fgpt.ir.affine import Linear, linear
from fgpt.ir.passes.storage.padding import capacity
from fgpt.ir.walk import symbols


@dataclass(frozen=True)
class Place:
    base: Value
    index: tuple[c.Code, ...]  # empty for all of the array
    axes: Axes  # of `base[index]`, which need not be sorted
    traced: bool = False
    safe: bool = False  # its subscripts are traced, are arrays, or may be out of range where nothing is active
    or_nan: bool = False  # they may be out of range at active points too

    def load(self) -> Value:
        code = c.call("ft.or_nan" if self.or_nan else "ft.safe", self.base.code) if self.safe else self.base.code
        code = c.subscript(code, self.index) if self.index else code
        axes = v.union(self.axes)
        view = self.base.view if axes else None
        return Value(v.transposed(code, self.axes, axes), self.base.type, axes, self.traced, view=view)


@dataclass(frozen=True)
class _Run:
    """Evenly spaced subscripts of one dimension, as Fortran numbers them. None stands for the array's bound."""

    axis: Axis
    start: n.Expr | None = None
    stop: n.Expr | None = None
    step: n.Expr = build.ONE
    lane: Lane | None = None


def sliced(frame: Frame, expr: n.Expr) -> n.Expr:
    for levels in frame.levels:
        expr = levels.resolve(expr)
    return expr


def locate(frame: Frame, expr: n.Expr) -> Place:
    """`expr` is a whole array or an Index, already `sliced`."""
    array = expr.base if isinstance(expr, n.Index) else expr
    subscripts = expr.subscripts if isinstance(expr, n.Index) else (n.Range(),) * expr.rank
    with frame.whole():
        base = (
            expressions.variable(frame, array.symbol) if isinstance(array, n.Var) else expressions.value(frame, array)
        )
        or_nan = isinstance(expr, n.Index) and bool(expr.or_nan)
        return replace(_Locator(frame, array, base, or_nan).place(subscripts), or_nan=or_nan)


class _Locator:
    def __init__(self, frame: Frame, array: n.Expr, base: Value, unproved: bool) -> None:
        self.frame, self.array, self.base = frame, array, base
        facts = frame.facts.get(array.symbol) if isinstance(array, n.Var) else None
        self.padded = array.rank - 1 if facts and facts.padded else None
        self.checked = frame.mask is not None or frame.unsure or unproved
        self.safe = unproved

    def low(self, dimension: int) -> n.Expr:
        return (self.array.symbol.dims[dimension].lower if isinstance(self.array, n.Var) else None) or build.ONE

    def high(self, dimension: int) -> n.Expr:
        return stored_upper(self.frame, self.array, dimension)

    def place(self, subscripts: tuple[n.Expr | n.Range, ...]) -> Place:
        parts: dict[Axis, _Run | Value] = {axis: _Run(axis) for axis in self.base.lanes}
        sections = 0
        for dimension, subscript in enumerate(subscripts):
            if isinstance(subscript, n.Range):
                part = self._section(dimension, subscript, v.own(sections))
            elif subscript.rank:
                part = v.relabelled(self._offset(dimension, subscript), {v.own(0): v.own(sections)})
            else:
                part = self._point(dimension, subscript, [p.axis for p in parts.values() if isinstance(p, _Run)])
            sections += isinstance(subscript, n.Range) or subscript.rank > 0
            parts[v.own(dimension)] = part
        ordered = sorted(parts.items())
        points = [part for _, part in ordered if isinstance(part, Value)]
        traced = self.base.traced or any(point.traced for point in points)
        if any(point.axes for point in points):
            arrays = [part if isinstance(part, Value) else self._positions(at, part) for at, part in ordered]
            return Place(self.base, tuple(v.together(*arrays)), v.union(*(a.axes for a in arrays)), traced, True)
        self.safe |= any(point.traced for point in points)
        index = [part.code if isinstance(part, Value) else self._slice(at, part) for at, part in ordered]
        while index and index[-1].text == ":":
            index.pop()
        axes = tuple(part.axis for _, part in ordered if isinstance(part, _Run))
        return Place(self.base, tuple(index), axes, traced, self.safe and bool(index))

    def _value(self, expr: n.Expr) -> Value:
        return expressions.value(self.frame, expr)

    def _offset(self, dimension: int, subscript: n.Expr) -> Value:
        low = self.low(dimension)
        return self._value(build.binary("-", subscript, low) if subscript.rank else build.subtract(subscript, low))

    def _section(self, dimension: int, section: n.Range, axis: Axis) -> _Run | Value:
        stop = section.stop
        if stop is None and dimension == self.padded:
            stop = build.upper(self.array, dimension)
        run = _Run(axis, section.start, stop, section.step or build.ONE)
        if all(self._value(part).fixed for part in (run.start, run.stop, run.step) if part):
            step = linear(run.step).value
            self.safe |= step is None or (step < 0)
            for end in filter(None, (run.start, run.stop)):
                self._check(dimension, end, learn=False)
            return run
        start = run.start or self.low(dimension)
        size = self._value(build.trips(start, stop or self.high(dimension), run.step))
        if not size.fixed:
            raise v.Ragged("the length of this section", size)
        counts = Value(c.call("np.arange", size.code), n.INTEGER, (axis,))
        if run.step != build.ONE:
            step_value = self._value(run.step)
            counts = v.result(c.binary("*", *v.together(counts, step_value)), n.INTEGER, counts, step_value)
        first = self._offset(dimension, start)
        return v.result(c.binary("+", *v.together(first, counts)), n.INTEGER, first, counts)

    def _point(self, dimension: int, subscript: n.Expr, taken: list[Axis]) -> _Run | Value:
        self._check(dimension, subscript, learn=True)
        form = linear(subscript, fold=False)
        moving = [lane for lane in self.frame.lanes if lane.loop.var.symbol in form.symbols()]
        if len(moving) == 1 and moving[0].axis not in taken and (parts := form.split(moving[0].loop.var.symbol)):
            lane, (factor, rest) = moving[0], parts
            if self._value(rest.expr()).fixed and self._value(self.low(dimension)).fixed:
                start, stop = (
                    (linear(end, False) * factor + rest).expr(subscript.type) for end in (lane.start, lane.stop)
                )
                step = build.multiply(lane.step, factor)
                self.safe |= (linear(step).value or 0) <= 0
                return _Run(lane.axis, start, stop, step, lane)
        return self._offset(dimension, subscript)

    def _check(self, dimension: int, subscript: n.Expr, learn: bool) -> None:
        if not self.checked and not learn:
            return
        form = linear(subscript)
        margins = (form - linear(self.low(dimension)), linear(self.high(dimension)) - form)
        if self.checked:
            at_edge = any(margin.value == 0 for margin in margins)
            self.safe |= not at_edge and not all(is_natural(self.frame, margin) for margin in margins)
            return
        counters = {symbol for symbol, _, _ in self.frame.ranges}
        for margin in margins:
            # A subscript that is used on every trip must be in range: that tells how large other arrays are.
            if margin.terms and all(s in counters or s not in self.frame.written for s in margin.symbols()):
                terms = margin - margin.constant
                self.frame.known[terms] = max(self.frame.known.get(terms, -margin.constant), -margin.constant)

    def _slice(self, at: Axis, run: _Run) -> c.Code:
        if run.start is None and run.stop is None and run.step == build.ONE:
            return c.ALL
        dimension, step = -at[1], linear(run.step).value
        low, high = self.low(dimension), self.high(dimension)
        stride = None if step == 1 else self._value(run.step).code
        start = build.subtract(run.start or low, low)
        first = None if linear(start).value == 0 and (step or 0) > 0 else self._value(start).code
        spare = (linear(high) - linear(run.stop or high)).value
        if step is None:
            stop = self._value(build.subtract(run.stop or high, low)).code
            return c.call("ft.through", self._value(start).code, stop, stride or c.text(1))
        end = build.add(build.subtract(run.stop or high, low), 1 if step > 0 else -1)
        if step > 0 and spare is not None and (spare == 0 or (spare > 0 and not self.safe and linear(end).terms)):
            return c.section(first, c.text(-spare) if spare else None, stride)
        last = self._value(end).code
        if not self.safe and not is_natural(self.frame, linear(end)):
            last = c.call("max", last, c.text(0))  # a negative stop would count from the end
        steady = run.lane and not symbols([start, end]).keys() & self.frame.effects.of(run.lane.loop).writes.keys()
        if not run.lane or not steady or len(c.section(first, last, stride).text) < 8:
            return c.section(first, last, stride)
        code = c.call("slice", first or c.text(0), last, *filter(None, [stride]))
        name = self.frame.fresh(f"at_{self.frame.name(run.lane.loop.var.symbol)}", code)
        return c.name(run.lane.slices.setdefault(code, name))

    def _positions(self, at: Axis, run: _Run) -> Value:
        if at[0]:
            return Value(c.call("np.arange", self.frame.sizes[at]), n.INTEGER, (at,))
        dimension = -at[1]
        low = self.low(dimension)
        start, stop = (build.subtract(end, low) for end in (run.start or low, run.stop or self.high(dimension)))
        return Value(c.call("np.arange", *range_arguments(self.frame, start, stop, run.step)), n.INTEGER, (run.axis,))


def stored_upper(frame: Frame, array: n.Expr, dimension: int) -> n.Expr:
    """The upper bound of the Python array."""
    if not isinstance(array, n.Var):
        return build.inquiry("size", array, dimension)
    facts, dim = frame.facts.get(array.symbol), array.symbol.dims[dimension]
    if facts and facts.padded and dimension == array.rank - 1:
        return build.subtract(build.add(dim.lower or build.ONE, capacity(array)), 1)
    return build.upper(array, dimension) if dim.lower else build.inquiry("size", array, dimension)


def range_arguments(frame: Frame, start: n.Expr, stop: n.Expr, step: n.Expr) -> list[c.Code]:
    """Those of `range` or `np.arange` for a Fortran triplet."""
    stride = linear(step).value
    first = expressions.value(frame, start).code
    if stride is None:
        by = expressions.value(frame, step).code
        return [first, c.binary("+", expressions.value(frame, stop).code, c.call("ft.sign", c.text(1), by)), by]
    end = expressions.value(frame, build.add(stop, 1 if stride > 0 else -1)).code
    return [first, end, c.text(stride)] if stride != 1 else [end] if first.text == "0" else [first, end]


def is_natural(frame: Frame, form: Linear) -> bool:
    """Whether it is provably at least zero, in every lane."""
    for symbol, low, high in (*reversed(frame.ranges), (None, form, form)):
        least = frame.known.get(form - form.constant)
        sizes = all(k > 0 and isinstance(term, n.Intrinsic) and term.name == "size" for term, k in form.terms.items())
        if Linear().at_most(form) or (least is not None and least + form.constant >= 0) or sizes and form.constant >= 0:
            return True
        if symbol and (parts := form.split(symbol)):
            form = parts[1] + (low if parts[0] > 0 else high) * parts[0]
    return False


def load(frame: Frame, expr: n.Expr) -> Value:
    expr = sliced(frame, expr)
    if isinstance(expr, n.Var):
        facts = frame.facts.get(expr.symbol)
        if not facts or not facts.padded:
            return expressions.variable(frame, expr.symbol)
    place = locate(frame, expr)
    return replace(place.load(), constant=place.base.constant and not any(part.uses for part in place.index))
