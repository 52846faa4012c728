"""Sequential loops that JAX compiles once: a scan for counted ones, and an iteration for open-ended ones."""

from fgpt.backends.arrays.axes import TRACED, Facts, union, without
from fgpt.backends.arrays.plan import steps as s
from fgpt.backends.arrays.plan import trips
from fgpt.backends.arrays.plan.context import TRACEABLE, may_be_absent
from fgpt.backends.arrays.plan.names import body_name, plain, shifted_name
from fgpt.backends.arrays.plan.planner import Planner
from fgpt.backends.arrays.plan.references import lower
from fgpt.backends.arrays.plan.rewrites import goes_on
from fgpt.backends.arrays.plan.slices import Position, Slices, Window, position
from fgpt.backends.arrays.plan.spans import Span
from fgpt.ir import build
from fgpt.ir import nodes as n
from fgpt.ir.affine import linear
from fgpt.ir.passes.derivatives.solvers import FixedPoint, Root, Underivable
from fgpt.ir.walk import root, statements

_FURTHEST = 3  # trips behind the one being written


def counted(p: Planner, loop: n.Do, span: Span, reason: str) -> None:
    slices = _find_slices(p, loop, linear(span.step).value)
    searching = loop.running and not slices.read and not slices.write
    if not span.inside and (searching or p.context.is_solved(p.procedure, loop)):
        iterate(p, loop, reason)
        return
    p.add(s.Decision, loop, "scan", reason)

    def run() -> None:
        p.facts = {**p.facts, **slices.facts(p.facts), loop.var.symbol: TRACED}
        with p.inside(scans=(*p.scope.scans, slices)):
            trips.counted_trip(p, loop, span, may_leave=False)
        for window in slices.write:
            whole = p.facts[window.array]
            lanes = union(whole.lanes, *(p.known(part).lanes for part in window.changed))
            if extra := without(lanes, (*p.owners(window.array), *whole.lanes)):
                p.block(f"the value of {window.array.name}", Facts(extra))
            for part in window.changed:
                p.conform(part, p.known(part)._replace(lanes=lanes))
            p.learn(window.array, whole._replace(lanes=lanes))

    kept = trips.kept(p, loop.body, trips.between_trips(p, loop))
    recurrent = p.context.loop_class(p.procedure, loop).variable
    name = body_name(
        "sweep" if (linear(span.step).value or 1) > 0 else "sweep_back", [recurrent, *slices.written, *kept]
    )
    carried = [symbol for symbol in kept if symbol not in slices.written]
    carry = trips.carry(p, loop, name, loop.body, carried, run, list(slices.written))
    p.add(s.Scan, loop, span.bounds, slices, carry)


def iterate(p: Planner, loop: n.Do | n.While, reason: str) -> None:
    """A counted loop must have fixed bounds here. Its counter is the same in all lanes."""
    p.add(s.Decision, loop, "iterate", reason)
    active, carried = p.flag(loop, "active", "active"), trips.kept(p, loop.body, trips.between_trips(p, loop))
    name = body_name("iterate", sorted(carried, key=lambda symbol: symbol.type.base is not n.Base.REAL))
    # After a STOP the values mean nothing, and might never let the loop end.
    unless_stopped = p.context.may_stop and isinstance(loop, n.While)

    def run() -> None:
        mask = active if p.known(active).lanes else None
        with p.masked(mask, p.live.after(loop)), p.inside(anchored=False, undecided=True):
            p.body(loop.body)
            if isinstance(loop, n.Do):
                p.define(loop.var.symbol, build.add(loop.var, loop.step), None)
            p.define(active, goes_on(loop), p.scope.mask, unless_stopped)

    if isinstance(loop, n.Do):
        p.define(loop.var.symbol, loop.start, None)
        carried.insert(0, loop.var.symbol)
    p.define(active, goes_on(loop), p.scope.mask, unless_stopped)
    carry = trips.carry(p, loop, name, loop.body, carried, run, [active])
    if isinstance(solver := p.context.solver(p.procedure, loop), Root | FixedPoint) and solver.entered:
        p.of(solver.entered)
    p.add(s.Iterate, loop, active, carry)
    p.drop(active)


def only_marks(p: Planner, loop: n.While) -> bool:
    """Whether it stands for the path that skips an implicit loop."""
    found = p.context.solver(p.procedure, loop)
    return isinstance(found, Underivable) and bool(found.inputs)


def refuse_derivative(p: Planner, loop: n.Do | n.While, compiled: bool) -> None:
    """After a search, unless it was `compiled` with its solution's derivative: any through it raises an error."""
    found = p.context.solver(p.procedure, loop)
    if found is None or (compiled and not isinstance(found, Underivable)):
        return
    if isinstance(found, FixedPoint) and not found.marked:
        return
    read = (found.inputs if isinstance(found, Underivable) else ()) or p.effects.of(loop).reads
    inputs = [x for x in read if x.type.base is n.Base.REAL and p.known(x).traced]
    written = [x for x in p.writes(loop) if x.type.base is n.Base.REAL and x in p.facts]
    results = [
        x for x in written if p.is_kept(x, p.live.after(loop)) and not (may_be_absent(x) or x in p.context.needed)
    ]
    if inputs and results:
        reason = found.obstacle if isinstance(found, Underivable) else "JAX cannot compile it as a loop"
        p.facts = {**p.facts, **{symbol: p.facts[symbol]._replace(traced=True) for symbol in results}}
        p.add(s.NoDerivative, loop, tuple(inputs), tuple(results), reason)


def _find_slices(p: Planner, loop: n.Do, step: int | None) -> Slices:
    slices, effect = Slices(loop.var.symbol), p.effects.of(loop)
    uses: dict[n.Symbol, dict[tuple[Position | None, bool], None]] = {}
    private: set[n.Symbol] = set()
    for stmt in statements(loop.body):
        private.update(p.context.loop_class(p.procedure, stmt).private if isinstance(stmt, n.Do) else ())
        for access in p.effects.accesses(stmt):
            if not access.symbol.rank or access.symbol.type.base not in TRACEABLE:
                continue
            expr = access.expr.base if isinstance(access.expr, n.View) else access.expr
            expr = expr and p.sliced(expr)
            key = position(expr, slices.counter)
            if key and isinstance(expr, n.Index):
                offset = key[1] - linear(lower(expr.base, key[0]), False)
                varies = key[1].symbols() & effect.writes.keys()
                key = None if varies or not all(p.of(x).fixed for x in (*key[1].terms, *offset.terms)) else key
            if (symbol := root(expr) or access.symbol).rank:
                uses.setdefault(symbol, {})[key, access.write] = None
    for symbol, found in uses.items():
        if symbol not in p.facts or symbol in effect.reshapes:
            continue
        reads, writes = ([key for key, write in found if write == wanted] for wanted in (False, True))
        if not writes:
            _add_reads(p, slices, symbol, [key for key in reads if key] if p.facts[symbol].traced else [])
        elif step and p.context.whole(symbol) not in private:
            _add_written(p, slices, symbol, writes, reads, step)
    return slices


def _add_reads(p: Planner, slices: Slices, array: n.Symbol, keys: list[Position]) -> None:
    slices.read += [Window(array, *key, (_slice(p, slices, array, key),)) for key in dict.fromkeys(keys)]


def _add_written(
    p: Planner, slices: Slices, array: n.Symbol, writes: list[Position | None], reads: list[Position | None], step: int
) -> None:
    leading = max(writes, key=lambda key: key[1].constant * step if key else 0)
    if leading is None:
        return
    dimension, offset = leading
    gaps = [(offset - key[1]).value if key and key[0] == dimension else None for key in (*reads, *writes)]
    if any(gap is None or gap % step or gap // step > _FURTHEST for gap in gaps):
        return
    lags = [(gap or 0) // step for gap in gaps]
    # A slice that is ahead of the sweep still has the value from before the loop.
    _add_reads(p, slices, array, [(dimension, offset - lag * step) for lag in lags if lag < 0])
    behind = [_slice(p, slices, array, (dimension, offset - lag * step)) for lag in range(max([0, *lags]) + 1)]
    slices.write.append(Window(array, dimension, offset, tuple(behind), revises=len(writes) > 1))
    slices.written[array] = slices.write[-1].changed


def _slice(p: Planner, slices: Slices, array: n.Symbol, key: Position) -> n.Symbol:
    dimension, offset = key
    dims = tuple(
        n.Dim(dim.lower or build.ONE, None if array.changing_bounds else dim.upper)
        for axis, dim in enumerate(array.dims)
        if axis != dimension
    )
    name = f"{plain(array)}_{shifted_name(slices.counter, offset.value)}"
    symbol = slices.arrays.setdefault(array, {})[key] = p.context.variable(
        (array, slices.counter, key), name, array.type, dims
    )
    p.context.slices[symbol] = array, dimension
    return symbol
