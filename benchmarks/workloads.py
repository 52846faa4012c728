"""The kernels that the benchmarks time, and their inputs at any number of columns."""

import math
import runpy
from pathlib import Path

import numpy as np

ROOT = Path(__file__).parents[1]
EXAMPLES = ROOT / "examples" / "climate_kernels"
INPUTS = runpy.run_path(str(EXAMPLES / "inputs.py"))["KERNELS"]
LEVELS = 64

# Each file defines `subroutine kernel(ncol, nlev, t, q, p, dtdt, dqdt)`.
_FOLDERS = {"kernels": ROOT / "tests" / "kernels", "shapes": ROOT / "benchmarks" / "shapes"}
FILES = {file.stem: file for folder in _FOLDERS.values() for file in sorted(folder.glob("*.f90"))}
GROUPS = {group: [name for name, file in FILES.items() if file.parent == folder] for group, folder in _FOLDERS.items()}
GROUPS["examples"] = list(INPUTS)

# Published schemes. Each file defines `subroutine probe(n, x, y)` for any number of columns.
_DRIVERS = ("core_simple_physics.f90", "large_rrtmg_longwave.f90")
_SCHEMES = [*(ROOT / "tests" / "models" / name for name in _DRIVERS), *sorted(ROOT.glob("benchmarks/schemes/*.f90"))]
SCHEMES = {file.stem: file for file in _SCHEMES}
# These would take most of the time that a GPU is given.
LONG_SCHEMES = {file.stem: file for file in sorted(ROOT.glob("benchmarks/schemes/long/*.f90"))}


def atmosphere(columns):
    """As (level, column) arrays."""
    random = np.random.default_rng(0)
    p = np.linspace(0.15, 1, LEVELS)[:, None] * random.uniform(9.7e4, 1.03e5, columns)
    t = random.uniform(280, 303, columns) * (p / 1e5) ** 0.19 + random.normal(0, 0.5, p.shape)
    q = 380.2 * np.exp(17.67 * (t - 273.15) / (t - 29.65)) / p * random.uniform(0.5, 1.1, p.shape)
    return {"t": t, "q": q, "p": p}


def prepared(name, columns, scratch, layout="c"):
    """Write a kernel's inputs and fgpt.toml. Returns its sources, and the other keywords for an fgpt function."""
    if name in FILES:
        sources, arrays = [FILES[name]], {key: array.T for key, array in atmosphere(columns).items()}
        config = 'entry = "kernel"\n[verify]\ninputs = "inputs.npz"\n'
    else:
        sources, sizes = [EXAMPLES / "common", EXAMPLES / name], [columns]
        config = (EXAMPLES / name / "fgpt.toml").read_text()
        if name == "shallow_water":  # it has one level, so it gets as many points as 64 levels would have
            sizes = [8 * math.isqrt(columns)] * 2
            config = config.replace("nx = 24\nny = 16", "nx = {}\nny = {}".format(*sizes))
        arrays = INPUTS[name](np.random.default_rng(0), *sizes)
    np.savez(scratch / "inputs.npz", **{key: array.T if layout == "c" else array for key, array in arrays.items()})
    (scratch / "fgpt.toml").write_text(config)
    # Among so many points, some sit where the last bit decides one more trip of an iteration.
    return sources, {"config": scratch / "fgpt.toml", "layout": layout, "rtol": 1e-8}
