"""Recover a soil's parameters from observations of its water content, by gradients through the translated Fortran.

python examples/calibration.py
"""

import argparse
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import optax
from matplotlib.figure import Figure
from soil_model import DT, LAYERS, simulate, translated, weather

TRUTH = {"k_sat": 1.4e-5, "bexp": 4.4, "psi_sat": -0.3}  # a sandier soil than the loam that the Fortran starts as


def calibrate(model, start, forcing, observed, iterations):
    """The parameters after each iteration, and the root-mean-square misfit."""

    def parameters(logs):  # in logarithms, each keeps its sign and all have one scale
        return {name: getattr(model.soil_hydraulics, name) * jnp.exp(log) for name, log in logs.items()}

    def loss(logs):
        theta, _ = simulate(model.replace(soil_hydraulics=parameters(logs)), start, forcing)
        return jnp.mean((1000 * (theta - observed)) ** 2)

    optimiser = optax.lbfgs()

    @jax.jit
    def step(logs, state):
        value, gradient = jax.value_and_grad(loss)(logs)
        updates, state = optimiser.update(gradient, state, logs, value=value, grad=gradient, value_fn=loss)
        return optax.apply_updates(logs, updates), state, value

    logs = dict.fromkeys(TRUTH, jnp.float64(0))
    state = optimiser.init(logs)
    for _ in range(iterations):
        before = parameters(logs)
        logs, state, value = step(logs, state)
        yield before, np.sqrt(value) / 1000


def plot(file, history, series):
    figure = Figure(figsize=(10, 3.6), layout="constrained")
    left, right = figure.subplots(1, 2)
    for name, truth in TRUTH.items():
        left.plot([values[name] / truth for values, _ in history], label=name)
    left.axhline(1, color="black", linewidth=0.5)
    left.set(xlabel="iteration", ylabel="estimate / true value")
    for (label, theta), style in zip(series.items(), ("k.", "--", "-"), strict=True):
        right.plot(np.arange(1, len(theta) + 1) * DT / 3600, theta[:, 0, 0], style, label=label, markersize=3)
    right.set(xlabel="hours", ylabel="top layer's water content (m³ m⁻³)")
    left.legend()
    right.legend()
    figure.savefig(file, dpi=130)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--columns", type=int, default=64)
    parser.add_argument("--steps", type=int, default=144)
    parser.add_argument("--iterations", type=int, default=30)
    parser.add_argument("--noise", type=float, default=0.001, help="of the observations (m3 m-3)")
    parser.add_argument("--output", type=Path, default=Path("build/calibration"))
    options = parser.parse_args()

    model = translated(options.output / "soil_jax").Model().soil_init(nlayers=LAYERS).model
    start, forcing = weather(options.columns, options.steps)
    run = jax.jit(lambda values: simulate(model.replace(soil_hydraulics=values), start, forcing)[0])
    observed = run(TRUTH) + np.random.default_rng(1).normal(0, options.noise, (options.steps, *start.shape))

    history = list(calibrate(model, start, forcing, observed, options.iterations))
    (first, before), (last, after) = history[0], history[-1]
    print(f"{'':8} {'start':>10} {'found':>10} {'true':>10}")
    for name, truth in TRUTH.items():
        print(f"{name:8} {first[name]:10.4g} {last[name]:10.4g} {truth:10.4g}")
    print(f"misfit {before:.2e} -> {after:.2e} (noise {options.noise:.2e})")
    file = options.output / "calibration.png"
    plot(file, history, {"observed": observed, "first guess": run(first), "calibrated": run(last)})
    print(f"Wrote {file}")


if __name__ == "__main__":
    main()
