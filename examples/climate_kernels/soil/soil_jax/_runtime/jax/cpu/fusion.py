"""Chooses which values XLA stores on a CPU, and so where each of its loops ends.

Such a loop has one result. Left alone, XLA repeats cheap operations in every loop that needs them, however long their
chain, and it draws joins and shifted copies of a formula into a loop, which then cannot use the vector unit.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from math import prod
from typing import Any

from ..operations.values import per_device
from .evaluation import evaluate
from .graph import Node, users_of
from .kernel import pin
from .widths import SMALL

# Costs are for one element, in units of an addition.
LOAD, _STORE = 2, 5
_CALL = 100  # of the C library, one element at a time
_LIBRARY = "acos acosh asin asinh atan atan2 atanh cbrt cos cosh erf erfc expm1 lgamma log log1p pow sin sinh tan"
_COSTS = {"div": 8, "sqrt": 10, "rsqrt": 18, "exp": 30, "tanh": 30, "take": 10, "optimization_barrier": 0}
_COSTS |= {"fast_exp": 30, "fast_log": 50, "fast_log10": 50, "fast_pow": 90}
_COSTS |= dict.fromkeys(_LIBRARY.split(), _CALL)
_JOINS = frozenset({"concatenate", "pad"})
_DRAWING = _JOINS | {"slice", "broadcast", "dynamic_slice", "transpose", "rev", "take", "dynamic_update_slice"}


def cost(node: Node) -> float:
    return _COSTS.get(node.name, node.elementwise)


def _follows(node: Node) -> Sequence[Node]:
    """The inputs that can be computed in the loop of `node`, element for element."""
    if node.elementwise or node.kind == "reshape":
        return () if cost(node) == _CALL else node.inputs
    return node.inputs[1:2] if node.name in ("take", "dynamic_update_slice") else ()


def _is_computed(node: Node) -> bool:
    return (node.elementwise or node.name in ("reshape", "take")) and prod(node.shape) > SMALL


def _is_loaded(node: Node) -> bool:
    return prod(node.shape) > SMALL and node.kind != "broadcast"


@dataclass
class _Loop:
    steps: set[Node]
    loads: set[Node]


def _price(steps: set[Node], loads: set[Node]) -> float:
    return sum(map(cost, steps)) + LOAD * len(loads)


class _Plan:
    """Each node starts with a loop of its own, and joins the loops that read it if that costs less."""

    def __init__(self, nodes: Sequence[Node], results: Sequence[Node]) -> None:
        self.results = set(results)
        self.users = users_of(nodes)
        held = set(results)  # in memory in any case
        for node in nodes:
            held.update(set(node.inputs) - set(_follows(node)))
        held.update(node.inputs[0] for node in list(held) if node.kind == "reshape")
        self.loops = {node: _Loop({node}, set(filter(_is_loaded, _follows(node)))) for node in nodes}
        self.readers = {node: {user for user in self.users[node] if node in self.loops[user].loads} for node in nodes}
        free = [node for node in reversed(nodes) if _is_computed(node) and node not in held and cost(node) < _CALL]
        for repeats in (False, True, True):
            for node in filter(self.loops.__contains__, free):
                if node.kind == "reshape" or len(self.readers[node]) == 1 or (repeats and self._is_repeated(node)):
                    self._join(node)

    def _is_repeated(self, node: Node) -> bool:
        own, others = self.loops[node], [self.loops[reader] for reader in self.readers[node]]
        if any(cost(step) > 1 for step in own.steps):  # XLA would not repeat these
            return False
        added = sum(_price(own.steps - other.steps, own.loads - other.loads) - LOAD for other in others)
        return added < _price(own.steps, own.loads) + _STORE

    def _join(self, node: Node) -> None:
        own = self.loops.pop(node)
        for load in own.loads:
            self.readers[load] = self.readers[load] - {node} | self.readers[node]
        for reader in self.readers[node]:
            loop = self.loops[reader]
            loop.steps |= own.steps
            loop.loads = loop.loads - {node} | own.loads

    def _ends(self, node: Node) -> list[Node]:
        return [end for user in self.users[node] for end in (self._ends(user) if user.kind == "reshape" else [user])]

    def needs_pin(self, node: Node) -> bool:
        """Whether XLA might draw a node that has its own loop into another."""
        if node.name in _JOINS:
            return prod(node.shape) > SMALL and any(user.name not in _JOINS for user in self.users[node])
        if node.name == "dynamic_update_slice":  # fused with a reshape, it would not be done in place
            return any(user.kind == "reshape" for user in self.users[node])
        if node.kind == "reshape":  # in a kernel, each offset into a table would be divided by its extents
            is_flattened = sum(extent > 1 for extent in node.inputs[0].shape) > 1
            return is_flattened and any(user.kind == "take" and user.inputs[0] is node for user in self.users[node])
        if not _is_computed(node):
            return False
        ends = self._ends(node)
        if len(ends) == 1 and node not in self.results and ends[0].name in ("slice", "dynamic_slice"):
            return False
        return any(user.elementwise or user.name in _DRAWING for user in ends)


def pinned(nodes: Sequence[Node], results: Sequence[Node]) -> set[Node]:
    """The nodes to store."""
    plan = _Plan(nodes, results)
    return set(filter(plan.needs_pin, plan.loops))


def written(nodes: Sequence[Node], results: Sequence[Node], values: dict[Node, Any]) -> list[Any]:
    """The results, traced with their pins. `values` has those of some nodes."""
    pins = pinned(nodes, results)
    for node in nodes:
        if node not in values:
            given = [values[value] for value in node.inputs]
            value = evaluate(node, given if node.kind in ("other", "call", "result") else [*map(per_device, given)])
            values[node] = pin(value) if node in pins else value
    return [values[node] for node in results]
