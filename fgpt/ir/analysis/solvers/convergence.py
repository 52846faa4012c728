"""What a loop that converges is made of: its tests for convergence, and a residual that it updates."""

from collections.abc import Iterable, Mapping
from functools import cache, partial, reduce
from itertools import takewhile
from operator import or_

import numpy as np

from fgpt.ir import build, constants
from fgpt.ir import nodes as n
from fgpt.ir.analysis.effects import Effects
from fgpt.ir.analysis.solvers.sampling import Samples, close
from fgpt.ir.analysis.solvers.trip import BY_TRIP, COMPARED, Cell, Trip, Value, behind
from fgpt.ir.walk import jumps_out, root, statements, symbols

_LOOSEST = 1e-3  # a larger tolerance may be a threshold of the physics
_TIGHT = 1e-6  # with a larger one, small changes of the inputs leave the number of trips as it is


def is_size(trip: Trip, value: Value, seen: frozenset[Cell] = frozenset()) -> bool:
    """Whether it measures something that changes in the loop, as an absolute value or a sum of squares does."""
    operands = value.operands
    if value.cell:
        return value.cell in trip.ends.keys() - seen and is_size(trip, trip.ends[value.cell], seen | {value.cell})
    if not value.changes:
        return False
    if value.op == "abs" or value.name == "norm2" or (value.op == "**" and operands[1].number == 2):
        return True
    if value.op == "*" or value.name == "dot_product":
        return operands[0] is operands[1]
    if value.op in ("choice", "also"):
        return any(is_size(trip, leaf, seen) for leaf in value.leaves())
    if value.op in ("sqrt", "/") or value.name in ("sum", "maxval"):
        return is_size(trip, operands[0], seen)
    return value.op in ("+", "max") and any(is_size(trip, operand, seen) for operand in operands)


def _exit_tests(trip: Trip) -> list[Value]:
    """The comparisons of reals that change, which decide whether the loop goes on."""
    flags = [trip.ends[value.cell] for value in behind(trip.exits) if value.cell in trip.ends and not value.real]
    tests = [value for value in behind([*trip.exits, *flags]) if value.op == "test" and value.operands[0].real]
    inner = {value for test in tests for value in behind(test.operands)}
    return [test for test in tests if test.changes and test not in inner]


def tolerances(trip: Trip) -> list[Value]:
    """What sizes must fall below to end the loop. Empty if another real can end it, as a clock does."""
    found = []
    for test in _exit_tests(trip):
        others = [side for side in test.operands if not is_size(trip, side)]
        if len(others) != 1:
            return []
        found += others
    return found if trip.carried else []


def tests_residual_first(trip: Trip, points: Iterable[Cell]) -> bool:
    """Whether a search takes no trip if a size is small, other than that of its bracket."""
    closed = Samples(dict.fromkeys(points, 1.37))
    tests = (value for value in behind(trip.exits[: isinstance(trip.loop, n.While)]) if value.op == "test")
    return any(is_size(trip, side) and closed[side].all() for test in tests for side in test.operands)


def has_clock(trip: Trip) -> bool:
    """Whether it ends when a real that grows by the same step on every trip gets far enough. It has no fixed point."""
    others = trip.mask(trip.carried)
    for cell in trip.carried:
        end, start, bit = trip.ends[cell], trip.starts[cell], trip.bits[cell]
        if end.smooth & others == bit and any(test.smooth & others == bit for test in _exit_tests(trip)):
            first, second = (each[end] - each[start] for each in (Samples(), Samples({cell: 0.77})))
            if first.all() and close(first, second, 1e-6).all():
                return len(_exit_tests(trip)) == 1
    return False


def widest_tolerance(trip: Trip, given: Mapping[n.Symbol, float]) -> float:
    """`given` has the greatest values of the procedure's arguments, where its callers show them."""
    samples = Samples({(symbol, ()): value for symbol, value in given.items()})
    limits = (np.inf if limit.changes else abs(samples[limit]).max() for limit in tolerances(trip))
    return float(max(limits, default=np.inf))


def may_rest(trip: Trip, widest: float) -> bool:
    """Whether it may stand for its limit, and stop long before its derivative has converged. Only a run can tell."""
    if not tolerances(trip):
        return False
    loop, sought = trip.loop, unknowns(trip)
    if len(sought) > 1 and _uses_up_a_span(trip):
        return False
    if any(end.real and end.sources & BY_TRIP for end in trip.ends.values()):  # it goes over levels or terms
        return False
    if is_krylov(trip):
        return True
    if widest > _LOOSEST or all(_only_shrinks(trip, cell) for cell in sought):
        return False
    earlier = takewhile(lambda stmt: stmt is not loop, statements(trip.procedure.body))
    values = {root(stmt.target): stmt.value for stmt in earlier if isinstance(stmt, n.Assign)}
    condition = loop.condition if isinstance(loop, n.While) else build.TRUE
    tested = [s for s in symbols(condition) if s.type.base is not n.Base.INTEGER and (s, ()) in trip.ends]
    set_up = [s for s in tested if (s, ()) not in sought]
    primed = condition == build.TRUE or any(constants.evaluate(values.get(s)) is not None for s in set_up)
    coupled = any(cell[0].rank and not trip.element(cell) for cell in trip.carried)
    # A first guess that is a number is the solution only by chance, unless it is 0 or 1.
    cold = all(not s.rank and abs(constants.evaluate(values.get(s)) or 0) not in (0, 1) for s, _ in trip.carried)
    if isinstance(loop, n.While) and (coupled or not (primed or cold)):
        return True
    return widest <= _TIGHT and not cold and not (_updates_first(trip) and _is_newton(trip))


def unknowns(trip: Trip) -> list[Cell]:
    """The cells that each trip works out anew from their own values. The others only follow these."""

    def sources(cell: Cell) -> int:
        return reduce(or_, (leaf.smooth for leaf in trip.ends[cell].leaves() if leaf.cell != cell), 0)

    direct = [cell for cell in trip.handed_on if sources(cell) & trip.bits[cell]]
    others = [cell for cell in trip.handed_on if cell not in direct]

    def comes_back(cell: Cell) -> bool:
        found = sources(cell)
        for _ in others:
            found |= reduce(or_, (sources(other) for other in others if found & trip.bits[other]), 0)
        return bool(found & trip.bits[cell])

    return [*direct, *filter(comes_back, others)]


def _only_shrinks(trip: Trip, cell: Cell) -> bool:
    """Whether a scalar is only scaled, as a step is until it is short enough. Nobody iterates to find zero."""
    samples, start, end = Samples(), trip.starts[cell], trip.ends[cell]
    scaled = samples.varied({cell: 2 * samples[start]})[end] == 2 * samples[end]
    return (not cell[0].rank or bool(trip.element(cell))) and bool((scaled & np.isfinite(samples[end])).all())


def is_krylov(trip: Trip) -> bool:
    """Whether it updates arrays for its solution and its residual by a quotient, as no time step does."""
    solution, residual = updated_residual(trip)
    values = behind([end for cell, end in trip.ends.items() if cell[0] in solution], smooth=True)
    has_quotient = any(value.op == "/" and all(side.changes for side in value.operands) for value in values)
    return has_quotient and all(symbol.rank for symbol in (*solution, *residual))


def _uses_up_a_span(trip: Trip) -> bool:
    """Whether it ends when its own steps add up to a given amount, as substeps do whose last one is cut to fit.

    A run would find that its test does not wait for the other unknowns, but that check is slow to compile.
    """

    def is_rest(value: Value, clock: Cell, first: bool = True) -> bool:
        """Whether it is what is left of the span, or a measure of that."""
        changing = [operand for operand in value.operands if operand.changes]
        if value in (trip.starts[clock], trip.ends[clock]):
            return True
        if value.cell in trip.ends:
            return first and is_rest(trip.ends[value.cell], clock, False)
        if value.op in ("abs", "min", "max", "also") or value.name in ("sum", "maxval"):
            return any(is_rest(operand, clock, first) for operand in changing[: 1 if value.op == "also" else None])
        return value.op in ("+", "-", "/") and len(changing) == 1 and is_rest(changing[0], clock, first)

    def is_cut_to_fit(value: Value, clock: Cell) -> bool:
        if value.op == "/":  # the rest is shared among a whole number of steps
            rest, count = value.operands
            return count.changes and not count.smooth and is_rest(rest, clock)
        options = value.operands if value.op == "min" else value.leaves() if value.op == "choice" else ()
        return any(is_rest(option, clock) for option in options) and not _adds_to(value, trip.starts[clock])

    return any(
        any(is_rest(side, cell) for test in _exit_tests(trip) for side in test.operands)
        and any(is_cut_to_fit(value, cell) for value in behind(trip.ends.values(), smooth=True))
        for cell in trip.carried
        if _adds_to(trip.ends[cell], trip.starts[cell])
    )


def _updates_first(trip: Trip) -> bool:
    """Whether a trip sets its unknowns before it can be left."""
    before = tuple(takewhile(lambda stmt: not jumps_out([stmt]), trip.loop.body))
    return {cell[0] for cell in trip.carried} <= trip.effects.of(before).writes.keys()


def _is_newton(trip: Trip) -> bool:
    """Whether each step is a function over its own slope, so that one trip gives the solution's derivative."""
    samples, step = Samples(), 1e-7

    def has_quotient(cell: Cell) -> bool:
        varied = samples.varied({cell: samples[trip.starts[cell]] + step})
        quotients = (value.operands for value in behind([trip.ends[cell]], smooth=True) if value.op == "/")
        slopes = ((abs(varied[top] - samples[top]) / step, abs(samples[bottom])) for top, bottom in quotients)
        return any(close(slope, bottom, 1e-4).mean() > 0.9 for slope, bottom in slopes)

    return all(has_quotient(cell) for cell in trip.carried if trip.ends[cell].smooth & trip.bits[cell])


def greatest_given(procedure: n.Procedure, effects: Effects) -> dict[n.Symbol, float]:
    """The real scalar arguments for which every caller gives a constant, each with the largest magnitude."""
    reals = [s for s in procedure.args if s.type.base is n.Base.REAL and not s.rank]
    reals = [s for s in reals if s not in effects.procedure(procedure).writes]
    if not reals or procedure.key in (*effects.program.entries, *effects.recursive):
        return {}
    found = dict.fromkeys(reals, 0.0)
    for caller in (effects.program.procedures[key] for key, called in effects.calls.items() if procedure.key in called):
        outer = cache(partial(greatest_given, caller, effects))
        for formal, actual in (pair for pair in effects.arguments(caller.body) if pair[0] in found):
            value = constants.evaluate(actual)
            if value is None and isinstance(actual, n.Var) and actual.symbol in caller.args:
                value = outer().get(actual.symbol)
            found[formal] = max(found[formal], np.inf if value is None else float(np.max(np.abs(value), initial=0)))
    return {symbol: value for symbol, value in found.items() if 0 < value < np.inf}


def gates(trip: Trip) -> list[tuple[n.Expr, bool]]:
    """The comparisons that leave an unknown as it is once it has converged, and the outcome that lets it move."""
    samples, found = Samples(), []
    steered = [cell for cell in trip.carried if trip.ends[cell].sources & COMPARED]
    for test in behind(trip.ends[cell] for cell in steered):
        sizes = [is_size(trip, side) for side in test.operands] if test.op == "test" else []
        if sum(sizes) != 1 or not test.site:
            continue
        large = (samples[test] != 0) == sizes[0]
        stays = [samples[trip.ends[cell]] == samples[trip.starts[cell]] for cell in steered]
        if any(each[~large].all() and not each[large].all() for each in stays):
            found.append((test.site.expr, sizes[0]))
    return found


def flags(trip: Trip) -> list[n.Symbol]:
    """The logical variables that note which points have converged."""
    return [c[0] for c, end in trip.ends.items() if c[0].type.base is n.Base.LOGICAL and end.sources & COMPARED]


def alternates(trip: Trip) -> bool:
    """Whether an integer that it carries, such as a colour or a time level, bears on the unknowns."""
    integers = trip.mask(cell for cell in trip.ends if cell[0].type.base is n.Base.INTEGER)
    return any(trip.ends[cell].sources & integers for cell in trip.ends if trip.ends[cell].real)


def updated_residual(trip: Trip) -> tuple[list[n.Symbol], list[n.Symbol]]:
    """The solution and the residual of a solver such as conjugate gradients, or two empty lists.

    It adds to both on each trip, and never computes one from the other. So any solution is a fixed point of a trip.
    """
    sums = [cell for cell in trip.carried if _adds_to(trip.ends[cell], trip.starts[cell])]
    samples = Samples()

    def is_passive(cell: Cell) -> bool:
        start, varied = trip.starts[cell], samples.varied({cell: 0.77})
        with np.errstate(all="ignore"):
            moves = [each[trip.ends[cell]] - each[start] for each in (samples, varied)]
        fed = trip.following([cell])
        feeds = [c for c in trip.carried if c != cell and trip.bits[c] & fed and trip.following([c]) & trip.bits[cell]]
        return not feeds and bool(close(moves[0], moves[1], 1e-6).mean() > 0.9)

    solution = [cell for cell in sums if is_passive(cell)]
    residual = [cell for cell in sums if cell not in solution and trip.following([cell]) & trip.mask(solution)]
    solution = [cell for cell in solution if trip.following(residual) & trip.bits[cell]]
    return [*{cell[0]: None for cell in solution}], [*{cell[0]: None for cell in residual}]


def _adds_to(end: Value, start: Value) -> bool:
    stack = [leaf for leaf in end.leaves() if leaf.op in ("+", "-")]
    seen = set(stack)
    while stack:
        value = stack.pop()
        terms = {leaf for term in value.operands[: 1 + (value.op == "+")] for leaf in term.leaves()} - seen
        if start in terms:
            return True
        seen |= terms
        stack += [term for term in terms if term.op in ("+", "-")]
    return False
