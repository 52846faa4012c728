"""`fgpt bench` on the kernels: NumPy, JAX and the gradient beside gfortran -O3 -march=native, on one core.

    python benchmarks/kernels.py [GROUP|KERNEL...] [--columns N] [--layout fortran] [--chart FILE]

The groups are kernels (tests/kernels), shapes (benchmarks/shapes) and examples (examples/climate_kernels). Exits 0 if
all results agree and, in each group, JAX's geometric mean speed is at least --mean times that of the Fortran.
"""

import argparse
import sys
import tempfile
from pathlib import Path
from statistics import geometric_mean

from workloads import FILES, GROUPS, INPUTS, prepared

import fgpt

HEADS = ("Fortran (ms)", "NumPy speed", "JAX speed", "first call (s)", "gradient cost")


def measured(name, columns, layout):
    """A figure for each of HEADS."""
    with tempfile.TemporaryDirectory() as scratch:
        sources, keywords = prepared(name, columns, Path(scratch), layout)
        result = fgpt.bench(sources, to=["numpy", "jax"], **keywords)
    if result.status:
        sys.exit(f"{name}: {result}")
    ((entry, timings),) = result.timings.items()
    speeds = [result.speed(entry, target) for target in ("numpy", "jax")]
    cost = timings["gradient"].seconds / timings["jax"].seconds
    return [1e3 * timings["fortran"].seconds, *speeds, timings["jax"].first, cost]


def show(name, figures):
    cells = (f"{figure:.2f}" if isinstance(figure, float) else figure for figure in figures)
    print(f"{name:24}", *(f"{cell:>15}" for cell in cells), flush=True)


def draw(file, speeds):
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    figure = Figure(figsize=(7, 0.9 + 0.26 * len(speeds)), layout="constrained")
    axes = figure.subplots()
    names = sorted(speeds, key=speeds.get)
    bars = axes.barh([name.replace("_", " ") for name in names], [speeds[name] for name in names], color="#3b78b8")
    axes.bar_label(bars, fmt="%.1f", padding=3)
    axes.axvline(1, color="black", linewidth=0.8, linestyle=":")
    axes.set(xlabel="Speed of generated JAX on one core (gfortran -O3 -march=native = 1)")
    axes.spines[["top", "right"]].set_visible(False)
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": ""}):
        figure.savefig(file, metadata={"Date": None})


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", default=list(GROUPS), metavar="GROUP|KERNEL")
    parser.add_argument("--columns", type=int, default=4096)
    parser.add_argument("--layout", choices=["c", "fortran"], default="c")
    parser.add_argument("--mean", type=float, default=1.0)
    parser.add_argument("--chart", type=Path, help="draw the first group into this SVG file")
    options = parser.parse_args()
    if unknown := set(options.names) - {*GROUPS, *FILES, *INPUTS}:
        parser.error(f"no group or kernel is named {', '.join(sorted(unknown))}")
    groups = [GROUPS[name] for name in options.names if name in GROUPS]
    groups += filter(None, [[name for name in options.names if name not in GROUPS]])
    holds = True
    for names in groups:
        show("", HEADS)
        rows = {}
        for name in names:
            rows[name] = measured(name, options.columns, options.layout)
            show(name, rows[name])
        means = [geometric_mean(column) for column in zip(*rows.values(), strict=True)]
        show("geometric mean", ["", *means[1:]])
        holds &= means[2] >= options.mean
        if options.chart and names is groups[0]:
            draw(options.chart, {name: row[2] for name, row in rows.items()})
    return int(not holds)


if __name__ == "__main__":
    sys.exit(main())
