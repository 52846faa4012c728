"""The steps of the tuner that rearrange loops."""

from functools import partial

import jax

from ..loops.hoisting import hoisted
from .accumulating import accumulated
from .blocks import in_blocks
from .branches import joined_branches
from .filling import filled_late
from .graph import Node
from .library import as_loop
from .merging import merged
from .sinking import sunk
from .tallies import joined_checks
from .trials import on_trial
from .tuning import ENTRY_STEPS, FIRST_STEPS, LAST_STEPS, LOOP_STEPS, TRIALS, Tuner, before_derivatives
from .updates import reads_first
from .windows import in_place


def _rearranged(tuner: Tuner, nodes: list[Node], results: list[Node]) -> list[Node]:
    keeps_order = sum(node.has_effects for node in nodes) < 2  # these two steps move nodes past each other
    if keeps_order and not jax.sharding.get_abstract_mesh().axis_names:
        nodes = accumulated(joined_branches(nodes, results), results)
    nodes = merged(joined_checks(in_place(nodes, results), results), results)
    return filled_late(sunk(nodes, results), results) if tuner.wide else nodes


def _spelt_out(tuner: Tuner, nodes: list[Node], results: list[Node]) -> list[Node]:
    for node in nodes:
        if tuner.kernels and node.kind == "other" and (loop := as_loop(node.detail)):
            node.kind, node.detail, node.overwrites = "call", loop, [0] * node.name.startswith("scatter")
    return nodes


ENTRY_STEPS.append(hoisted)
FIRST_STEPS.append(in_blocks)
TRIALS.append(on_trial)
LOOP_STEPS.extend([_rearranged, _spelt_out])
LAST_STEPS.append(reads_first)
before_derivatives(partial(in_blocks, voting=False))
