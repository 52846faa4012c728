"""Loops, and the bodies that JAX traces as functions."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from fgpt.backends.arrays import make
from fgpt.backends.arrays import nodes as a
from fgpt.backends.arrays.axes import TRACED, own
from fgpt.backends.arrays.build.builder import Builder
from fgpt.backends.arrays.build.faults import STOPPED, for_trips
from fgpt.backends.arrays.build.references import counts
from fgpt.backends.arrays.plan import steps as s
from fgpt.backends.arrays.plan.context import may_be_absent
from fgpt.backends.arrays.plan.references import lower
from fgpt.backends.arrays.plan.slices import Window
from fgpt.backends.arrays.plan.storage import is_allocated_early
from fgpt.backends.arrays.plan.texts import is_deferred
from fgpt.ir import build
from fgpt.ir import nodes as n
from fgpt.ir.affine import linear
from fgpt.ir.passes.derivatives.solvers import FixedPoint, Root, Underivable
from fgpt.ir.walk import find, symbols

_HELD = make.member(make.MODEL, "_held")
_USUAL_BOUND = 4096  # the default of `ft.iterate`


def vector(b: Builder, step: s.Vector) -> None:
    lane, counter, order = step.lane, step.lane.loop.var, step.inside.order
    b.sizes[lane.axis], b.slices[lane.axis] = b.length(build.trips(lane.start, lane.stop, lane.step)), {}
    values = counts(b, "np.arange", lane.start, lane.stop, lane.step, dtype=make.dtype(counter.type))
    b.bind(counter.symbol, replace(values, type=counter.type, axes=(lane.axis,)))
    if order.trips == (lane.axis,):
        for_trips(b, "ft.hold_faults", b.sizes[lane.axis], lane.loop)
    body = b.suite(step.body)
    b.out += [a.Bind((a.Ref(variable),), value) for variable, value in b.slices[lane.axis].items()]
    if not order.held:
        b.out += body
        return
    actions = b.effects.of(lane.loop).actions if not step.scope.axes else set()
    place, cut = make.flag(step.inside.axes.index(lane.axis)), make.flag({"stop", "iterate"} <= actions)
    b.emit(make.action("ft.hold_output", axis=place, backwards=make.flag(order.nest[-1][1]), cut=cut))
    b.out += body
    b.emit(make.action("ft.release_output", stops=make.flag("stop" in actions)))


def first_point(b: Builder, symbol: n.Symbol) -> None:
    axes = b.scope.axes
    places = tuple(~axes.index(axis) if backwards else axes.index(axis) for axis, backwards in b.scope.order.nest)
    given = [make.group(map(make.literal, places))] * (places != tuple(range(len(places))))
    b.bind(symbol, make.like(make.call("ft.first_point", b.all_points(), *given), b.all_points()))


@contextmanager
def _counting(b: Builder, loop: n.Do, bounds: tuple[n.Expr, n.Expr, n.Expr]) -> Iterator[tuple[a.Expr, a.Suite]]:
    """Gives the range of the counter, and what must come first in a trip."""
    symbol, shift = loop.var.symbol, int(_serves_subscripts(b, loop))
    steps = counts(b, "range", build.subtract(bounds[0], shift), build.subtract(bounds[1], shift), bounds[2])
    counter = a.Ref(b.variable(symbol), type=symbol.type)
    b.from_zero |= {symbol} if shift else set()
    yield steps, () if symbol.type == n.INTEGER else (a.Bind((counter,), make.cast(counter, symbol.type)),)
    b.from_zero.discard(symbol)


def _serves_subscripts(b: Builder, loop: n.Do) -> bool:
    """Whether the counter mostly picks elements of arrays that count from 1. Then it counts from 0, as they now do."""
    symbol, balance = loop.var.symbol, 0
    for node in find(loop.body, n.Var, n.Index):
        if isinstance(node, n.Var):
            balance -= node.symbol is symbol
        elif isinstance(node, n.Index):
            for dimension, subscript in enumerate(node.subscripts):
                if isinstance(subscript, n.Expr) and not subscript.rank and linear(subscript).terms.get(loop.var) == 1:
                    balance += 2 * (linear(lower(node.base, dimension)).value == 1)
    return balance > 0 and symbol.type == n.INTEGER and symbol not in b.effects.of(loop.body).writes


def repeat(b: Builder, step: s.Repeat) -> None:
    if not isinstance(step.loop, n.Do) or not step.bounds:
        b.out.append(a.Loop(make.TRUE, b.suite(step.body)))
        return
    with _counting(b, step.loop, step.bounds) as (steps, first):
        counter = a.Ref(b.variable(step.loop.var.symbol), type=step.loop.var.type)
        b.out.append(a.Loop(steps, b.suite(step.body, first), counter))


def _carried(b: Builder, symbol: n.Symbol) -> a.Expr:
    """A variable as it enters or leaves a traced body, where assignment can neither allocate nor resize it."""
    value = b.peek(symbol)
    if is_deferred(symbol):
        return make.like(make.call("ft.with_room", value), value)
    if is_allocated_early(b, symbol):
        zero = b.spread(make.strong(make.zero(symbol.type)), value.facts.lanes)
        return make.choice(make.is_none(value), zero, value)
    return value


class _Traced:
    """A body as a function of the variables that pass through it."""

    def __init__(self, b: Builder, step: s.Skip | s.Scan | s.Iterate) -> None:
        self.b, self.step, self.carry = b, step, step.carry
        hidden = [(STOPPED, "stopped")] * step.carry.stops + [(_HELD, "held")] * step.carry.holds
        self.hidden = {member: a.Ref(b.temporary(name, name, kind="named")) for member, name in hidden}
        self.values = [*(_carried(b, symbol) for symbol in self.carry.symbols), *self.hidden]

    def define(
        self, first: Sequence[n.Symbol], slices: Sequence[n.Symbol], results: Sequence[n.Symbol], start: a.Suite = ()
    ) -> a.Expr:
        """`first` and `slices` are its parameters before and after the carry. `results` stand in the same way."""
        b, step, symbols = self.b, self.step, self.carry.symbols
        parameters = [b.place(symbol, own=True) for symbol in (*first, *symbols)]
        parameters += [*self.hidden.values(), *(b.place(symbol) for symbol in slices)]
        ends = [b.place(symbol) for symbol in results]
        returned = [*ends, *self.values] if isinstance(step, s.Iterate) else [*self.values, *ends]
        with b.collecting() as entry:
            for symbol in symbols:
                b.poke(symbol, b.place(symbol, own=True))
            for member, parameter in self.hidden.items():
                b.emit(parameter, member)
        body = (*b.suite(self.carry.body, (*entry, *start)), a.Jump("return", make.group(returned)))
        b.scope, b.facts = step.scope, step.facts
        pos = None if isinstance(step, s.Skip) else step.loop.pos
        title = f"{' '.join(pos.text.split())} ({pos.site})" if pos and pos.line else ""
        variable = a.Variable((self.carry.name,), "named")
        b.out.append(a.Def(variable, tuple(x for x in parameters if isinstance(x, a.Ref)), body, title))
        return a.Ref(variable)

    def run(self, call: a.Expr, arrays: Sequence[n.Symbol] = ()) -> None:
        """The call gives back the carry, and then `arrays`."""
        b, count = self.b, len(self.carry.symbols)
        symbols = [*self.carry.symbols, *arrays]
        targets = [b.place(symbol, own=may_be_absent(symbol)) for symbol in symbols]
        b.out.append(a.Bind((*targets[:count], *self.hidden, *targets[count:]), call, unpack=True))
        for symbol, target in zip(symbols, targets, strict=True):
            b.poke(symbol, target)


def skip(b: Builder, step: s.Skip) -> None:
    traced, mask = _Traced(b, step), b.active
    assert mask
    traced.run(make.action("ft.when", mask, traced.define((), (), ()), *traced.values))


def scan(b: Builder, step: s.Scan) -> None:
    traced, loop, slices = _Traced(b, step), step.loop, step.slices
    reads: dict[tuple[n.Symbol, int], list[Window]] = {}
    for window in slices.read:
        reads.setdefault((window.array, window.dimension), []).append(window)
    parts = [part for windows in (*reads.values(), slices.write) for window in windows for part in window.slices]
    with _counting(b, loop, step.bounds) as (steps, first):
        shift, stride = int(loop.var.symbol in b.from_zero), linear(step.bounds[2]).value or 0
        read = [_slices(b, windows, shift, stride) for windows in reads.values()]
        write = [_slices(b, [window], shift, stride) for window in slices.write]
        between = _between(b, step, shift) if abs(stride) == 1 else None
        b.facts = {**b.facts, **slices.facts(b.facts), loop.var.symbol: TRACED}
        body = traced.define([loop.var.symbol], parts, [x for window in slices.write for x in window.changed], first)
    flag = loop.running.symbol if isinstance(loop.running, n.Var) else None
    keywords = {
        "read": make.listed(read) if read else None,
        "write": make.listed(write) if write else None,
        "running": make.literal(step.carry.symbols.index(flag)) if flag and flag in step.carry.symbols else None,
        "between": between,
    }
    carried = [make.group(traced.values)] if traced.values else []
    traced.run(make.action("ft.scan", body, steps, *carried, **keywords), list(slices.written))


def _between(b: Builder, step: s.Scan, shift: int) -> a.Expr | None:
    """The loop's own bounds, if the data chooses them. Points that are not active ask for no trips."""
    own = step.loop.start, step.loop.stop
    if own == step.bounds[:2] or step.carry.holds:
        return None
    ends = []
    for end, other in zip(own, step.bounds[1::-1], strict=True):
        value = b.value(build.subtract(end, shift))
        if b.active and value.axes:
            value = make.where(b.active, value, b.value(build.subtract(other, shift)))
        ends.append(value)
    return make.group(ends)


def _slices(b: Builder, windows: list[Window], shift: int, stride: int) -> a.Expr:
    """An argument of `ft.scan`. The array alone stands for its slice at the counter, along its first axis."""
    window = windows[0]
    array, low = b.peek(window.array), linear(lower(n.Var(window.array), window.dimension), False)
    offsets = [each.offset - low + shift - lag * stride for each in windows for lag in range(len(each.slices))]
    axis = array.axes.index(own(window.dimension))
    if [offset.value for offset in offsets] == [0] and not axis and not window.revises:
        return array
    given = (b.value(offset.expr()) for offset in offsets)
    return make.call("ft.slices", array, *given, axis=make.flag(axis), revises=make.flag(window.revises))


def iterate(b: Builder, step: s.Iterate) -> None:
    traced, loop = _Traced(b, step), step.loop
    limit = (
        b.value(build.at_least_zero(build.trips(loop.start, loop.stop, loop.step))) if isinstance(loop, n.Do) else None
    )
    body, solver = traced.define([step.active], (), [step.active]), _solver(b, step)
    bound = b.context.directives(loop).max_iterations or b.context.options.max_iterations
    keywords = {
        "site": None if limit and not solver else make.literal(loop.pos.site),
        "limit": limit,
        "bound": None if limit or bound == _USUAL_BOUND else make.literal(bound),
        "solver": solver,
    }
    traced.run(make.action("ft.iterate", body, b.stored(step.active), *traced.values, **keywords))


def _solver(b: Builder, step: s.Iterate) -> a.Expr | None:
    """The argument of `ft.iterate` that says how the loop finds its solution."""
    loop, carried = step.loop, step.carry.symbols

    def places(chosen: Iterable[n.Symbol]) -> a.Expr | None:
        found = [make.literal(carried.index(x)) for x in dict.fromkeys(b.in_slices(list(chosen))) if x in carried]
        return make.group(found) if found else None

    def entering(condition: n.Expr | None) -> a.Expr | None:
        if not condition or not isinstance(loop, n.While):
            return None
        return b.spread(make.both(b.active, b.value(condition)), b.known(step.active).lanes)

    match found := b.context.solver(b.procedure, loop):
        case Root(points, residuals, extremum, entered):
            both = {"points": places(points) or make.group([]), "residuals": places(residuals) or make.group([])}
            return make.call("ft.Root", **both, extremum=make.flag(bool(extremum)), entered=entering(entered))
        case FixedPoint():
            tested = symbols(loop.condition if isinstance(loop, n.While) else loop.running)
            return make.call(
                "ft.FixedPoint",
                marked=None if found.marked else make.literal(False),
                settled=found.settled and make.literal(carried.index(found.settled)),
                entered=entering(found.entered),
                doubtful=make.flag(bool(found.doubtful)),
                flags=places(symbol for symbol in (*found.flags, *tested) if symbol.type.base is n.Base.LOGICAL),
                solution=places(found.solution),
                residual=places(found.residual),
                sweeps=make.literal(2) if found.alternating else None,
                unknowns=places(found.unknowns),
                tolerance=make.literal(float(f"{found.tolerance:.2g}")) if found.tolerance else None,
                unmet=found.unmet and make.literal(carried.index(found.unmet)),
            )
    return None


def no_derivative(b: Builder, step: s.NoDerivative) -> None:
    message = make.literal(Underivable.message(step.loop.pos.site, step.reason))
    mask = make.call("jnp.any", b.active) if b.active else make.TRUE
    results, inputs = tuple(map(b.place, step.results)), make.listed(map(b.peek, step.inputs))
    b.out.append(a.Bind(results, make.action("ft.underivable", message, mask, inputs, *results), unpack=True))
