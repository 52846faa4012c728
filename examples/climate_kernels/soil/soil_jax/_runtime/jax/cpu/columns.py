"""Finds the operations that treat each column by itself, and restates them for fewer columns.

Columns are known by their number: an array has them along its one axis of that length.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from math import prod
from typing import Any

import jax
from jax import lax

from ..operations.lists import Values
from .evaluation import evaluate
from .graph import Node, Shape, is_view
from .merging import merged
from .parts import Part
from .reading import as_part

NESTING = frozenset({"fortran", "while", "cond"})
_REDUCING = frozenset(f"reduce_{name}" for name in ("and", "max", "min", "or", "prod", "sum")) | {"argmax", "argmin"}


def _functions(node: Node) -> Sequence[Any]:
    eqn = node.detail
    if eqn.primitive.name == "fortran":
        compute = eqn.params["operation"].compute_in_place
        return [jax.make_jaxpr(lambda *args: list(compute(*args)))(*(value.type for value in node.inputs))]
    return eqn.params.get("branches") or [eqn.params["cond_jaxpr"], eqn.params["body_jaxpr"]]


@dataclass
class Columns:
    count: int
    inner: dict[Any, list[Part]] = field(default_factory=dict)  # the functions of each equation that was looked into

    def axis(self, node: Node) -> int | None:
        return node.shape.index(self.count) if self.count in node.shape else None

    def _most_axes(self, node: Node) -> int:
        results = [atom.aval for atom in node.detail.outvars] if node.kind == "other" else []
        return max(value.shape.count(self.count) for value in (node, *node.inputs, *results))

    def are_apart(self, node: Node) -> bool:
        """Whether a step has columns, and each gets what it would get alone. Anything unknown is taken to mix them."""
        if self._most_axes(node) != 1 or node.has_effects:
            return False
        if node.name == "while" and node.detail.params["cond_jaxpr"].out_avals[0].shape:  # as vmap leaves it
            return False
        if node.name in NESTING:
            self.inner[node.detail] = parts = [*map(as_part, _functions(node))]
            for part in parts:
                part.nodes = merged(part.nodes, part.results)
            return all(self._can_repeat(each, part) for part in parts for each in part.nodes)
        if (axis := self.axis(node)) is None:
            return node.name == "reduce_max" and node.is_tally  # those of the blocks are combined
        aligned = all(self.axis(value) == axis for value in node.inputs if value.shape)
        if node.kind == "other":
            params = node.detail.params
            match node.name:
                case "dynamic_slice" | "dynamic_update_slice":
                    return aligned
                case "pad":
                    return aligned and not any(params["padding_config"][axis])
                case "stack":
                    return self.axis(node.inputs[0]) is not None
                case "rev":
                    return axis not in params["dimensions"]
            return node.name == "transpose" or node.name in _REDUCING
        match node.kind:
            case "reshape":
                given = self.axis(node.inputs[0])
                return given is not None and prod(node.inputs[0].shape[:given]) == prod(node.shape[:axis])
            case "take":
                return self.axis(node.inputs[0]) is None
            case "pick":
                return axis == len(node.shape) - 1
            case "slice" | "concatenate":
                return aligned
        return node.elementwise or node.kind == "broadcast"

    def _can_repeat(self, node: Node, part: Part) -> bool:
        """Whether a node inside a loop can run once for each block of columns."""
        if node.kind == "result" or node in part.inputs:
            return True
        if self._most_axes(node):
            return self.are_apart(node)
        return is_view(node) or node.kind == "reshape" or prod(node.shape) < self.count

    def narrow(self, shape: Shape, width: int) -> Shape:
        return tuple(width if extent == self.count else extent for extent in shape)

    def run(self, part: Part, width: int, *args: Any) -> Values:
        """The results of a part for `width` columns. Its columns are apart."""
        values = part.values(args)
        for node in filter(lambda node: node not in values, part.nodes):
            inputs, copy = [values[value] for value in node.inputs], replace(node, shape=self.narrow(node.shape, width))
            if node.name == "dynamic_slice":
                copy.detail = node.detail.replace(params=node.detail.params | {"slice_sizes": copy.shape})
            elif node.name in NESTING and self._most_axes(node):
                functions = [partial(self.run, each, width) for each in self.inner[node.detail]]
                copy.kind, copy.detail = "call", partial(_nested, node.detail, functions)
            values[node] = evaluate(copy, inputs)
        return [values[node] for node in part.results]


def _nested(eqn: Any, functions: Sequence[Callable[..., Values]], *args: Any) -> Any:
    if eqn.primitive.name == "fortran":
        return functions[0](*args)
    if eqn.primitive.name == "cond":
        return lax.switch(args[0], functions, *args[1:])
    goes_on, step = functions
    first, second = eqn.params["cond_nconsts"], eqn.params["cond_nconsts"] + eqn.params["body_nconsts"]
    return lax.while_loop(
        lambda state: goes_on(*args[:first], *state)[0],
        lambda state: list(step(*args[first:second], *state)),
        list(args[second:]),
    )
