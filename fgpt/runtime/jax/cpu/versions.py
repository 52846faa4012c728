"""Gives a formula a second, shorter version for when no point takes its largest branch."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from functools import partial
from typing import Any

from jax import lax

from ..operations.operation import Values
from ..operations.values import per_device
from .fusion import cost, written
from .graph import Graph, Node, needed, source
from .parts import Part, outlined
from .skipping import enclosing, is_free, skippable, skipping

_LEAST_GAIN = 20  # over skipping what only the branch needs
_MOST_LEFT = 0.5  # of the cost
_TRIED = 2  # masks


def versioned(nodes: Sequence[Node], results: Sequence[Node]) -> list[Node]:
    """The graph with its costly branches under conditions."""
    choices = [node for node in nodes if node.kind == "select_n" and node.inputs[0].dtype == bool]
    masks = Counter(enclosing(node.inputs[0])[-1] for node in choices if source(node.inputs[0])[0].shape)
    for mask, _ in masks.most_common(_TRIED):
        before = set(needed(nodes, [mask]))
        keys = {node: mask for node in nodes if node.is_pointwise and node.shape == mask.shape and node not in before}
        outside = [value for node in nodes if node not in keys for value in node.inputs]
        ends = [node for node in dict.fromkeys([*results, *outside]) if node in keys]
        full = sum(map(cost, keys))
        left = sum(cost(node) for node in _without(mask, list(keys), ends)[0] if node.shape == mask.shape)
        if left <= _MOST_LEFT * full and full - left >= _LEAST_GAIN + skippable(nodes, results)[mask]:
            return outlined(nodes, results, keys, partial(_is_copied, mask), _run)
    return skipping(nodes, results)


def _is_copied(mask: Node, node: Node) -> bool:
    return node is not mask and is_free(node)


def _without(mask: Node, members: Sequence[Node], results: Sequence[Node]) -> tuple[list[Node], list[Node]]:
    """The formulas and their results where the mask is false."""
    graph = Graph()
    made = {mask: graph.broadcast(graph.constant(False, mask.dtype), mask.shape, ())}
    for node in members:
        inputs = [made.get(value, value) for value in node.inputs]
        if node.elementwise:
            made[node] = graph.like(node, inputs, node.shape)
        elif node.kind == "take":
            made[node] = graph.take(*inputs)
    results = [made[node] for node in results]
    return needed(graph.nodes, results), results


def _run(mask: Node, part: Part) -> Any:
    return partial(_either, part, part.inputs[part.sources.index(mask)]) if mask in part.sources else None


def _either(part: Part, mask: Node, *given: Any) -> Values:
    def version(nodes: Sequence[Node], results: Sequence[Node]) -> Values:
        return [*map(per_device, written(skipping(nodes, results), results, part.values(given[1:])))]

    new, results = _without(mask, part.nodes, part.results)
    short = needed([*(node for node in part.nodes if not node.is_pointwise), *new], results)
    some = lax.reduce_or(given[0], range(given[0].ndim))
    return lax.cond(some, partial(version, part.nodes, part.results), partial(version, short, results))  # type: ignore[no-any-return]
