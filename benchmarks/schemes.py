"""Published schemes in JAX beside `gfortran -O3 -march=native`, forward and in reverse.

    python benchmarks/schemes.py [NAME...] [--columns N] [--forward-only]

Prints the table of docs/performance.md. Results are compared first. On Linux it runs on one core.
"""

import argparse
import os
import subprocess
import sys
import timeit

import jax
import numpy as np
from workloads import LONG_SCHEMES, ROOT, SCHEMES

sys.path.insert(0, str(ROOT / "tests"))

from oracle import Probe, assert_close, compile_library, import_package, load_routine, new_folder

ALL = SCHEMES | LONG_SCHEMES


def optimised(probe):
    """Files over 1 MB hold tables, which are filled outside the timing. gfortran -O3 would take very long over them."""
    folder, flags = (
        new_folder(),
        ["-std=legacy", "-w", "-fPIC", "-ffree-line-length-none", *["-cpp"] * probe.options.cpp],
    )
    flags += ["-fdefault-real-8", "-fdefault-double-8"] * (probe.options.default_real == 8)
    for source in probe.options.sources:
        level = ["-O0"] if source.stat().st_size > 1e6 else ["-O3", "-march=native"]
        subprocess.run(["gfortran", "-c", *flags, *level, source], cwd=folder, check=True)
    return load_routine(compile_library(sorted(folder.glob("*.o"))), "probe", probe.setup)


def timed(fortran, ours):
    """The best time of each, taken in turns, and the first of ours."""
    (_, first), *rounds = [[timeit.timeit(call, number=1) for call in (fortran, ours)] for _ in range(8)]
    return *np.min(rounds, axis=0), first


def row(name, columns, forward_only):
    probe = Probe(ALL[name])
    routine, model = optimised(probe), import_package(probe.folder("jax")).Model()
    model = model.setup().model if probe.setup else model
    x, y = np.random.default_rng(0).uniform(-3, 3, columns), np.zeros(columns)
    on_device, gradient = jax.device_put(x), jax.jit(jax.grad(lambda x, m: (m.probe(n=columns, x=x).y ** 2).sum()))

    def fortran():
        routine(columns, x, y)

    def forward():
        return np.asarray(model.probe(n=columns, x=on_device).y)

    base, ours, first = timed(fortran, forward)
    assert_close(name, forward(), y, max(probe.tolerance, 1e-8))
    cells = [name.partition("_")[2].replace("_", " "), f"{base * 1e3:.1f}", f"{base / ours:.2f}", f"{first:.0f}"]
    if forward_only:
        return [*cells, "", ""]
    base, ours, first = timed(fortran, lambda: gradient(on_device, model).block_until_ready())
    return [*cells, f"{ours / base:.1f}", f"{first:.0f}"]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(ALL))
    parser.add_argument("--columns", type=int, default=1024)
    parser.add_argument("--forward-only", action="store_true")
    options = parser.parse_args()
    if sys.platform == "linux":
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    print("| Scheme | Fortran (ms) | Speed | First call (s) | Gradient, in Fortran calls | Its first call (s) |")
    print("|---" * 6 + "|")
    for name in options.names or ALL:
        print("|", " | ".join(row(name, options.columns, options.forward_only)), "|", flush=True)


if __name__ == "__main__":
    main()
