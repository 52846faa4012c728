"""Runs the formulas on large arrays a strip of points at a time, so that what they store stays in the nearest cache."""

import os
import sys
from collections.abc import Callable, Sequence
from functools import partial
from math import inf, prod
from typing import Any

import numpy as np
from jax import lax

from ..operations.lists import Values
from ..operations.values import counted, per_device
from .fusion import pinned, written
from .graph import Graph, Node, Shape, axes_kept, is_view, needed
from .parts import Part, outlined
from .skipping import skippable, versioned
from .widths import SHARED

WIDTH = 128  # points
LEAST = 512  # points in the smallest array that is worth it
_LEAST_GAIN = 3
_LONG = 2000  # operations. Such a formula overflows that cache anyway, and wider strips start fewer loops.


def cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def in_strips(nodes: Sequence[Node], results: Sequence[Node]) -> list[Node]:
    most = inf if cores() == 1 else SHARED
    keys = {node: node.shape for node in nodes if node.is_pointwise and LEAST <= prod(node.shape) < most}
    return outlined(nodes, results, keys, is_view, _run) if keys else list(nodes)


def _run(shape: Shape, part: Part) -> Any:
    """Each value that stays in the cache is a gain, and each result costs a copy."""
    stored = len(pinned(part.nodes, part.results) - set(part.results))
    gain = stored + max(skippable(part.nodes, part.results).values(), default=0) / 20
    return partial(_loop, shape, part) if gain - len(part.results) >= _LEAST_GAIN else None


def _strip(shape: Shape, width: int) -> Shape:
    size, left = [], width
    for extent in reversed(shape):
        size.append(extent if extent < 2 * left else left)
        left = max(1, left // size[-1])
    return tuple(reversed(size))


def over_tiles(shape: Shape, size: Shape, step: Callable[[Values, Values], Values], start: Values) -> Values:
    """`state = step(corner, state)` for each tile of an array. The last tiles overlap those before."""
    counts = [-(-extent // length) for extent, length in zip(shape, size, strict=True)]

    def trip(rest: Any, state: Values) -> Values:
        corner = []
        for axis in reversed(range(len(shape))):
            place, rest = lax.rem(rest, np.int64(counts[axis])), lax.div(rest, np.int64(counts[axis]))
            corner.append(lax.min(place * size[axis], np.int64(shape[axis] - size[axis])))
        return step(corner[::-1], state)

    return counted(prod(counts), trip, start)  # type: ignore[no-any-return]


def _loop(shape: Shape, part: Part, *given: Any) -> Values:
    size = _strip(shape, WIDTH if len(part.nodes) < _LONG else 2 * WIDTH)

    def step(corner: Values, arrays: Values) -> Values:
        strips = _Strip(part.values(given), corner, size).computed(part)
        put = partial(lax.dynamic_update_slice, start_indices=corner, allow_negative_indices=False)
        return [put(array, per_device(strip)) for array, strip in zip(arrays, strips, strict=True)]

    return over_tiles(shape, size, step, [per_device(lax.full(shape, 0, node.dtype)) for node in part.results])


class _Strip:
    def __init__(self, values: dict[Node, Any], corner: Values, size: Shape) -> None:
        self.values, self.corner, self.size, self.graph = values, corner, size, Graph()
        self.made: dict[Node, Node] = {}

    def computed(self, part: Part) -> Values:
        for node in filter(lambda node: node.is_pointwise, part.nodes):
            if node.elementwise:
                self.made[node] = self.graph.like(node, [*map(self._own, node.inputs)], self.size)
            else:
                table = self._cut(node.inputs[0], [0], node.inputs[0].shape)
                self.made[node] = self.graph.take(table, self._own(node.inputs[1]))
        results = [self.made[node] for node in part.results]
        nodes = needed(self.graph.nodes, results)
        return written(versioned(nodes, results), results, {})

    def _own(self, node: Node) -> Node:
        if node not in self.made:
            self.made[node] = self._cut(node, self.corner, self.size)
        return self.made[node]

    def _cut(self, node: Node, corner: Values, size: Shape) -> Node:
        """A block of a view, straight from the array behind it."""
        graph = self.graph
        match node.name:
            case "constant":
                return graph.constant(node.detail, node.dtype)
            case "broadcast":
                inner = self._cut(node.inputs[0], *(tuple(each[a] for a in node.detail) for each in (corner, size)))
                return graph.broadcast(inner, size, node.detail)
            case "reshape":
                axes = axes_kept(node) or ()
                start, block = (
                    [least if a is None else each[a] for a in axes] for each, least in ((corner, 0), (size, 1))
                )
                return graph.reshape(self._cut(node.inputs[0], start, tuple(block)), size)
            case "slice":
                return self._cut(node.inputs[0], [a + b for a, b in zip(corner, node.detail, strict=True)], size)
            case "dynamic_slice":
                array, *starts = node.inputs
                moved = [
                    own
                    + lax.clamp(np.int64(0), lax.convert_element_type(self._scalar(start), np.int64), np.int64(a - b))
                    for own, start, a, b in zip(corner, starts, array.shape, node.shape, strict=True)
                ]
                return self._cut(array, moved, size)
        value = self.values[node]
        if size == node.shape:
            return graph.given(value, size, node.dtype)
        start = [lax.convert_element_type(each, np.int64) for each in corner]
        load = partial(lax.dynamic_slice, value, start, size, allow_negative_indices=False)
        return graph.load(load, size, node.dtype)

    def _scalar(self, node: Node) -> Any:
        node = self._cut(node, (), ())
        return written(needed(self.graph.nodes, [node]), [node], {})[0]
