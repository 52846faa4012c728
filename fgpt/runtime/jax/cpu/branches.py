"""Makes one choice of two that have the same condition.

A gradient has a branch twice, forward and in reverse. All that passes between the two would be stored and copied, and
filled with zeros where the branch is skipped.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any

import jax
from jax import lax

from ..operations.jaxprs import opened
from ..operations.lists import Values
from .graph import Graph, Node, needed, users_of
from .reading import read
from .updates import in_order, later


def joined_branches(nodes: list[Node], results: list[Node]) -> list[Node]:
    """`results` is updated."""
    while pair := _pair(nodes, users := users_of(nodes)):
        first, second = pair
        outputs = [x for x in users[first] if x in results or users[x] != [second]] + users[second]
        inputs = [*dict.fromkeys(x for node in pair for x in node.inputs if x not in users[first])]
        closed = jax.make_jaxpr(partial(_both, pair, inputs, outputs))(*(x.type for x in inputs))
        graph, gone = Graph(), {*pair, *users[first], *users[second]}
        new = dict(zip(outputs, read(graph, closed, inputs), strict=True))
        for node in nodes:
            node.inputs = tuple(new.get(value, value) for value in node.inputs)
        results[:] = [new.get(node, node) for node in results]
        nodes = needed(in_order([*(node for node in nodes if node not in gone), *graph.nodes]), results)
    return nodes


def _pair(nodes: Sequence[Node], users: dict[Node, list[Node]]) -> tuple[Node, Node] | None:
    """Two such choices, of which the second needs nothing that is made from the results of the first."""
    earlier: dict[Node, Node] = {}
    for second in (node for node in nodes if node.name == "cond" and not node.has_effects):
        first = earlier.get(second.inputs[0])
        if first and later(first, users).difference(users[first]).isdisjoint(second.inputs):
            return first, second
        earlier[second.inputs[0]] = second
    return None


def _both(pair: Sequence[Node], inputs: Sequence[Node], outputs: Sequence[Node], *given: Any) -> Values:
    values = dict(zip(inputs, given, strict=True))

    def branch(number: int) -> Values:
        found: dict[Node, Values] = {}

        def value(node: Node) -> Any:
            return values[node] if node in values else found[node.inputs[0]][node.detail]

        for node in pair:
            closed = node.detail.params["branches"][number]
            operands = map(value, node.inputs[1:])
            found[node] = jax.core.eval_jaxpr(opened(closed), closed.consts, *operands)
        return [*map(value, outputs)]

    count = len(pair[0].detail.params["branches"])
    return lax.switch(values[pair[0].inputs[0]], [partial(branch, number) for number in range(count)])  # type: ignore[no-any-return]
