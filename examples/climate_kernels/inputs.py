"""Realistic inputs for each kernel, on any number of columns. Arrays have their axes as the Fortran declares them.

Run this file to write each kernel's inputs.npz again.
"""

from pathlib import Path

import numpy as np


def _humidity(t, p):
    """At saturation (kg kg-1)."""
    return 380.2 * np.exp(17.67 * (t - 273.15) / (t - 29.65)) / p


def _atmosphere(random, ncol, nlev):
    """Pressure, layer thickness and temperature from the top down, from polar to tropical."""
    edges = random.uniform(9.6e4, 1.03e5, (ncol, 1)) * np.linspace(0.1, 1, nlev + 1)
    p = 0.5 * (edges[:, 1:] + edges[:, :-1])
    t = np.maximum(205, random.uniform(275, 303, (ncol, 1)) * (p / 1e5) ** 0.19) + random.normal(0, 0.4, p.shape)
    return p, np.diff(edges), t


def _sometimes(random, share, values):
    """Real states are full of exact zeros: no rain, no cloud, no sun."""
    return np.where(random.random(values.shape) < share, values, 0.0)


def soil(random, ncol=24, nlev=12):
    """Loam from near wilting to near saturation, under anything from drought to a cloudburst."""
    top, bottom = random.uniform(0.17, 0.44, (2, ncol, 1))
    return {
        "theta": top + (0.5 * (top + bottom) - top) * np.linspace(0, 1, nlev),
        "rain": _sometimes(random, 0.6, 10 ** random.uniform(-7.5, -4.9, ncol)),
        "demand": _sometimes(random, 0.7, random.uniform(0, 1.5e-7, ncol)),
    }


def snow(random, ncol=24, nlev=5):
    """Bare ground to deep snow, from cold nights to melting days."""
    nsnow = np.arange(ncol, dtype=np.int32) % (nlev + 1)
    present = np.arange(nlev) >= nlev - nsnow[:, None]
    t_air = random.uniform(255, 283, ncol)
    t = np.minimum(273.1, t_air[:, None] + (272 - t_air[:, None]) * np.linspace(0, 0.8, nlev))
    dz = present * np.geomspace(0.05, 0.3, nlev) * random.uniform(0.8, 1.2, (ncol, nlev))
    ice = dz * np.linspace(160, 340, nlev) * random.uniform(0.9, 1.1, (ncol, nlev))
    return {
        "nsnow": nsnow,
        "shortwave": _sometimes(random, 0.6, random.uniform(50, 700, ncol)),
        "longwave": 0.8 * 5.67e-8 * t_air**4,
        "t_air": t_air,
        "wind": random.uniform(0.5, 9, ncol),
        "snowfall": (t_air < 273) * _sometimes(random, 0.4, random.uniform(0, 5e-4, ncol)),
        "t_ground": random.uniform(270, 273, ncol),
        "t": t,
        "ice": ice,
        "liquid": (t > 273) * ice * random.uniform(0.02, 0.1, (ncol, nlev)),
        "dz": dz,
    }


def canopy(random, ncol=24, nlev=6):
    """Bare ground, forests and grass, by day and by night. Short canopies leave their last layers empty."""
    t_air, p_air = random.uniform(280, 305, ncol), random.uniform(8.5e4, 1.02e5, ncol)
    present = np.arange(nlev) < random.integers(2, nlev + 1, (ncol, 1))
    return {
        "pft": np.arange(ncol, dtype=np.int32) % 4,
        "leaf_area": present * random.uniform(0.3, 0.9, (ncol, nlev)),
        "shortwave": _sometimes(random, 0.75, random.uniform(50, 900, ncol)),
        "t_air": t_air,
        "q_air": random.uniform(0.45, 0.9, ncol) * _humidity(t_air, p_air),
        "p_air": p_air,
        "wind": random.uniform(1, 8, ncol),
    }


def microphysics(random, ncol=24, nlev=20):
    """Clear, cloudy and raining columns."""
    p, dp, t = _atmosphere(random, ncol, nlev)
    cloudy = (random.random((ncol, 1)) < 0.7) & (p > 5e4) & (p < 8.5e4)
    raining = cloudy.any(axis=1, keepdims=True) & (random.random((ncol, 1)) < 0.7) & (p > 6e4)
    return {
        "p": p,
        "dz": 287.04 * t * dp / (9.80616 * p),
        "t": t,
        "qv": _humidity(t, p)
        * np.where(cloudy, random.uniform(0.99, 1.03, p.shape), random.uniform(0.4, 0.9, p.shape)),
        "qc": cloudy * random.uniform(1e-4, 2e-3, p.shape),
        "qr": raining * random.uniform(1e-5, 3e-3, p.shape),
    }


def radiation(random, ncol=24, nlev=20):
    """Day and night, clear and cloudy, over ocean, land and ice."""
    p, dp, t = _atmosphere(random, ncol, nlev)
    return {
        "mu0": random.uniform(-0.3, 1, ncol),
        "surface_albedo": random.choice([0.06, 0.2, 0.7], ncol),
        "dp": dp,
        "qv": random.uniform(0.3, 0.9, p.shape) * _humidity(t, p),
        "qc": (random.random((ncol, 1)) < 0.6) * (p > 5e4) * _sometimes(random, 0.4, random.uniform(0, 2e-4, p.shape)),
    }


def shallow_water(random, nx=24, ny=16):
    """A westerly jet in rough geostrophic balance, with a wave on it."""
    x, y = np.meshgrid(np.arange(nx) * 2 * np.pi / nx, np.linspace(-3, 3, ny), indexing="ij")
    v = 4 * np.sin(2 * x) * np.exp(-(y**2))
    v[:, -1] = 0
    return {
        "h": 5500 - 110 * np.tanh(y) + random.normal(0, 1, x.shape),
        "u": 20 / np.cosh(y) ** 2,
        "v": v,
    }


KERNELS = {kernel.__name__: kernel for kernel in (soil, snow, canopy, microphysics, radiation, shallow_water)}

if __name__ == "__main__":
    for name, kernel in KERNELS.items():
        np.savez(Path(__file__).parent / name / "inputs.npz", **kernel(np.random.default_rng(0)))
