"""Cuts parts out of a graph, to be run in a loop or under a condition."""

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from graphlib import TopologicalSorter
from typing import Any

from .graph import Node, needed, users_of


@dataclass
class Part:
    nodes: list[Node]  # each comes after its inputs
    results: list[Node]
    inputs: list[Node]  # these stand for values of the graph around it
    sources: list[Node] = field(default_factory=list)  # which are these

    def values(self, given: Sequence[Any]) -> dict[Node, Any]:
        return dict(zip(self.inputs, given, strict=True))


def outlined(
    nodes: Sequence[Node],
    results: Sequence[Node],
    keys: Mapping[Node, Any],
    is_copied: Callable[[Node], bool],
    run: Callable[[Any, Part], Callable[..., Sequence[Any]] | None],
) -> list[Node]:
    """The graph with a call in place of each group of nodes that have one key and can run together.

    `run` gives what to call, or None to leave the group. A key that is a node is the call's first argument. A group
    gets its own copy of each input that `is_copied`.
    """
    users, stages = users_of(nodes), _stages(nodes, keys)
    groups: dict[Any, list[Node]] = defaultdict(list)
    for node in sorted(nodes, key=lambda node: (stages[node], node in keys)):
        groups[stages[node], keys.get(node)].append(node)

    kept, ordered = set(results), list[Node]()
    for (_, key), members in groups.items():
        inside = set(members)
        outputs = [node for node in members if node in kept or not inside.issuperset(users[node])]
        part = _cut(members, outputs, is_copied) if key is not None else None
        if part and (function := run(key, part)):
            inputs = part.sources
            call = Node("call", (key, *inputs) if isinstance(key, Node) else tuple(inputs), (), None, function)
            for number, node in enumerate(outputs):
                node.kind, node.inputs, node.detail, node.elementwise = "result", (call,), number, False
            members = [call, *outputs]
        ordered += members
    return needed(ordered, results)


def _stages(nodes: Sequence[Node], keys: Mapping[Node, Any]) -> dict[Node, int]:
    """A node runs in a later stage than any group that it reads from, but its own."""
    before: dict[Node, list[tuple[Node, bool]]] = {}
    effect: list[Node] = []
    for node in nodes:
        key = keys.get(node)
        earlier = [*node.inputs, *([key] if isinstance(key, Node) else [])]
        if node.has_effects:
            earlier, effect = earlier + effect, [node]
        table = node.inputs[0] if node.kind == "take" else None  # all of it is needed at every point
        before[node] = [(value, value in keys and (keys[value] != key or value is table)) for value in earlier]

    def first(node: Node) -> int:
        return max((stages[value] + gap for value, gap in before[node]), default=0)

    if any(isinstance(key, Node) for key in keys.values()):  # a key may come after its group
        nodes = [*TopologicalSorter({node: [x for x, _ in each] for node, each in before.items()}).static_order()]
    stages: dict[Node, int] = {}
    for node in nodes:
        stages[node] = first(node)
    # What follows the last group, as the combining of tallies does, has no say in where a formula runs.
    final = max((stages[node] for node in nodes if node in keys), default=0)
    last = {node: final + (node not in keys) for node in nodes}
    for node in reversed(nodes):
        for value, gap in before[node]:
            last[value] = min(last[value], last[node] - gap)
    # A formula goes on where it began, and one that begins afresh waits until it is needed: less is stored so.
    for node in nodes:
        stage = first(node)
        goes_on = any(keys.get(value) == keys.get(node) and stages[value] == stage for value in node.inputs)
        stages[node] = stage if goes_on or node not in keys else last[node]
    return stages


def _cut(members: Collection[Node], outputs: Sequence[Node], is_copied: Callable[[Node], bool]) -> Part:
    part, copies = Part([], [], []), dict[Node, Node]()

    def copy(node: Node, member: bool = False) -> Node:
        if node not in copies:
            if member or is_copied(node):
                copies[node] = replace(node, inputs=tuple(map(copy, node.inputs)))
            else:
                copies[node] = Node("given", (), node.shape, node.dtype)
                part.inputs.append(copies[node])
                part.sources.append(node)
            part.nodes.append(copies[node])
        return copies[node]

    for node in members:
        copy(node, True)
    part.results = [copies[node] for node in outputs]
    return part
