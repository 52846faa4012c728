"""The steps of the tuner that rearrange loops."""

from dataclasses import replace
from functools import partial
from typing import Any

import jax

from ..loops.hoisting import hoisted
from ..operations.lists import Values
from .accumulating import accumulated
from .blocks import in_blocks
from .branches import joined_branches
from .evaluation import evaluate
from .filling import filled_late
from .graph import Node
from .kernel import as_kernel, is_narrow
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
    return filled_late(sunk(nodes, results), results) if tuner.kernels else nodes


def _in_kernels(tuner: Tuner, nodes: list[Node], results: list[Node]) -> list[Node]:
    for node in nodes:
        if node.name == "while" and tuner.kernels and is_narrow(node.detail.params["body_jaxpr"]):
            node.kind, node.detail = "call", partial(_kernel, replace(node))
    return nodes


def _kernel(loop: Node, *args: Any) -> Values:
    closed = jax.make_jaxpr(lambda: evaluate(loop, args))()
    return as_kernel(partial(Tuner(False, skips=True).function, closed))


ENTRY_STEPS.append(hoisted)
FIRST_STEPS.append(in_blocks)
TRIALS.append(on_trial)
LOOP_STEPS.extend([_rearranged, _in_kernels])
LAST_STEPS.append(reads_first)
before_derivatives(partial(in_blocks, voting=False))
