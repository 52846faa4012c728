"""What the worked examples share: the soil kernel as a JAX package, weather to drive it, and a time loop."""

import importlib
import sys
from pathlib import Path

import jax
import numpy as np

import fgpt

SOURCES = Path(__file__).parent / "climate_kernels" / "soil"
DT, LAYERS = 1800.0, 8


def translated(folder, **options):
    """Run `fgpt translate` into `folder`, and import the result. Arrays are (layer, column)."""
    fgpt.translate(SOURCES, output=folder, layout="c", **options)
    sys.path.insert(0, str(folder.parent))
    return importlib.import_module(folder.name)


def weather(columns, steps, seed=0):
    """The water content at the start, and the rain and the plants' demand at each step: showers and sunny days."""
    random = np.random.default_rng(seed)
    hours = np.arange(steps)[:, None] * DT / 3600
    showers = np.sin(2 * np.pi * (hours / random.uniform(15, 40, columns) + random.random(columns))) > 0.8
    rain = showers * random.uniform(1, 5, columns) * 1e-3 / 3600
    demand = np.maximum(0, np.sin(2 * np.pi * hours / 24)) * random.uniform(5e-8, 1.5e-7, columns)
    return np.tile(random.uniform(0.22, 0.36, columns), (LAYERS, 1)), (rain, demand)


def simulate(model, theta, forcing):
    """The water content and the drainage after every step."""

    def step(theta, now):
        out = model.soil_step(dt=DT, rain=now[0], demand=now[1], theta=theta)
        return out.theta, (out.theta, out.drainage)

    return jax.lax.scan(step, theta, forcing)[1]
