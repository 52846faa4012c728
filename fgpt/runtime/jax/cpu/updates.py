"""Lets XLA update a loop's arrays in place. It copies a whole array unless every read plainly comes first."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate
from math import prod

from .graph import Node, users_of
from .kernel import after, pin

_READS = frozenset({"dynamic_slice", "slice", "take", "call", "while", "cond"})
_LEAST, _LARGER = 2**8, 4  # elements of an array whose copy matters, and how many times those of its slices
_UPDATE = "dynamic_update_slice"


def reads_first(nodes: Sequence[Node], results: Sequence[Node]) -> list[Node]:
    """The graph with each update of an array after the reads of that array."""
    users, kept = users_of(nodes), set(results)
    stored: set[Node] = set()
    stages = dict(zip(nodes, accumulate(node.has_effects for node in nodes), strict=True))  # no read may pass an effect
    for update, place in [(node, place) for node in nodes for place in node.overwrites]:
        array = update.inputs[place]
        whole = unshaped(array)
        views = [whole, *(user for user in users[whole] if user.kind == "reshape")]
        reads = [user for view in views for user in users[view] if user is not update and user not in views]
        if not reads or kept.intersection(views) or any(x.name not in _READS or x.has_effects for x in reads):
            continue
        slices = [read for read in reads if read.dtype is not None]
        is_last = whole.kind == "given" and not users[update] and update.name == _UPDATE
        if not is_last and prod(whole.shape) < max(_LEAST, _LARGER * max((prod(x.shape) for x in slices), default=0)):
            continue
        if whole.name == _UPDATE:  # or XLA would repeat it for each read
            stored.add(whole)
        if update.name == _UPDATE and (way := _way(reads, update, users, kept)) is not None:
            block = unshaped(update.inputs[1])
            in_step = all(x.elementwise or x.kind == "reshape" for x in way)
            same = all(x.name == "dynamic_slice" and x.inputs[1:] == update.inputs[2:] for x in reads)
            if block in kept or len(users[block]) > 1 or not (in_step and same):
                stored.add(block)
        elif later(update, users).isdisjoint(reads) and all(stages.get(x, 0) <= stages[update] for x in reads):
            stored.update(slices)
            done = [read if read in slices else users[read][0] for read in reads]
            free = Node("call", (array, *done), array.shape, array.dtype, after)
            update.inputs, users[free] = (*update.inputs[:place], free, *update.inputs[place + 1 :]), [update]
            for read in done:
                users[read].append(free)
    return [each for node in in_order(nodes) for each in (_stored(node) if node in stored else [node])]


def unshaped(node: Node) -> Node:
    return node.inputs[0] if node.kind == "reshape" else node


def later(node: Node, users: dict[Node, list[Node]]) -> set[Node]:
    found, waiting = set[Node](), [node]
    while waiting:
        new = [user for user in users[waiting.pop()] if user not in found]
        found.update(new)
        waiting += new
    return found


def in_order(nodes: Sequence[Node]) -> list[Node]:
    """Each after its inputs, and otherwise as they stand."""
    done, waiting = dict[Node, None](), list(reversed(nodes))
    while waiting:
        missing = [value for value in waiting[-1].inputs if value not in done]
        waiting += reversed(missing)
        if not missing:
            done[waiting.pop()] = None
    return list(done)


def _way(reads: Sequence[Node], update: Node, users: dict[Node, list[Node]], kept: set[Node]) -> set[Node] | None:
    """The nodes between the reads and the new block, or None if something else needs what was read."""
    block = unshaped(update.inputs[1])
    way, waiting = set[Node](), [read for read in reads if read is not block]
    while waiting:
        node = waiting.pop()
        if block.kind == "result" and node is block.inputs[0]:
            continue
        if node in kept or not users[node] or node is update:
            return None
        new = [user for user in users[node] if user not in way and user is not block]
        way.update(new)
        waiting += new
    return way


def _stored(node: Node) -> list[Node]:
    if node.kind == "result":
        return [node]
    inner = replace(node)
    node.kind, node.inputs, node.detail, node.elementwise = "call", (inner,), pin, False
    return [inner, node]
