"""The steps of the tuner that rearrange loops."""

from .blocks import in_blocks
from .filling import filled_late
from .graph import Node
from .merging import merged
from .sinking import sunk
from .tuning import LOOP_STEPS, Tuner


def _rearranged(tuner: Tuner, nodes: list[Node], results: list[Node]) -> list[Node]:
    nodes = merged(nodes, results)
    return filled_late(sunk(in_blocks(nodes, results, tuner.function), results), results) if tuner.kernels else nodes


LOOP_STEPS.append(_rearranged)
