"""Computes what a sweep reads inside the sweep, a level at a time, so that no large work array has to hold it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import prod
from typing import Any

import jax
from jax import lax

from ..loops.paths import Path
from ..loops.sweep import Sweep, sweep
from ..operations.lists import Values, chosen, pieces, spread
from ..operations.values import total_bytes
from .evaluation import evaluate
from .fusion import LOAD, cost
from .graph import Graph, Node, axes_kept, known, needed, users_of
from .merging import sweep_of
from .reading import read
from .strips import LEAST

LEAST_BYTES = 2**24  # that need not be stored
_STORING = 100  # what an element of such an array costs in page faults and traffic, in units of an addition


@dataclass(frozen=True)
class _Row:
    """The slices of a node that a sweep gets, from `path.behind` trips before its first."""

    node: Node
    path: Path

    def lies_in(self, start: int, length: int) -> bool:
        ends = self.path.shifted(self.path.behind).positions[0], self.path.positions[-1]
        return all(start <= end < start + length for end in ends)

    def of(self, node: Node, axis: int, shift: int = 0) -> _Row:
        old = self.path.positions
        return _Row(node, Path(range(old.start + shift, old.stop + shift, old.step), axis, self.path.behind))

    def sources(self) -> Sequence[_Row | Node] | None:
        """What it is made from, if it can be made by itself."""
        node, axis = self.node, self.path.axis
        if node.shape[axis] < 2 or prod(node.shape) < LEAST * node.shape[axis]:
            return None
        if node.elementwise:
            return [self.of(value, axis) for value in node.inputs]
        match node.name:
            case "reshape" if axes := axes_kept(node):
                return [self.of(node.inputs[0], axes.index(axis))]
            case "broadcast":
                return [self.of(node.inputs[0], node.detail.index(axis))] if axis in node.detail else node.inputs
            case "slice" if node.shape[axis] == node.inputs[0].shape[axis] or self.lies_in(0, node.shape[axis]):
                return [self.of(node.inputs[0], axis, node.detail[axis])]
            case "dynamic_update_slice" if (start := known(node.inputs[2 + axis])) is not None:
                block = node.inputs[1]
                start = min(max(int(start), 0), node.shape[axis] - block.shape[axis])
                if _flat(block, axis) == _flat(node, axis) and self.lies_in(start, block.shape[axis]):
                    return [self.of(block, axis, -start)]
        return None

    def made(self, values: Values) -> Any:
        node, axis = self.node, self.path.axis
        if node.name == "dynamic_update_slice":
            return values[0]
        detail = (*node.detail[:axis], 0, *node.detail[axis + 1 :]) if node.kind == "slice" else node.detail
        return evaluate(replace(node, shape=_flat(node, axis), detail=detail), values)


def _flat(node: Node, axis: int) -> tuple[int, ...]:
    return (*node.shape[:axis], 1, *node.shape[axis + 1 :])


class _Sweep:
    """A sweep of the graph. An array that it writes, and that nothing needs afterwards, counts as read."""

    def __init__(self, node: Node, loop: Sweep, used: set[int]) -> None:
        self.loop = loop
        self.captured, self.carry, sources, targets = loop.split(node.inputs)
        written = [*map(_Row, targets, loop.write)]
        self.kept = tuple(i in used or not row.path.stays_in(row.node) for i, row in enumerate(written, loop.carries))
        self.read, self.written = [*map(_Row, sources, loop.read)], chosen(written, self.kept)
        self.passing = [row for row, kept in zip(written, self.kept, strict=True) if not kept]
        self.formulas: dict[_Row, Sequence[_Row | Node]] = {}  # each comes before its sources
        self.loads: list[_Row] = []

    @property
    def whole(self) -> list[Node]:
        return [*self.captured, *self.carry, *(row.node for row in self.written)]

    @property
    def inputs(self) -> list[Node]:
        others = [each for sources in self.formulas.values() for each in sources if isinstance(each, Node)]
        return [*dict.fromkeys([*self.whole, *others, *(row.node for row in self.loads)])]

    def _rows(self, arrays: dict[Node, Any], loaded: Values, rows: Sequence[_Row]) -> Values:
        values: dict[Any, Any] = dict(arrays)
        values |= {row: lax.expand_dims(value, [row.path.axis]) for row, value in zip(self.loads, loaded, strict=True)}
        for row, sources in reversed(self.formulas.items()):
            values[row] = row.made([values[each] for each in sources])
        return [lax.squeeze(values[row], [row.path.axis]) for row in rows]

    def run(self, *given: Any) -> Values:
        """The results that are kept. The slices behind a passing array's level are carried."""
        loop, arrays = self.loop, dict(zip(self.inputs, given, strict=True))
        depths = [row.path.behind for row in self.passing]

        def step(trip: Any, *values: Any) -> Values:
            carry, *behind, loaded, rest = pieces(values, loop.carries, *depths, len(self.loads))
            slices, own = pieces(self._rows(arrays, loaded, self.read + self.passing), len(self.read))
            passing = iter((first, *older) for first, older in zip(own, behind, strict=True))
            kept = iter(pieces(rest, *(1 + row.path.behind for row in self.written)))
            windows = [value for flag in self.kept for value in next(kept if flag else passing)]
            captured = [arrays[node] for node in self.captured]
            carry, new = pieces(loop.body(*captured, trip, *carry, *slices, *windows), loop.carries)
            dropped = chosen(new, tuple(not flag for flag in self.kept))
            moved = [value for first, older in zip(dropped, behind, strict=True) for value in (first, *older)[:-1]]
            return [*carry, *moved, *chosen(new, self.kept)]

        def earlier(row: _Row, lag: int) -> Any:
            return self._rows(arrays, [each.path.load(arrays[each.node], -lag) for each in self.loads], [row])[0]

        start = [arrays[node] for node in self.carry]
        start += [earlier(row, lag) for row in self.passing for lag in range(1, 1 + row.path.behind)]
        loads = [(replace(row.path, behind=0), arrays[row.node]) for row in self.loads]
        results = sweep(step, loop.trips, start, loads, [(r.path, arrays[r.node]) for r in self.written], loop.running)
        return [*results[: loop.carries], *results[len(start) :]]


def _prices(nodes: Sequence[Node]) -> dict[Node, float]:
    """For each elementwise node, the cost of its whole formula. Past that of storing it, the count stops."""
    formulas, prices = dict[Node, set[Node]](), dict[Node, float]()
    for node in nodes:
        if node.elementwise or node.kind in ("reshape", "slice"):
            formula = {node}.union(*(formulas.get(value, {value}) for value in node.inputs))
            loads = [each for each in formula - {node} if each not in formulas and each.kind != "broadcast"]
            own = sum(map(cost, formula.difference(loads))) + LOAD * len(loads)
            prices[node] = max(own, *(prices.get(value, 0) for value in node.inputs))
            formulas[node] = formula if own <= _STORING else set()
    return prices


def _plan(nodes: Sequence[Node], results: Sequence[Node], sweeps: dict[Node, _Sweep]) -> set[Node]:
    """Gives each sweep its formulas and loads. Returns the nodes that are still needed whole."""
    prices, whole, held = _prices(nodes), set(results), set(results)  # what is held is in memory in any case
    wanted: dict[Node, dict[tuple[_Sweep, _Row], None]] = defaultdict(dict)
    for node in reversed(nodes):
        if own := sweeps.get(node):
            whole.update(own.whole)
            held.update(own.whole)
            for row in own.read + own.passing:
                wanted[row.node][own, row] = None
            continue
        rows = [(each, row, row.sources()) for each, row in wanted[node]]
        repeats = len(rows) + (node in whole) - 1
        is_cheap = node not in held and repeats * prices.get(node, 0) <= _STORING
        sinks = node.kind == "broadcast" or (is_cheap and all(sources for _, _, sources in rows))
        for each, row, sources in rows:
            if not sinks or not sources:
                each.loads.append(row)
                whole.add(node)
                held.add(node)
                continue
            each.formulas[row] = sources
            for source in sources:
                if isinstance(source, Node):
                    whole.add(source)
                else:
                    wanted[source.node][each, source] = None
        if node in whole or node.has_effects:
            whole.update(node.inputs)
            if not node.elementwise and (node in held or node.kind not in ("reshape", "slice", "broadcast")):
                held.update(node.inputs)
    return whole


def sunk(nodes: list[Node], results: list[Node]) -> list[Node]:
    """The graph with such formulas inside its sweeps. `results` is updated."""
    loops = {node: loop for node in nodes if (loop := sweep_of(node))}
    if total_bytes(value for node in loops for value in node.inputs) < LEAST_BYTES:
        return nodes
    users = users_of(nodes)
    sweeps = {node: _Sweep(node, loop, {user.detail for user in users[node]}) for node, loop in loops.items()}
    whole = _plan(nodes, results, sweeps)
    if total_bytes({value for node in loops for value in node.inputs} - whole) < LEAST_BYTES:
        return nodes
    graph, new = Graph(), dict[Node, Node]()
    for node in nodes:
        if own := sweeps.get(node):
            closed = jax.make_jaxpr(own.run)(*(value.type for value in own.inputs))
            found = read(graph, closed, [new.get(value, value) for value in own.inputs])
            numbered = spread((True,) * own.loop.carries + own.kept, found)
            new |= {user: numbered[user.detail] for user in users[node]}
        elif node not in new:
            graph.add(node)
    for node in graph.nodes:
        node.inputs = tuple(new.get(value, value) for value in node.inputs)
    results[:] = [new.get(node, node) for node in results]
    return needed(graph.nodes, results)
