"""Skips the formulas of a branch in a strip where no point takes it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from functools import partial
from typing import Any

from jax import lax

from ..operations.operation import Values
from ..operations.values import per_device
from .fusion import cost, written
from .graph import Node, is_view, source
from .parts import Part, outlined

_TEST, _RESULT = 20, 4  # the cost of asking, and of each result that is set to zero instead


def skipping(nodes: Sequence[Node], results: Sequence[Node]) -> list[Node]:
    """The graph with its costly branches under conditions."""
    masks, keys = _masks(nodes, results), dict[Node, Node]()
    left = [node for node in nodes if node.is_pointwise and node.shape]
    while costs := _costs(left, masks):
        ((mask, most),) = costs.most_common(1)
        if most < _TEST + _RESULT:
            break
        keys |= {node: mask for node in left if mask in masks[node]}
        left = [node for node in left if node not in keys]
    return outlined(nodes, results, keys, is_free, _run) if keys else list(nodes)


def skippable(nodes: Sequence[Node], results: Sequence[Node]) -> Counter[Node]:
    """For each mask, the cost of what only its branch needs."""
    return _costs([node for node in nodes if node.is_pointwise], _masks(nodes, results))


def _costs(nodes: Sequence[Node], masks: dict[Node, dict[Node, None]]) -> Counter[Node]:
    costs: Any = Counter()
    for node in nodes:
        for mask in masks[node]:
            costs[mask] += cost(node)
    return costs  # type: ignore[no-any-return]


def _masks(nodes: Sequence[Node], results: Sequence[Node]) -> dict[Node, dict[Node, None]]:
    """For each node, in a fixed order, masks that hold at every point where its value matters."""
    masks: dict[Node, dict[Node, None]] = {node: {} for node in results}
    for node in reversed(nodes):
        own = masks.setdefault(node, {}) if node.is_pointwise and node.shape else {}
        for place, value in enumerate(node.inputs):
            here = own if value.shape == node.shape and (node.elementwise or place) else {}
            if (node.kind, place) in (("select_n", 2), ("and", 1)) and node.inputs[0].dtype.kind == "b":
                here = here | dict.fromkeys(enclosing(node.inputs[0]))
            masks[value] = {mask: None for mask in masks.get(value, here) if mask in here}
    return masks


def enclosing(mask: Node) -> list[Node]:
    """Generated code writes a branch's mask as that of the branch around it, and a condition."""
    chain = [source(mask)[0]]
    while chain[-1].kind == "and":
        chain.append(source(chain[-1].inputs[0])[0])
    return chain


def is_free(node: Node) -> bool:
    return node.kind == "load" or is_view(node)


def _run(_: Node, part: Part) -> Any:
    return partial(_if_any, part) if sum(map(cost, part.nodes)) >= _TEST + _RESULT * len(part.results) else None


def _if_any(part: Part, mask: Any, *given: Any) -> Values:
    def taken() -> Values:
        return [*map(per_device, written(skipping(part.nodes, part.results), part.results, part.values(given)))]

    def skipped() -> Values:
        return [per_device(lax.full(node.shape, 0, node.dtype)) for node in part.results]

    return lax.cond(lax.reduce_or(mask, range(mask.ndim)), taken, skipped)  # type: ignore[no-any-return]
