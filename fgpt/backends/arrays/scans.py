"""Sequential loops that JAX compiles: `ft.scan` for counted ones, and `ft.iterate` for open-ended ones."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from fgpt.backends.arrays import carries, expressions, implicit, loops, statements
from fgpt.backends.arrays import code as c
from fgpt.backends.arrays import values as v
from fgpt.backends.arrays.frame import Frame
from fgpt.backends.arrays.levels import Level, find_levels
from fgpt.backends.arrays.values import Facts, Value
from fgpt.backends.python import literals
from fgpt.ir import build
from fgpt.ir import nodes as n
from fgpt.ir.affine import linear

if TYPE_CHECKING:
    from fgpt.backends.arrays.loops import Span


def counted(frame: Frame, loop: n.Do, span: Span) -> None:
    levels = find_levels(frame, loop, linear(span.step).value)
    searching = loop.running and not levels.read and not levels.write
    if not span.inside and (searching or implicit.is_solved(frame, loop)):
        iterate(frame, loop)
        return
    kept = carries.kept(frame, loop.body, loops.at_head(frame, loop))
    carry = carries.Carry(frame, loop.body, [symbol for symbol in kept if symbol not in levels.written])

    def run() -> None:
        frame.facts[loop.var.symbol] = Facts(traced=True)
        for level in (*levels.read, *levels.write):
            whole = frame.facts[level.array]
            padded = whole.padded and level.dimension != level.array.rank - 1
            frame.facts |= dict.fromkeys(level.slices, Facts(whole.lanes, True, padded=padded))
        with frame.using(levels=(*frame.levels, levels)):
            loops.trip(frame, loop, span, may_break=False)
        for level in levels.write:
            whole = frame.facts[level.array]
            lanes = v.union(whole.lanes, *(frame.facts[part].lanes for part in level.changed))
            if extra := set(lanes) - set(frame.owners(level.array)) - set(whole.lanes):
                raise v.Varies(f"the value of {level.array.name}", lanes=v.union(extra))
            for part in level.changed:
                frame.conform(part, replace(frame.facts[part], lanes=lanes))
            frame.facts[level.array] = replace(whole, lanes=lanes)

    steps = span.steps(frame)
    suite = carry.settle(loop, run, list(levels.written), certain=True)
    counter = frame.name(loop.var.symbol)
    if loop.var.type != n.INTEGER:
        suite = (c.Line(v.cast(c.name(counter), loop.var.type), (c.name(counter),)), *suite)
    name = frame.fresh(f"over_{counter}", ("body", id(loop)))
    slices = [frame.name(symbol) for level in (*levels.read, *levels.write) for symbol in level.slices]
    changed = [c.name(frame.name(symbol)) for level in levels.write for symbol in level.changed]
    carry.define(name, [counter], slices, suite, [], changed)
    read, write = (
        c.listed([_level(frame, x) for x in part], "[", "]") if part else None for part in (levels.read, levels.write)
    )
    values = [c.group(carry.values())] if carry.values() else []
    flag = loop.running.symbol if isinstance(loop.running, n.Var) else None
    running = c.text(carry.symbols.index(flag)) if flag and flag in carry.symbols else None
    code = c.call("ft.scan", c.name(name), steps, *values, read=read, write=write, running=running)
    carry.call(code, list(levels.written))


def _level(frame: Frame, level: Level) -> c.Code:
    low = level.array.dims[level.dimension].lower or build.ONE
    offset = expressions.value(frame, build.subtract(level.offset.expr(), low)).code
    axis, behind = frame.stored(level.array).axes.index(v.own(level.dimension)), len(level.slices) - 1
    return c.call(
        "ft.Level",
        frame.peek(level.array),
        offset,
        axis=c.text(axis) if axis else None,
        behind=c.text(behind) if behind else None,
        revises=c.text(True) if level.revises else None,
    )


def iterate(frame: Frame, loop: n.Do | n.While) -> None:
    """A counted loop must have fixed bounds here. Its counter is the same in all lanes."""
    active, directives = frame.unit.flag(loop), frame.unit.directives(loop)
    carry = carries.Carry(frame, loop.body, carries.kept(frame, loop.body, loops.at_head(frame, loop)))
    counter = loop.var.symbol if isinstance(loop, n.Do) else None

    def test(mask: Value | None) -> None:
        found = v.both(mask, expressions.value(frame, _condition(loop)))
        if frame.unit.may_stop and not counter:
            # After a STOP the values mean nothing, and might never let the loop end.
            found = v.both(found, Value(c.call("ft.running", c.name("m.stop")), n.LOGICAL, traced=True))
        frame.bind(frame.name(active), found.code)
        frame.facts[active] = Facts(found.lanes, found.traced)

    def run() -> None:
        mask = frame.stored(active) if frame.facts[active].lanes else None
        with frame.masked(mask, frame.live.after(loop)):
            statements.body(frame, loop.body)
            if isinstance(loop, n.Do):
                frame.bind(frame.name(loop.var.symbol), expressions.value(frame, build.add(loop.var, loop.step)).code)
            test(mask)

    limit = None
    if isinstance(loop, n.Do):
        frame.bind(frame.name(loop.var.symbol), v.strong(expressions.value(frame, loop.start)).code)
        frame.facts[loop.var.symbol] = Facts()
        carry.symbols.insert(0, loop.var.symbol)
        limit = expressions.value(frame, build.at_least_zero(build.trips(loop.start, loop.stop, loop.step))).code
    test(frame.mask)
    suite = carry.settle(loop, run, [active])
    name, flag = frame.fresh("trip", ("body", id(loop)), numbered=True), c.name(frame.name(active))
    carry.define(name, [flag.text], [], suite, [flag], [])
    bound = directives.max_iterations or frame.unit.options.max_iterations
    solver = implicit.solver(frame, loop, carry.symbols)
    keywords = {
        "site": None if limit and not solver else c.text(literals.string(statements.site(loop.pos))),
        "limit": limit,
        "bound": None if limit or bound == 4096 else c.text(bound),
        "solver": solver,
    }
    carry.call(c.call("ft.iterate", c.name(name), flag, *carry.values(), **keywords), [])
    del frame.facts[active]


def _condition(loop: n.Do | n.While) -> n.Expr:
    if isinstance(loop, n.While):
        return loop.condition
    return build.connect("and", [*filter(None, [loop.running]), within(loop, loop.var)])


def within(loop: n.Do, counter: n.Expr) -> n.Expr:
    """Whether the counter has not yet passed the loop's end."""
    step = linear(loop.step).value
    if step is not None:
        return n.Binary("<=" if step > 0 else ">=", counter, loop.stop)
    rising = build.binary(">", loop.step, 0)
    return n.Intrinsic(
        "merge", (n.Binary("<=", counter, loop.stop), n.Binary(">=", counter, loop.stop), rising), n.LOGICAL, 0
    )
