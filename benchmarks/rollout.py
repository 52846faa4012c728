"""Differentiate a long run of the soil example: peak memory, and compile time against the number of steps.

    python benchmarks/rollout.py

Exits 0 if 1,000 steps on 1,024 columns take under 2 GB, and compile in under 1.5 times as long as 10 steps do.
"""

import argparse
import multiprocessing
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "examples"))


def measure(columns, steps):
    import jax
    import numpy as np
    from soil_model import LAYERS, simulate, translated, weather

    from fgpt.tools.bench.stopwatch import peak_bytes

    with tempfile.TemporaryDirectory() as scratch:
        package = translated(Path(scratch, "soil_jax"))
    model = package.Model().soil_init(nlayers=LAYERS).model

    def drained(variables, start, forcing):
        return simulate(model.replace(**variables), start, forcing)[1].mean()

    arguments = package.real_variables(model), *weather(columns, steps)
    begun = time.process_time()
    gradient = jax.jit(jax.grad(drained, argnums=(0, 1))).lower(*arguments).compile()
    compiling, begun = time.process_time() - begun, time.perf_counter()
    leaves = jax.tree.leaves(jax.block_until_ready(gradient(*arguments)))
    running = time.perf_counter() - begun
    assert all(np.isfinite(leaf).all() and leaf.any() for leaf in leaves), "a gradient is zero or not finite"
    return compiling, running, peak_bytes()


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--columns", type=int, default=1024)
    parser.add_argument("--steps", type=int, nargs="+", default=[10, 100, 1000])
    options = parser.parse_args()
    figures = []
    print("steps  compile (CPU s)  gradient (s)  peak memory (MB)")
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as fresh:
        for steps in options.steps:
            compiling, running, peak = fresh.submit(measure, options.columns, steps).result()
            print(f"{steps:5}  {compiling:15.1f}  {running:12.2f}  {peak / 1e6:16.0f}", flush=True)
            figures.append((compiling, peak))
    return int(not (0 < figures[-1][1] < 2e9 and figures[-1][0] < 1.5 * figures[0][0]))


if __name__ == "__main__":
    sys.exit(main())
