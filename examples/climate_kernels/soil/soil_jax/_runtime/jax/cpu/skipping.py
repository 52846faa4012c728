"""Skips the formulas of a branch, or takes a shorter version of the whole formula, where no point takes it."""

from collections import Counter
from collections.abc import Sequence
from functools import partial
from typing import Any

from jax import lax

from ..operations.lists import Values
from ..operations.values import per_device
from .fusion import cost, written
from .graph import Graph, Node, is_view, needed, source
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


# ---------------------------------------------------------------- a second version, without the largest branch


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
            return outlined(nodes, results, keys, partial(_is_copied, mask), _run_either)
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


def _run_either(mask: Node, part: Part) -> Any:
    return partial(_either, part, part.inputs[part.sources.index(mask)]) if mask in part.sources else None


def _either(part: Part, mask: Node, *given: Any) -> Values:
    def version(nodes: Sequence[Node], results: Sequence[Node]) -> Values:
        return [*map(per_device, written(skipping(nodes, results), results, part.values(given[1:])))]

    new, results = _without(mask, part.nodes, part.results)
    short = needed([*(node for node in part.nodes if not node.is_pointwise), *new], results)
    some = lax.reduce_or(given[0], range(given[0].ndim))
    return lax.cond(some, partial(version, part.nodes, part.results), partial(version, short, results))  # type: ignore[no-any-return]
