"""`fgpt bench` on each of examples/climate_kernels, at 4,096 columns.

    python benchmarks/climate_kernels.py [KERNEL...]

Exits 0 if the results agree and JAX's geometric mean speed is at least that of gfortran -O3 -march=native.
"""

import argparse
import math
import runpy
import statistics
import sys
import tempfile
from pathlib import Path

import numpy as np

import fgpt

FOLDER = Path(__file__).parents[1] / "examples" / "climate_kernels"
KERNELS = runpy.run_path(str(FOLDER / "inputs.py"))["KERNELS"]


def bench(name, columns, targets, scratch):
    config = (FOLDER / name / "fgpt.toml").read_text()
    sizes = [columns]
    if name == "shallow_water":  # it has one level, so it gets as many points as 64 levels would have
        sizes = [8 * math.isqrt(columns)] * 2
        config = config.replace("nx = 24\nny = 16", "nx = {}\nny = {}".format(*sizes))
    (scratch / "fgpt.toml").write_text(config)
    arrays = KERNELS[name](np.random.default_rng(0), *sizes)
    np.savez(scratch / "inputs.npz", **{key: array.T for key, array in arrays.items()})
    # Among so many points, some sit where the last bit decides one more trip of an iteration.
    return fgpt.bench(
        [FOLDER / "common", FOLDER / name], config=scratch / "fgpt.toml", layout="c", to=targets, rtol=1e-8
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("kernels", nargs="*", default=list(KERNELS), metavar="KERNEL", help=", ".join(KERNELS))
    parser.add_argument("--columns", type=int, default=4096)
    options = parser.parse_args()
    speeds = {"numpy": [], "jax": []}
    for name in options.kernels:
        with tempfile.TemporaryDirectory() as scratch:
            result = bench(name, options.columns, list(speeds), Path(scratch))
        result.notes.clear()
        print(result, end="", flush=True)
        if result.status:
            return 1
        for target, found in speeds.items():
            found.append(result.speed(f"{name}_step", target))
    for target, found in speeds.items():
        print(f"{target}: geometric mean {statistics.geometric_mean(found):.2f}, worst {min(found):.2f}")
    return int(statistics.geometric_mean(speeds["jax"]) < 1)


if __name__ == "__main__":
    sys.exit(main())
