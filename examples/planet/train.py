"""Trains the network through the whole model, on the monthly temperatures of a Fortran run. It never sees an albedo."""

import sys

import hybrid
import jax
import jax.numpy as jnp
import netCDF4
import numpy as np
import optax
from learned import with_weights

MONTHS = 31, 28, 31, 30, 31, 30

with netCDF4.Dataset(sys.argv[1]) as history:
    observed = np.asarray(history["t"][: len(MONTHS)]).transpose(0, 2, 1)
start = hybrid.Model().start().model
ends = np.cumsum(MONTHS) * start.settings.steps_per_day


def misfit(weights):
    def advance(model, _):
        model = model.step().model
        return model, model.climate.t[:, 1:-1]

    t = jax.lax.scan(advance, with_weights(start, weights), length=ends[-1])[1]
    return jnp.sqrt(jnp.mean((t[ends - 1] - observed) ** 2))


@jax.jit
def improve(weights, state):
    value, gradient = jax.value_and_grad(misfit)(weights)
    updates, state = optimiser.update(gradient, state)
    return optax.apply_updates(weights, updates), state, value


iterations = 150
optimiser = optax.adam(optax.cosine_decay_schedule(0.1, iterations, 0.02), b2=0.9)
weights = {"inner": np.full(4, 1.5), "offset": np.linspace(-1, 4, 4), "outer": np.zeros(4), "bias": np.zeros(())}
state, values = optimiser.init(weights), []
for _ in range(iterations):
    weights, state, value = improve(weights, state)
    values.append(value)
np.savez("weights.npz", **weights)
print(f"misfit {values[0]:.3f} -> {values[-1]:.3f} K")
