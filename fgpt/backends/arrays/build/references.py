"""Elements and sections of arrays: slices where the subscripts allow, and otherwise gathers and scatters."""

from collections.abc import Container
from dataclasses import dataclass, replace

from fgpt.backends.arrays import make
from fgpt.backends.arrays import nodes as a
from fgpt.backends.arrays.axes import Axis, own, own_axes, union
from fgpt.backends.arrays.build.builder import Builder
from fgpt.backends.arrays.plan import references
from fgpt.backends.arrays.plan.context import may_be_absent
from fgpt.backends.arrays.plan.names import plain, shifted_name
from fgpt.backends.arrays.plan.scope import Lane
from fgpt.ir import build, constants
from fgpt.ir import nodes as n
from fgpt.ir.affine import Linear, difference, linear
from fgpt.ir.errors import refuse
from fgpt.ir.walk import holds, symbols


def load(b: Builder, expr: n.Expr) -> a.Expr:
    expr = b.sliced(expr)
    if isinstance(expr, n.Var) and not b.known(expr.symbol).padded:
        return variable(b, expr.symbol)
    return locate(b, expr, reading=True)


def variable(b: Builder, symbol: n.Symbol) -> a.Expr:
    """A scalar constant of a procedure is bound at its start; any other constant, once in its file."""
    if symbol.storage is not n.Storage.PARAMETER:
        return b.stored(symbol)
    if symbol.rank or symbol.owner in b.context.program.modules:
        return a.Global(symbol, type=symbol.type, axes=own_axes(symbol.rank), view=symbol if symbol.rank else None)
    b.invariants[b.variable(symbol)] = constant(symbol)
    return a.Ref(b.variable(symbol), type=symbol.type)


def constant(symbol: n.Symbol) -> a.Expr:
    value = constants.evaluate(n.Var(symbol))
    if value is None:
        raise refuse(symbol.pos, f"the value of {symbol.name} cannot be worked out", "Make it a variable.")
    if symbol.rank:
        return a.Table(value, symbol.name, type=symbol.type, axes=own_axes(symbol.rank))
    return make.strong(make.literal(value, symbol.type))


def locate(b: Builder, expr: n.Expr, reading: bool = False) -> a.Expr:
    """`expr` is a whole array or an Index, already `sliced`. Gives a Subscript, unless it is all of the array."""
    if b.scope.elements:
        with b.inside(elements=None):
            return locate(b, expr, reading)
    array = expr.base if isinstance(expr, n.Index) else expr
    base = variable(b, array.symbol) if isinstance(array, n.Var) else b.value(array)
    or_nan = expr.or_nan if isinstance(expr, n.Index) else ()
    return _Locator(b, array, base, or_nan, reading).place(references.subscripts(expr))


def is_direct(place: a.Expr) -> bool:
    """Whether NumPy can change it in place."""
    return not (isinstance(place, a.Subscript) and place.outside)


def counts(b: Builder, function: str, start: n.Expr, stop: n.Expr, step: n.Expr, **keywords: a.Expr) -> a.Expr:
    """A call of `range` or `np.arange` for a Fortran triplet."""
    stride, first = linear(step).value, b.value(start)
    if stride is None:
        by = b.value(step)
        end = make.elementwise("+", by.type, b.value(stop), make.elementwise("ft.sign", by.type, make.literal(1), by))
        return make.call(function, first, end, by, **keywords)
    end = b.value(build.add(stop, 1 if stride > 0 else -1))
    given = [first, end, make.literal(stride)] if stride != 1 else [end] if _is_zero(first) else [first, end]
    return make.call(function, *given, **keywords)


def _is_zero(value: a.Expr) -> bool:
    return isinstance(value, a.Literal) and value.value == 0


def _along(axis: Axis, positions: a.Expr) -> a.Expr:
    return replace(positions, type=n.INTEGER, axes=(axis,))


@dataclass(frozen=True)
class _Run:
    """Evenly spaced subscripts of one dimension, as Fortran numbers them. None stands for the array's bound."""

    axis: Axis
    start: n.Expr | None = None
    stop: n.Expr | None = None
    step: n.Expr = build.ONE
    lane: Lane | None = None
    shift: int | None = None  # from the lane's counter


class _Locator:
    def __init__(self, b: Builder, array: n.Expr, base: a.Expr, or_nan: tuple[int, ...], reading: bool) -> None:
        self.b, self.array, self.base, self.or_nan, self.reading = b, array, base, or_nan, reading
        self.checked = b.scope.mask is not None or b.unsure or bool(or_nan)
        self.doubtful = bool(or_nan)  # some subscript is traced, or may be out of range

    def low(self, dimension: int) -> n.Expr:
        return references.lower(self.array, dimension)

    def high(self, dimension: int) -> n.Expr:
        return references.stored_upper(self.b, self.array, dimension)

    def place(self, subscripts: tuple[n.Expr | n.Range, ...]) -> a.Expr:
        sections = 0
        parts: dict[Axis, _Run | a.Expr] = {axis: _Run(axis) for axis in self.base.axes if axis[0]}
        for dimension, subscript in enumerate(subscripts):
            if isinstance(subscript, n.Range):
                part = self._section(dimension, subscript, own(sections))
            elif subscript.rank:
                part = make.renamed(self._offset(dimension, subscript), {own(0): own(sections)})
            else:
                part = self._point(dimension, subscript, [p.axis for p in parts.values() if isinstance(p, _Run)])
            sections += isinstance(subscript, n.Range) or subscript.rank > 0
            parts[own(dimension)] = part
        base, ordered = self.base, sorted(parts.items())
        points = [part for _, part in ordered if not isinstance(part, _Run)]
        self.doubtful |= any(point.traced or point.axes for point in points)
        if any(point.axes for point in points):
            index = [self._positions(at, part) if isinstance(part, _Run) else part for at, part in ordered]
            order = union(*(each.axes for each in index))
        else:
            index = [self._slice(at, part) if isinstance(part, _Run) else part for at, part in ordered]
            order = tuple(part.axis for _, part in ordered if isinstance(part, _Run))
            while index and index[-1] is make.ALL:
                index.pop()
        if not index:
            return make.in_order(base, order)
        outside = "" if not self.doubtful else "next" if self.or_nan == n.RUNS_ON else "nan" if self.or_nan else "any"
        traced, view = base.traced or any(point.traced for point in points), base.view if order else None
        operands = (base, *index)
        return a.Subscript(
            order, outside, operands=operands, type=base.type, axes=union(order), traced=traced, view=view
        )

    def _offset(self, dimension: int, subscript: n.Expr) -> a.Expr:
        low = self.low(dimension)
        return self.b.value(build.binary("-", subscript, low) if subscript.rank else build.subtract(subscript, low))

    def _section(self, dimension: int, section: n.Range, axis: Axis) -> _Run | a.Expr:
        b, section = self.b, references.unpadded_range(self.b, self.array, dimension, section)
        run = _Run(axis, section.start, section.stop, section.step or build.ONE)
        if references.is_plain(b, section, self.low(dimension)):
            self.doubtful |= (linear(run.step).value or -1) < 0
            for end in filter(None, (run.start, run.stop)):
                self._check(dimension, end)
            return run
        steps = _along(axis, make.call("np.arange", b.value(references.length(b, self.array, dimension, section))))
        if run.step != build.ONE:
            steps = make.elementwise("*", n.INTEGER, steps, b.value(run.step))
        return make.elementwise("+", n.INTEGER, self._offset(dimension, run.start or self.low(dimension)), steps)

    def _point(self, dimension: int, subscript: n.Expr, taken: list[Axis]) -> _Run | a.Expr:
        b, form = self.b, linear(subscript, fold=False)
        moving = [lane for lane in b.scope.lanes if lane.loop.var.symbol in form.symbols()]
        if self.reading and moving and (rolled := self._rolled(dimension, form, moving, taken)):
            return rolled
        self._check(dimension, subscript, point=True)
        if len(moving) == 1 and moving[0].axis not in taken and (parts := form.split(moving[0].loop.var.symbol)):
            lane, (factor, rest) = moving[0], parts
            if all(b.of(term).fixed for term in (*rest.terms, self.low(dimension))):
                if factor == 1 and rest.value == 0 and lane.step == build.ONE:
                    return _Run(lane.axis, lane.start, lane.stop, lane.step, lane, 0)
                start, stop = ((linear(x, False) * factor + rest).expr(subscript.type) for x in (lane.start, lane.stop))
                step = build.multiply(lane.step, factor)
                self.doubtful |= (linear(step).value or 0) <= 0
                return _Run(lane.axis, start, stop, step, lane, rest.value if factor == 1 else None)
        return self._offset(dimension, subscript)

    def _rolled(self, dimension: int, form: Linear, moving: list[Lane], taken: list[Axis]) -> _Run | None:
        """`a(modulo(i + c, n) + 1)`, where `i` goes through all of an axis of length `n`, is the array rolled."""
        match list(form.terms.items()), moving:
            case [(n.Intrinsic("mod" | "modulo" as name, (n.Expr() as count, n.Expr() as period)), 1)], [lane]:
                shift = (linear(count) - linear(lane.loop.var)).value
            case _:
                return None
        ones, ends = (lane.start, lane.step, self.low(dimension)), (lane.stop, self.high(dimension))
        whole = all(linear(x).value == 1 for x in ones) and all(difference(x, period) == 0 for x in ends)
        if not whole or form.constant != 1 or lane.axis in taken or shift is None or (name == "mod" and shift < -1):
            return None
        axis = make.literal(self.base.axes.index(own(dimension))) if len(self.base.axes) > 1 else None
        self.base = make.like(make.call("xp.roll", self.base, make.literal(-1 - shift), axis=axis), self.base)
        return _Run(lane.axis)

    def _check(self, dimension: int, subscript: n.Expr, point: bool = False) -> None:
        if self.checked and not self.doubtful:
            form = linear(subscript)
            margins = (form - linear(self.low(dimension)), linear(self.high(dimension)) - form)
            # A slice may end at the edge of an empty array, but there is no element there.
            at_edge = not point and any(margin.value == 0 for margin in margins)
            self.doubtful = not at_edge and not all(self.b.is_natural(margin, if_any=True) for margin in margins)

    def _slice(self, at: Axis, run: _Run) -> a.Expr:
        if run.start is None and run.stop is None and run.step == build.ONE:
            return make.ALL
        b, step, low, high = self.b, linear(run.step).value, self.low(-at[1]), self.high(-at[1])
        if step == 1 and linear(run.start or low) == linear(low) and linear(run.stop or high) == linear(high):
            return make.ALL
        start, stop = build.subtract(run.start or low, low), build.subtract(run.stop or high, low)
        if step is None:
            return make.call("ft.through", b.value(start), b.value(stop), b.value(run.step))
        stride = make.NONE if step == 1 else b.value(run.step)
        first = make.NONE if linear(start).value == 0 and step > 0 else b.value(start)
        spare, end = (linear(high) - linear(run.stop or high)).value, build.add(stop, 1 if step > 0 else -1)
        last: a.Expr
        if step > 0 and spare is not None and (spare == 0 or (spare > 0 and not self.doubtful and linear(end).terms)):
            last, end = make.literal(-spare) if spare else make.NONE, build.ZERO
        elif self.doubtful or b.is_natural(linear(end)):
            last = b.value(end)
        else:
            last = make.call("max", b.value(end), make.literal(0))  # a negative stop would count from the end
        found, long = a.Slice(operands=(first, last, stride)), first.uses or isinstance(last, a.Call)
        return self._named(found, run.lane, run.shift, [start, end]) if run.lane and long else found

    def _named(self, found: a.Expr, lane: Lane, shift: int | None, ends: list[n.Expr]) -> a.Expr:
        """The slice stands where the Fortran has its counter, and takes that name if it is free."""
        b, terms = self.b, {term for end in ends for term in linear(end, False).terms}
        bounds = {term for end in (lane.start, lane.stop) for term in linear(end, False).terms}
        if b.lazy or not all(self._is_steady(term, b.effects.of(lane.loop).writes) for term in terms - bounds):
            return found
        name = shifted_name(lane.loop.var.symbol, shift) if shift is not None else plain(lane.loop.var.symbol)
        variable = b.temporary(found, name, f"at_{name}", kind="named")
        steady = all(isinstance(x, n.Var) and not x.symbol.part_of and self._is_steady(x, b.written) for x in terms)
        (b.invariants if steady else b.slices[lane.axis])[variable] = found
        return a.Ref(variable)

    def _is_steady(self, term: n.Expr, written: Container[n.Symbol]) -> bool:
        """Whether it can be worked out before the code that writes these, and outside any test that guards it."""
        if holds(term, n.Index, n.FunctionCall):
            return False
        # The variables of the planner's rewrites are in no effect of the procedure's own statements.
        return not any(
            x in written or x.optional or x.allocatable or may_be_absent(x) or (x.temporary and x not in self.b.written)
            for x in symbols(term)
        )

    def _positions(self, at: Axis, run: _Run) -> a.Expr:
        if at[0]:
            return _along(at, make.call("np.arange", self.b.sizes[at]))
        low = self.low(-at[1])
        start, stop = (build.subtract(end, low) for end in (run.start or low, run.stop or self.high(-at[1])))
        return _along(run.axis, counts(self.b, "np.arange", start, stop, run.step))


def view(b: Builder, expr: n.View) -> a.Expr:
    """Elements of an array in storage order, in the shape of a dummy."""
    base, offset = make.strong(b.value(references.with_padding(b, expr.base))), b.value(expr.offset)
    shape = make.group(b.value(size) if size else make.NONE for size in reversed(references.view_extents(b, expr)))
    found = make.call("ft.view", base, offset, shape, lanes=lane_counts(base))
    return make.typed(found, base.type, base.facts._replace(traced=base.traced or offset.traced), expr.rank, base.view)


def lane_counts(value: a.Expr) -> a.Expr | None:
    """How many lanes stand before its own axes, and how many after."""
    sides = [sum(axis[0] * side > 0 for axis in value.axes) for side in (-1, 1)]
    return make.group(map(make.literal, sides)) if any(sides) else None
