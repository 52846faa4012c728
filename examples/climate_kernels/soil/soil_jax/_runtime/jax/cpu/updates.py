"""Lets XLA update a loop's arrays in place. It copies a whole array unless every read plainly comes first."""

from collections.abc import Sequence
from dataclasses import replace

from .graph import Node, users_of
from .kernel import after, pin


def reads_first(nodes: Sequence[Node], results: Sequence[Node]) -> list[Node]:
    """The graph with the last update of each given array after the reads of that array."""
    users, kept = users_of(nodes), set(results)
    stored: set[Node] = set()
    last: list[Node] = []
    for update in nodes:
        if update.name != "dynamic_update_slice" or users[update] or update.inputs[0].kind != "given":
            continue
        array, block, *corner = update.inputs
        reads = [user for user in users[array] if user is not update]
        if not reads or any(read.name not in ("dynamic_slice", "call") for read in reads):
            continue
        block = block.inputs[0] if block.kind == "reshape" else block
        way = _way(reads, block, users, kept)
        if way is None:
            stored.update(read for read in reads if read.kind != "call")
            done = [users[read][0] if read.kind == "call" else read for read in reads]
            free = Node("call", (array, *done), array.shape, array.dtype, after)
            update.inputs = (free, *update.inputs[1:])
            last += [free, update]
        elif block in kept or len(users[block]) > 1 or not all(n.elementwise or n.kind == "reshape" for n in way):
            stored.add(block)
    moved = set(last)
    return [
        each for node in nodes if node not in moved for each in (_stored(node) if node in stored else [node])
    ] + last


def _way(reads: Sequence[Node], block: Node, users: dict[Node, list[Node]], kept: set[Node]) -> set[Node] | None:
    """The nodes between the reads and the new block, or None if something else needs what was read."""
    way, waiting = set[Node](), [read for read in reads if read is not block]
    while waiting:
        node = waiting.pop()
        if block.kind == "result" and node is block.inputs[0]:
            continue
        if node in kept or not users[node]:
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
