"""Tells the run-time support about a loop that is differentiated at its solution, or cannot be differentiated."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace

from fgpt.backends.arrays import code as c
from fgpt.backends.arrays import expressions, statements
from fgpt.backends.arrays import values as v
from fgpt.backends.arrays.frame import Frame
from fgpt.backends.python import literals
from fgpt.ir import nodes as n
from fgpt.ir.passes.derivatives.solvers import FixedPoint, Root, Underivable
from fgpt.ir.walk import symbols


def is_solved(frame: Frame, loop: n.Do | n.While) -> bool:
    return isinstance(frame.unit.solver(frame, loop), Root | FixedPoint)


def only_marks(frame: Frame, loop: n.While) -> bool:
    """Whether it stands for the path that skips an implicit loop."""
    found = frame.unit.solver(frame, loop)
    return isinstance(found, Underivable) and bool(found.inputs)


def solver(frame: Frame, loop: n.Do | n.While, carried: Sequence[n.Symbol]) -> c.Code | None:
    """The argument of `ft.iterate` that says how the loop finds its solution."""

    def places(chosen: Iterable[n.Symbol]) -> c.Code | None:
        for levels in frame.levels:
            chosen = [part for symbol in chosen for part in levels.written.get(symbol, (symbol,))]
        found = [c.text(carried.index(symbol)) for symbol in dict.fromkeys(chosen) if symbol in carried]
        return c.group(found) if found else None

    match found := frame.unit.solver(frame, loop):
        case Root(points, residuals, extremum):
            kind = c.text(True) if extremum else None
            return c.call(
                "ft.Root",
                points=places(points) or c.group([]),
                residuals=places(residuals) or c.group([]),
                extremum=kind,
            )
        case FixedPoint():
            tested = symbols(loop.condition if isinstance(loop, n.While) else loop.running)
            entered = v.both(frame.mask, expressions.value(frame, found.entered))
            entered = frame.widened(entered, frame.facts[frame.unit.flag(loop)].lanes)
            return c.call(
                "ft.FixedPoint",
                marked=None if found.marked else c.text(False),
                settled=found.settled and c.text(carried.index(found.settled)),
                entered=entered.code if isinstance(loop, n.While) else None,
                doubtful=c.text(True) if found.doubtful else None,
                flags=places(s for s in (*found.flags, *tested) if s.type.base is n.Base.LOGICAL),
                solution=places(found.solution),
                residual=places(found.residual),
                sweeps=c.text(2) if found.alternating else None,
            )
    return None


def refuse_derivative(frame: Frame, loop: n.Do | n.While, compiled: bool) -> None:
    """After a search, unless it was `compiled` with its solution's derivative: any through it raises an error."""
    found = frame.unit.solver(frame, loop)
    if found is None or (compiled and not isinstance(found, Underivable)):
        return
    if isinstance(found, FixedPoint) and not found.marked:
        return
    given = found.inputs if isinstance(found, Underivable) else ()

    def reals(chosen: Iterable[n.Symbol]) -> list[n.Symbol]:
        return [s for s in chosen if s.type.base is n.Base.REAL and s in frame.facts]

    inputs = [frame.peek(s) for s in reals(given or frame.effects.of(loop).reads) if frame.facts[s].traced]
    results = [s for s in reals(frame.writes(loop)) if frame.is_kept(s, frame.live.after(loop))]
    results = [s for s in results if frame.peek(s).text == frame.name(s) and s not in frame.unit.needed]
    if not inputs or not results:
        return
    obstacle = found.obstacle if isinstance(found, Underivable) else "JAX cannot compile it as a loop"
    message = c.text(literals.string(Underivable.message(statements.site(loop.pos), obstacle)))
    mask = c.call("jnp.any", frame.mask.code) if frame.mask else c.text(True)
    frame.facts |= {symbol: replace(frame.facts[symbol], traced=True) for symbol in results}
    names = tuple(c.name(frame.name(symbol)) for symbol in results)
    frame.out.append(
        c.Line(c.call("ft.underivable", message, mask, c.listed(inputs, "[", "]"), *names), names, unpack=True)
    )
