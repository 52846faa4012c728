"""The column kernels of tests/kernels on a GPU, at a million columns: time, agreement and memory bandwidth.

    python benchmarks/gpu.py

The grid repeats one block of columns, whose Fortran results come from gfortran if there is one, and otherwise from
gpu_references.npz. Exits 0 if every column agrees.
"""

import argparse
import hashlib
import importlib
import shutil
import statistics
import sys
import tempfile
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
from workloads import FILES, LEVELS, atmosphere

import fgpt
from fgpt.replay import snapshot
from fgpt.tools.bench.stopwatch import measure

KERNELS = ("convection", "leaf_balance", "longwave", "saturation_adjustment", "vertical_diffusion", "warm_rain")
REFERENCES = Path(__file__).with_name("gpu_references.npz")
VERSION = 1
BLOCK, TIMED_COLUMNS = 16, 4096
OUTPUTS = ("dtdt", "dqdt")


def digest(name):
    return hashlib.sha256(FILES[name].read_text().encode()).hexdigest()


def from_gfortran(names, scratch):
    """The block, each kernel's results on it, and the seconds that one core takes for a column."""
    block = atmosphere(BLOCK)
    found = {"version": VERSION, **block}
    np.savez(scratch / "block.npz", **block)
    np.savez(scratch / "grid.npz", **{key: np.tile(array, TIMED_COLUMNS // BLOCK) for key, array in block.items()})
    for name in names:
        common = {"sources": FILES[name], "entry": "kernel", "layout": "c"}
        fgpt.verify(**common, to="fortran", inputs=scratch / "block.npz", save=scratch / name)
        after = snapshot.read(snapshot.find(scratch / name)[0]).after
        timings = fgpt.bench(**common, to="numpy", inputs=scratch / "grid.npz").timings["kernel"]
        found[name] = np.array([after[output].data.T for output in OUTPUTS])
        found[f"{name}.seconds"], found[f"{name}.digest"] = timings["fortran"].seconds / TIMED_COLUMNS, digest(name)
    return found


def stored(names):
    found = dict(np.load(REFERENCES))
    if found["version"] != VERSION or any(found[f"{name}.digest"] != digest(name) for name in names):
        sys.exit(f"{REFERENCES} is out of date. Run this with --save-references where there is a gfortran.")
    return found


def timed(function, *arguments):
    return measure(lambda: lambda: jax.block_until_ready(function(*arguments)))


def run(names, references, columns, scratch):
    jax.config.update("jax_enable_x64", True)
    grid = {key: jnp.tile(references[key], columns // BLOCK) for key in ("t", "q", "p")}
    size = grid["t"].nbytes
    bandwidth = 2 * size / timed(jax.jit(jnp.negative), grid["t"]).seconds
    print(f"{jax.devices()[0].device_kind}, {columns} x {LEVELS}; copying an array moves {bandwidth / 1e9:.0f} GB/s")
    print(f"{'kernel':22} {'time (ms)':>10} {'first (s)':>10} {'error':>8} {'bandwidth':>10} {'Fortran cores':>14}")
    sys.path.insert(0, str(scratch))
    speeds, agreed = [], True
    for name in names:
        fgpt.translate(FILES[name], entry="kernel", layout="c", output=scratch / f"{name}_jax")
        importlib.invalidate_caches()
        model = importlib.import_module(f"{name}_jax").Model()
        timing = timed(lambda model=model: model.kernel(**grid))
        errors = [
            jnp.abs(got.reshape(LEVELS, -1, BLOCK) - expected[:, None]).max() / (np.abs(expected).max() or 1)
            for got, expected in zip(model.kernel(**grid), references[name], strict=True)
        ]
        error = np.max(errors)
        share = 5 * size / timing.seconds / bandwidth  # three arrays in and two out is the least that must move
        speeds.append(columns * references[f"{name}.seconds"] / timing.seconds)
        print(
            f"{name:22} {1e3 * timing.seconds:10.2f} {timing.first:10.1f} {error:8.0e} {share:10.0%} {speeds[-1]:14.1f}"
        )
        agreed &= bool(error < 1e-8)
    print(f"geometric mean: {statistics.geometric_mean(speeds):.1f} Fortran cores")
    return agreed


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("kernels", nargs="*", default=KERNELS, metavar="KERNEL", help=", ".join(KERNELS))
    parser.add_argument("--columns", type=int, default=1 << 20, help=f"a multiple of {BLOCK}")
    parser.add_argument("--cpu", action="store_true", help="run even if JAX sees no GPU")
    parser.add_argument("--save-references", action="store_true", help=f"only write {REFERENCES.name}")
    options = parser.parse_args()
    if options.columns < 1 or options.columns % BLOCK or not set(options.kernels) <= set(KERNELS):
        parser.error(f"--columns must be a multiple of {BLOCK}, and each KERNEL one of {', '.join(KERNELS)}")
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        if options.save_references:
            np.savez_compressed(REFERENCES, **from_gfortran(KERNELS, scratch))
            return 0
        if jax.default_backend() == "cpu" and not options.cpu:
            parser.error("JAX sees no GPU. Install its CUDA build (pip install 'jax[cuda12]'), or pass --cpu.")
        compiler = shutil.which("gfortran")
        references = from_gfortran(options.kernels, scratch) if compiler else stored(options.kernels)
        agreed = run(options.kernels, references, options.columns, scratch)
    machine = "this machine" if compiler else f"the machine that wrote {REFERENCES.name}"
    print(f"A Fortran core is gfortran -O3 -march=native at {TIMED_COLUMNS} columns, on {machine}.")
    return int(not agreed)


if __name__ == "__main__":
    sys.exit(main())
