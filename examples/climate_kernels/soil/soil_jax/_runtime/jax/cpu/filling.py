"""Fills the arrays that a sweep writes just before it. XLA would make them all at the start, as copies of one."""

from collections.abc import Sequence

from ..operations.values import total_bytes
from .graph import Graph, Node, needed
from .kernel import after
from .merging import sweep_of

LEAST_BYTES = 2**20


def filled_late(nodes: Sequence[Node], results: Sequence[Node]) -> list[Node]:
    graph = Graph()
    # XLA would see through a wait for a constant, and a large argument is seldom one.
    before = [node for node in nodes if node.kind == "given" and total_bytes([node]) >= LEAST_BYTES][:1]

    def own(array: Node) -> Node:
        full = array.inputs[0] if array.kind == "reshape" else array
        if full.kind != "broadcast" or full.inputs[0].shape or total_bytes([array]) < LEAST_BYTES:
            return array
        before[:] = [graph.add(Node("call", (*full.inputs, *before), (), array.dtype, after))]
        return graph.add(Node("broadcast", tuple(before), array.shape, array.dtype, ()))

    for node in nodes:
        if loop := sweep_of(node):
            *others, targets = loop.split(node.inputs)
            node.inputs = (*(value for group in others for value in group), *map(own, targets))
        elif node.kind == "result" and sweep_of(node.inputs[0]):
            before[:] = [node]
        graph.add(node)
    return needed(graph.nodes, results)
