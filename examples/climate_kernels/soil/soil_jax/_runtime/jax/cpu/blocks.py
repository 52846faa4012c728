"""Runs the sweeps over a large grid a block of columns at a time, so that the arrays between them stay in the cache."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import jax
import numpy as np
from jax import lax

from ..operations.lists import Values
from ..operations.values import total_bytes
from .columns import NESTING, Columns
from .graph import Node
from .kernel import pin
from .parts import Part, outlined
from .strips import cores


@dataclass(frozen=True)
class Blocks:
    width: int  # columns
    least: int  # in the grid
    least_bytes: int  # that the loops take
    least_gain: float  # those bytes, for each that is copied into or out of a block


# Loops in a narrow block become kernels, but its copies cost more.
KINDS = (Blocks(128, 512, 2**26, 8), Blocks(1024, 8192, 2**26, 1.5))
_DEEPEST = 4  # how often loops within loops are expected to take the same bytes, at most
Tune = Callable[..., Values]  # calls a traced function


def in_blocks(nodes: list[Node], results: Sequence[Node], tune: Tune) -> list[Node]:
    lengths = Counter[int]()
    for value in (value for node in nodes if node.name in NESTING for value in node.inputs):
        lengths[max(value.shape, default=0)] += _bytes([value])
    count = max(lengths, key=lengths.__getitem__, default=0)
    kinds = [kind for kind in KINDS if count >= kind.least and lengths[count] * _DEEPEST >= kind.least_bytes]
    if not kinds or cores() > 1 or jax.sharding.get_abstract_mesh().axis_names:  # threads need whole arrays
        return nodes
    columns, keys = Columns(count), dict[Node, int]()

    def is_copied(node: Node) -> bool:
        return node.kind == "constant" or (node.kind == "broadcast" and columns.axis(node.inputs[0]) is None)

    for node in nodes:
        if node.inputs[0] in keys if node.kind == "result" else not is_copied(node) and columns.are_apart(node):
            keys[node] = count

    def run(_: int, part: Part) -> Any:
        taken, copied = _taken(columns, part), _bytes([*part.inputs, *part.results])
        widths = (kind.width for kind in kinds if taken >= max(kind.least_bytes, kind.least_gain * copied))
        return next((partial(_loop, columns, part, width, tune) for width in widths), None)

    return outlined(nodes, results, keys, is_copied, run)


def _bytes(nodes: Iterable[Node]) -> int:
    return total_bytes(node for node in nodes if node.kind != "broadcast")


def _taken(columns: Columns, part: Part) -> int:
    """The bytes that go into its loops, and into theirs."""
    loops = [node for node in part.nodes if node.name in NESTING and node.detail in columns.inner]
    within = sum(_taken(columns, each) for loop in loops for each in columns.inner[loop.detail])
    return within + sum(_bytes(loop.inputs) for loop in loops if loop.name == "while")


def _loop(columns: Columns, part: Part, width: int, tune: Tune, *given: Any) -> Values:
    def put(first: Any, node: Node, array: Any, block: Any) -> Any:
        if (axis := columns.axis(node)) is not None:
            return lax.dynamic_update_slice_in_dim(array, block, first, axis)
        return lax.max(array, block) if node.is_tally else block  # any other is the same in every block

    def step(trip: Any, arrays: Values) -> Values:
        first = lax.min(trip * width, np.int64(columns.count - width))  # the last two blocks overlap
        cut = [
            value if axis is None else pin(lax.dynamic_slice_in_dim(value, first, width, axis))
            for value, axis in zip(given, map(columns.axis, part.inputs), strict=True)
        ]
        blocks = tune(jax.make_jaxpr(partial(columns.run, part, width))(*cut), *cut)
        return [*map(partial(put, first), part.results, arrays, blocks)]

    start = [lax.full(node.shape, 0, node.dtype) for node in part.results]
    return lax.fori_loop(np.int64(0), np.int64(-(-columns.count // width)), step, start)  # type: ignore[no-any-return]
