"""Recognises loops that search by comparisons, as bisection does. The derivative of their code misses the solution's.

A search either narrows a bracket, whose ends move to points between them, or moves one point by ever shorter steps.
Comparisons of a residual at those points decide which way it goes.
"""

from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np

from fgpt.ir import nodes as n
from fgpt.ir.analysis.solvers.sampling import Samples, close, is_test
from fgpt.ir.analysis.solvers.trip import BY_TRIP, COMPARED, INNER_COUNTER, Cell, Site, Trip, Value, behind
from fgpt.ir.walk import statements

_FINEST_GRID = 0.1001  # a march in constant steps longer than this is a lookup on a grid, not a search
_MOST_CELLS = 24
_OFTEN = 0.4  # of the samples in which a cell gets a new value


@dataclass(frozen=True)
class Search:
    """With no `residuals`, `obstacle` says why the solution's derivative cannot be had."""

    points: tuple[Cell, ...]  # they close in on the solution
    residuals: tuple[Site, ...] = ()  # one of them is zero there, or has an extremum
    extremum: bool = False
    obstacle: str = ""


def find_search(trip: Trip) -> Search | None:
    if not any(value.sources & COMPARED for value in (*trip.exits, *trip.ends.values())):
        return None
    finder = _Finder(trip)
    with np.errstate(all="ignore"):
        return finder.bracket() or finder.steps() or finder.zoom() or finder.scattered() or finder.march()


def _numbers(values: Any) -> set[float]:
    """Two samples that overflow are not the same number."""
    return {float(f"{number:.10e}") for number in np.unique(values) if np.isfinite(number)}


class _Finder:
    def __init__(self, trip: Trip) -> None:
        self.trip, self.ends, self.starts, self.base = trip, trip.ends, trip.starts, Samples()

    def _move(self, cell: Cell, samples: Samples | None = None) -> Any:
        samples = samples or self.base
        return samples[self.ends[cell]] - samples[self.starts[cell]]

    def _stays(self, cell: Cell, samples: Samples | None = None) -> Any:
        return abs(self._move(cell, samples)) < 1e-12

    def _tests(self, values: list[Value], moving: int) -> list[Value]:
        return [value for value in behind(values) if is_test(value) and value.sources & moving]

    def _flipped(self, test: Value, tests: list[Value]) -> Samples:
        """The opposite outcome of a test, and so of the others that ask the same."""
        outcome = self.base[test]
        same = [other for other in tests if len(np.unique(self.base[other] != outcome)) == 1]
        return self.base.varied({}, set(same))

    def _tried(self, tests: list[Value]) -> set[float]:
        """All numbers that go into these tests."""
        sides = [side for test in tests for side in test.operands]
        return {x for value in behind(sides, smooth=True) if value.sources for x in _numbers(self.base[value])}

    # ------------------------------------------------------------ brackets

    def bracket(self) -> Search | None:
        trip = self.trip
        steered = [cell for cell in trip.carried if self.ends[cell].sources & COMPARED]
        cells = [cell for cell in trip.carried if self.ends[cell].smooth & ~trip.bits[cell] & trip.mask(trip.carried)]
        if not any(self._stays(cell).any() and not self._stays(cell).all() for cell in steered if cell in cells):
            return None
        groups = self._sharing(cells)
        found = [search for group in groups if len(group) > 1 and (search := self._narrowing(group))]
        if not found and len(groups) <= _MOST_CELLS:
            joined = (a + b for a, b in combinations(groups, 2) if not self._is_beside(*sorted((a, b), key=len)))
            found = [search for group in joined if (search := self._narrowing(group))]
        if len(found) > 1:
            return Search(sum((search.points for search in found), ()), obstacle="it narrows several brackets at once")
        return found[0] if found else None

    def _sharing(self, cells: list[Cell]) -> list[list[Cell]]:
        """Groups of cells that take each other's values, or the same ones."""
        groups: list[tuple[list[Cell], set[float]]] = []
        for cell in cells:
            constants = {leaf.number for leaf in self.ends[cell].leaves() if leaf.op == "number"} | {0.0}
            numbers = _numbers([self.base[self.ends[cell]], self.base[self.starts[cell]]]) - constants
            joined = [group for group in groups if group[1] & numbers]
            groups = [group for group in groups if not group[1] & numbers]
            groups.append(([c for g in joined for c in g[0]] + [cell], numbers.union(*(g[1] for g in joined))))
        return [group for group, _ in groups]

    def _means(self, group: list[Cell], among: list[Any]) -> list[Any]:
        """For each cell, those `among` its samples in which it would stay as it is if all in the group were equal."""
        for x in (1.37, 23.0):  # each costs a run of the graph, and most cells fail at the first
            equal = self.base.varied(dict.fromkeys(group, x))
            both = zip(group, among, strict=True)
            among = [left & close(equal[self.ends[cell]], x, 1e-5) if left.any() else left for cell, left in both]
        return among

    def _is_new(self, group: list[Cell], values: Any) -> Any:
        """Whether they are well apart from what the group holds."""
        starts = np.array([self.base[self.starts[cell]] for cell in group])
        return abs(values - starts).min(0) > 1e-3 * np.ptp(starts, 0)

    def _takes_means(self, group: list[Cell]) -> bool:
        """Stores that exchange fluxes seem to in a few samples. Then all must share values, and rest once they meet."""
        new = [self._is_new(group, self.base[self.ends[cell]]) for cell in group]
        means = self._means(group, new)
        if any(mean.sum() > _OFTEN * moved.sum() for mean, moved in zip(means, new, strict=True)):
            return True
        resting = np.all(self._means(group, [np.any(means, 0)] * len(group)), 0)
        return bool(resting.any()) and len(self._sharing(group)) == 1

    def _is_beside(self, small: list[Cell], group: list[Cell]) -> bool:
        """One more cell does not make a bracket of a group that takes its means without it."""
        return len(small) == 1 < len(group) and self._takes_means(group)

    def _narrowing(self, group: list[Cell]) -> Search | None:
        ends = [cell for cell in group if self._stays(cell).any() and not self._stays(cell).all()]
        if len(ends) < (2 if len(group) < 3 else 1):
            return None
        held = _numbers([self.base[self.starts[cell]] for cell in group])
        if not self._takes_means(group):
            return None
        tests = self._tests([self.ends[cell] for cell in ends], self.trip.following(group))
        known = held | self._tried(tests)
        if not all(_numbers(self.base[self.ends[cell]][~self._stays(cell)]) & known for cell in ends):
            return None
        swapping, holding = [], []
        for test in tests:
            flipped = self._flipped(test, tests)
            changes = np.array([1 * self._stays(cell, flipped) - self._stays(cell) for cell in ends])
            swapping += [test] * bool(((changes.max(0) > 0) & (changes.min(0) < 0)).any())
            holding += [test] * bool(changes.any())
        # A cell that only keeps an earlier point for the result has its derivative from then.
        read = [c for c in group if any(self.ends[other].smooth & self.trip.bits[c] for other in group if other != c)]
        return self._solved(read, swapping or holding, {}) if holding else None

    def zoom(self) -> Search | None:
        """An inner loop tries a grid of points between the ends, and both ends move."""
        marks = INNER_COUNTER | COMPARED
        group = [cell for cell in self.trip.carried if self.ends[cell].sources & marks == marks]
        if len(group) != 2 or not all(mean.all() for mean in self._means(group, [np.True_] * 2)):
            return None
        counted = [v for v in behind([self.ends[cell] for cell in group], True) if v.op == "convert"]
        if not any(v.sources & INNER_COUNTER for v in counted) or any(self._stays(cell).all() for cell in group):
            return None
        return Search(tuple(group), obstacle="an inner loop tries several points between the ends")

    def scattered(self) -> Search | None:
        """The ends are elements of one array, and the comparison gives the subscript of the one that moves."""
        for cell, end in self.ends.items():
            bit = self.trip.bits.get(cell, 0)
            mean = bit and end.name == "scattered" and end.real and end.smooth == bit and not end.held
            if mean and any(place.sources & bit for place in end.operands[1:]) and self._stays(cell).all():
                return Search((cell,), obstacle="a subscript chooses the end that moves")
        return None

    # ------------------------------------------------------------ shrinking steps

    def _feeds_on_itself(self, cell: Cell) -> bool:
        """Whether nothing else goes into its value, or all else cancels, as in `width = middle - low`."""
        end, bit = self.ends[cell], self.trip.bits[cell]
        if not end.smooth & bit or not any(leaf.smooth & ~bit for leaf in end.leaves()):
            return bool(end.smooth & bit)
        if any(value.op in ("min", "max", "opaque") for value in behind(end.leaves(), smooth=True)):
            return False
        others = {c: self.base[self.starts[c]] * 1.21 for c in self.trip.carried if c != cell}
        return bool(close(self.base.varied(others)[end], self.base[end]).all())

    def _limits(self) -> dict[Cell, Any]:
        """What the cells that feed only on themselves come to after many trips, if they settle."""
        trip, found = self.trip, {}
        for cell in trip.carried:
            end = self.ends[cell]
            short = len(behind(end.leaves(), smooth=True)) <= 30
            if not short or not self._feeds_on_itself(cell) or self._stays(cell).all():
                continue
            if close(self._move(cell, self.base.varied({cell: 0.3})), self._move(cell)).all():
                continue
            now: Any = self.base[self.starts[cell]]
            for number in range(128):
                now = self.base.varied({cell: now}, rotation=number)[end]
            if np.median(np.minimum(abs(now), abs(now - 1))) < 1e-3:
                found[cell] = now
        return found

    def _is_plain(self, cell: Cell, steps: dict[Cell, Any]) -> bool:
        """Whether it moves by the steps alone, as a sum or as a product."""
        others = {c: self.base[self.starts[c]] * 1.21 for c in self.trip.carried if c not in steps}
        moved, move = self._move(cell, self.base.varied(others)), self._move(cell)
        if not all(np.median(abs(limit)) < 0.5 for limit in steps.values()):
            return bool((close(moved, move, 1e-6) | close(moved, move * 1.21, 1e-6)).all())
        return bool(close(moved, move, 1e-6).all())

    def steps(self) -> Search | None:
        trip, steps = self.trip, self._limits()
        counters = [cell for cell, bit in trip.bits.items() if cell[0].type.base is n.Base.INTEGER]
        late = self.base.varied(steps | dict.fromkeys(counters, 40.0))

        def comes_to_rest(cell: Cell) -> bool:
            moving = ~self._stays(cell)
            if cell in steps or not self.ends[cell].smooth & trip.bits[cell] or not moving.any():
                return False
            slowed = abs(self._move(cell, late)) < 1e-2 * abs(self._move(cell))
            return bool(self.ends[cell].sources & trip.mask([*steps, *counters]) and slowed[moving].mean() > 0.8)

        points = list(filter(comes_to_rest, trip.carried))
        tests = self._tests([self.ends[cell] for cell in (*points, *steps)], trip.following(points)) if points else []
        flips = {test: self._flipped(test, tests) for test in tests if not test.sources & BY_TRIP}
        plain = [cell for cell in points if self._is_plain(cell, steps)]

        def changing(cells: Any) -> list[Value]:
            return [
                t for t, s in flips.items() if any((abs(self._move(c, s) - self._move(c)) > 0).any() for c in cells)
            ]

        def corrects(cell: Cell) -> bool:
            """Whether it comes back from beyond the solution, or never goes there. A store that fills does neither."""
            move, moved = self._move(cell), self.base[self.ends[cell]][~self._stays(cell)]
            marching = any(isinstance(stmt, n.While | n.Exit) for stmt in statements(trip.loop.body)) and any(
                isinstance(stmt, n.Do | n.While) for stmt in statements(trip.loop.body)
            )
            ahead = _numbers(moved) & self._tried(changing([cell]))
            return bool(ahead or changing(steps) or marching or move.min() < 0 < move.max())

        steering = changing([*plain, *steps])
        if not steering:
            return None
        if plain == points and all(map(corrects, points)):
            if len(points) == 1:
                return self._solved(points, steering, steps)
            if all(any(test.sources & trip.bits[cell] for test in steering) for cell in points):
                return Search(tuple(points), obstacle="it searches in several directions at once")
        # Time steps that shrink until they are negligible locate an event. Those that stop at a given time do not.
        watched = [test.smooth & trip.mask(trip.carried) for test in behind(trip.exits) if test.op == "test"]
        ends_small = any(cells and not cells & ~trip.mask(steps) for cells in watched)
        if changing(steps) and ends_small and plain and not any(cells & trip.mask(plain) for cells in watched):
            return Search(tuple(points), obstacle="it advances other variables along with the one that it seeks")
        return None

    def march(self) -> Search | None:
        """One point moves in short constant steps, until a function of it passes some value."""
        trip = self.trip
        own = [cell for cell in trip.carried if self.ends[cell].smooth & trip.bits[cell]]
        kept = [cell for cell in trip.carried if cell not in own]  # values of the function, from the trip before
        # One that also keeps the value before that interpolates between them, which gives it a derivative.
        if len(own) != 1 or any(end.smooth & trip.mask(kept) for end in self.ends.values()):
            return None
        (point,) = own
        given = [value for value in behind([self.ends[point]], smooth=True) if not value.operands]
        if any(value.op != "number" and value.cell != point for value in given) or not self._is_plain(point, {}):
            return None
        if not 0 < np.max(abs(self._move(point))) < _FINEST_GRID:
            return None

        def at(x: float) -> Samples:
            before = self.base.varied({point: x})
            return self.base.varied({point: x} | {cell: before[self.ends[cell]] for cell in kept})

        def is_curved(test: Value) -> bool:
            left, right = test.operands
            a, b, c = (s[left] - s[right] for s in map(at, (0.6, 1.1, 1.6)))
            return not close(a - b, b - c, 1e-6).all()

        moving = trip.following([point])
        tests = [test for test in self._tests(trip.exits, moving) if test.op == "test"]
        tests = [test for test in tests if test.smooth & moving and not test.sources & BY_TRIP]
        found = self._solved([point], [test for test in tests if is_curved(test)], {})
        return found if found.residuals and not found.extremum else None

    # ------------------------------------------------------------ residuals

    def _solved(self, points: list[Cell], tests: list[Value], steps: dict[Cell, Any]) -> Search:
        """The search that these tests steer. Those for a root count first, since a hybrid also compares sizes."""
        residuals = _Residuals(self.trip, points, self.base, steps)
        roots: list[Site | None] = []
        extrema: list[Site | None] = []
        # A test of the residual's size only ends the search, unless there is no other.
        signed = [test for test in tests if not any(side.op == "abs" and side.sources for side in test.operands)]
        for test in signed or tests:
            if test.op != "test":
                roots += [None] * bool(test.sources & COMPARED)
            elif residuals.is_geometry(test):
                continue
            elif pair := residuals.compared(test):
                extrema += [site for side in pair for site in residuals.fresh(side)]
            else:
                roots += residuals.of(test)
        found = roots or extrema
        if not found or None in found:
            return Search(tuple(points), obstacle="its comparison is out of sight, or not of a smooth function")
        unique = {(id(site.stmt), site.expr, site.after): site for site in found if site}
        return Search(tuple(points), tuple(unique.values()), extremum=not roots)


class _Residuals:
    """Finds where the loop computes what a test compares. None stands for a value that cannot be had."""

    def __init__(self, trip: Trip, points: list[Cell], base: Samples, steps: dict[Cell, Any]) -> None:
        self.trip, self.base, self.converged = trip, base, base.varied(dict.fromkeys(points, 1.37) | steps)
        shifts = {cell: base[trip.starts[cell]] + 0.25 for cell in points}
        self.shifted = [base.varied(shifts), *(base.varied({cell: shifts[cell]}) for cell in points)]  # all, then each
        self.points, self.moving = trip.mask(points), trip.following(points)

    def _is_kept(self, value: Value) -> bool:
        """Whether it may be a function value from an earlier trip."""
        return bool(value.held & self.moving & ~self.points)

    def _gets_kept(self, value: Value) -> bool:
        kept = (self.trip.ends[cell] for cell in self.trip.carried if not self.trip.bits[cell] & self.points)
        return any(set(value.leaves()) & set(end.leaves()) for end in kept)

    def compared(self, test: Value) -> tuple[Value, ...]:
        """The two values of one function that the test compares, if that is what it does."""
        sides = test.operands
        for side, other in (sides, sides[::-1]):
            if side.op == "-" and _is_zero(other) and None not in [x.site for x in side.operands if not x.held]:
                sides = side.operands
        if not all(side.smooth & self.moving for side in sides):
            return ()
        if any(self._is_kept(_signless(side)) for side in sides):
            return sides if all(self._is_kept(x) or self._gets_kept(x) for x in map(_signless, sides)) else ()
        first, second = (self.converged[side] for side in sides)
        same = np.mean(close(first, second, 1e-4) & (second != 0)) > 0.2
        return sides if same and not any(side.held for side in sides) else ()

    def is_geometry(self, test: Value) -> bool:
        """Whether it only asks how the points lie to each other, as a test of the bracket's width does."""
        if not test.smooth & self.points:
            return False
        left, right = test.operands
        narrow = any(side.smooth & self.points and (self.converged[side] == 0).all() for side in test.operands)
        changes = [
            abs((samples[left] - samples[right]) - (self.base[left] - self.base[right])) for samples in self.shifted
        ]
        return narrow or bool(np.mean(changes[0] < 1e-4 * np.max(changes[1:], 0)) > 0.25)

    def of(self, test: Value) -> list[Site | None]:
        left, right = test.operands
        if not test.smooth & self.moving:
            return [None] * bool(test.sources & self.points)
        left, right = (left, right) if left.smooth & self.moving else (right, left)
        if test.site and self._is_record(test.site.expr, right):
            return [None]
        if _is_zero(right):
            return self._factors(left)
        if test.site and isinstance(test.site.expr, n.Binary) and not self._is_kept(left):
            difference = n.Binary("-", test.site.expr.left, test.site.expr.right)
            return [Site(test.site.stmt, difference)]
        goal = right.site.expr if right.site and not right.sources and not right.site.after else None
        return [
            Site(site.stmt, n.Binary("-", site.expr, n.Convert(goal, site.expr.type)), site.after)
            if site and goal and goal.rank in (0, site.expr.rank)
            else None
            for site in self.fresh(left)
        ]

    def _is_record(self, comparison: n.Expr, side: Value) -> bool:
        """Whether a side that seems fixed is the best value that an inner loop has met so far."""
        sides = (comparison.left, comparison.right) if isinstance(comparison, n.Binary) else ()
        ends = [self.trip.ends.get((each.symbol, ())) for each in sides if isinstance(each, n.Var)]
        return not side.sources and any(end and end.smooth & self.moving and side in end.leaves() for end in ends)

    def _factors(self, value: Value) -> list[Site | None]:
        """A product, such as that of the residuals in the middle and at one end, changes sign with a factor."""
        value = _signless(value)
        if value.name == "sign":
            return self.of(value.operands[0]) if value.operands[0].op == "test" else []
        if value.op in ("*", "/"):
            found = [site for factor in value.operands for site in self._factors(factor)]
            if None not in found:
                return found
        return self.fresh(value)

    def fresh(self, value: Value, seen: frozenset[Cell] = frozenset()) -> list[Site | None]:
        """Where it is computed from the points, on this trip or on the one that kept it."""
        if not value.smooth & self.moving:
            return []
        if value.cell:
            done = value.cell in seen or value.held & self.points
            return [] if done else self.fresh(self.trip.ends[value.cell], seen | {value.cell})
        if value.op in ("choice", "also") and (self._is_kept(value) or not value.site):
            return [site for leaf in value.leaves() for site in self.fresh(leaf, seen)]
        return [value.site] if value.smooth & self.points else []


def _is_zero(value: Value) -> bool:
    return value.op == "number" and value.number == 0 and value.listed


def _signless(value: Value) -> Value:
    """Without the operations that leave its zeros where they are."""
    while value.op in ("abs", "negative"):
        value = value.operands[0]
    return value
