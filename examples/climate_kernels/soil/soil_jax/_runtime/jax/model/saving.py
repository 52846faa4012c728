"""A saved JAX model has the weights of its replaced routines too."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp

from ...model import saving
from .trees import function_node


class StateFiles(saving.StateFiles):
    def weights(self, function: Any) -> tuple[list[Any], Callable[[list[Any]], Any]]:
        leaves, tree = jax.tree.flatten(function_node(function))
        return leaves, lambda saved: jax.tree.unflatten(tree, map(jnp.asarray, saved))
