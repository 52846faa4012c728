"""Replace the soil's conductivity law with a neural network, and train it through the rest of the Fortran.

    python examples/hybrid.py

The network never sees a conductivity: only water contents that the original model produced.
"""

import argparse
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax.tree_util import Partial
from matplotlib.figure import Figure
from soil_model import LAYERS, simulate, translated, weather


def network(weights, theta):
    """Stands in for `subroutine conductivity(theta, hk)`: it gets one water content, and returns hk (m s-1)."""
    hidden = jnp.tanh(weights["inner"] * (theta - 0.3) / 0.1 + weights["offset"])
    return 1e-7 * jnp.exp(weights["outer"] @ hidden + weights["bias"])


def untrained(width=8):
    """A conductivity that does not depend on the water content."""
    inner, offset = np.random.default_rng(0).normal(0, 0.5, (2, width))
    return Partial(network, {"inner": inner, "offset": offset, "outer": np.zeros(width), "bias": np.zeros(())})


def train(misfit, conductivity, iterations):
    """The network before each iteration, and its misfit."""
    optimiser = optax.adam(optax.cosine_decay_schedule(0.1, iterations, 0.05), b2=0.9)

    @jax.jit
    def step(conductivity, state):
        value, gradient = jax.value_and_grad(misfit)(conductivity)
        updates, state = optimiser.update(gradient, state)
        return optax.apply_updates(conductivity, updates), state, value

    state = optimiser.init(conductivity)
    for _ in range(iterations):
        trained, state, value = step(conductivity, state)
        yield conductivity, value
        conductivity = trained


def plot(file, history, soil, seen):
    figure = Figure(figsize=(10, 3.6), layout="constrained")
    left, right = figure.subplots(1, 2)
    left.semilogy([value for _, value in history])
    left.set(xlabel="iteration", ylabel="misfit of the water content (m³ m⁻³)")
    theta = jnp.linspace(seen.min(), seen.max(), 50)
    right.semilogy(theta, soil.k_sat * (theta / soil.theta_sat) ** (2 * soil.bexp + 3), "k.", label="the Fortran's law")
    for label, (conductivity, _), style in (("untrained", history[0], "--"), ("trained", history[-1], "-")):
        right.semilogy(theta, jax.vmap(conductivity)(theta), style, label=label)
    right.set(xlabel="water content (m³ m⁻³)", ylabel="conductivity (m s⁻¹)")
    right.legend()
    figure.savefig(file, dpi=130)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--columns", type=int, default=64)
    parser.add_argument("--steps", type=int, default=96)
    parser.add_argument("--iterations", type=int, default=300)
    parser.add_argument("--output", type=Path, default=Path("build/hybrid"))
    options = parser.parse_args()

    original = translated(options.output / "soil_jax").Model().soil_init(nlayers=LAYERS).model
    package = translated(options.output / "hybrid_jax", replace={"conductivity": "hybrid:network"})
    hybrid = package.Model(replaced={"conductivity": untrained()}).soil_init(nlayers=LAYERS).model
    observe = jax.jit(lambda start, forcing: simulate(original, start, forcing)[0])

    def misfit(conductivity, start, forcing, observed):
        theta, _ = simulate(hybrid.replace(replaced={"conductivity": conductivity}), start, forcing)
        return jnp.sqrt(jnp.mean((theta - observed) ** 2))

    training, unseen = ((*w, observe(*w)) for w in (weather(options.columns, options.steps, seed) for seed in (0, 1)))
    history = list(train(lambda net: misfit(net, *training), hybrid.replaced.conductivity, options.iterations))
    before, after = (jax.jit(misfit)(history[at][0], *unseen) for at in (0, -1))
    print(f"misfit in training       {history[0][1]:.2e} -> {history[-1][1]:.2e}")
    print(f"misfit in unseen weather {before:.2e} -> {after:.2e}")
    plot(options.output / "hybrid.png", history, original.soil_hydraulics, training[2])
    print(f"Wrote {options.output / 'hybrid.png'}")


if __name__ == "__main__":
    main()
