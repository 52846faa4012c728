"""A small network that stands in for the function `albedo`."""

import jax.numpy as jnp
import numpy as np
from jax.tree_util import Partial


def network(weights, temperature):
    hidden = jnp.tanh(weights["inner"] * temperature / 10 + weights["offset"])
    return 0.35 + 0.1 * (weights["outer"] @ hidden + weights["bias"])


def with_weights(model, weights):
    return model.replace(replaced={"albedo": Partial(network, weights)})


def untrained(temperature):
    return 0.35 + 0 * temperature


def trained(model):
    """For FGPT_MODEL=learned:trained."""
    return with_weights(model, dict(np.load("weights.npz")))
