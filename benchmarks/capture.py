"""What capture costs a model in calls that are not recorded, and how replay's memory depends on the snapshots.

    python benchmarks/capture.py

Exits 0 if the calls cost under 2% more, and 20 times as many snapshots take under 10% more memory to replay.
"""

import argparse
import os
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

import fgpt

KERNELS = Path(__file__).parents[1] / "examples" / "climate_kernels"
MAIN = """\
program main
  use soil_grid, only: soil_init
  use soil_water, only: soil_step
  implicit none
  real(8), allocatable :: theta(:, :), rain(:), demand(:), runoff(:), drainage(:), uptake(:)
  integer :: ncol, steps, step
  read *, ncol, steps
  allocate (theta(ncol, 12), rain(ncol), demand(ncol), runoff(ncol), drainage(ncol), uptake(ncol))
  call soil_init(12)
  theta = 0.3d0
  rain = 1d-7
  demand = 5d-8
  do step = 1, steps
    call soil_step(ncol, 600d0, rain, demand, theta, runoff, drainage, uptake)
  end do
  print *, sum(theta)
end program
"""
REPLAY = """\
import sys, fgpt
from fgpt.tools.bench.stopwatch import peak_bytes
assert fgpt.verify(sys.argv[3:], entry="soil_step", to=sys.argv[1], snapshots=sys.argv[2]).passed
print(peak_bytes())
"""


def run(program, columns, steps, snapshots="", calls=""):
    """The CPU seconds that it took."""
    environment = {**os.environ, "FGPT_SNAPSHOTS": str(snapshots), "FGPT_CALLS": calls}
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    subprocess.run([program], input=f"{columns} {steps}".encode(), env=environment, capture_output=True, check=True)
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def overhead(scratch, columns, rounds):
    """From the best of many short runs, taken in turns. A run of one step gives the cost of starting."""
    programs = [(scratch / "capture" / "model", scratch / "none", "first=0"), (scratch / "plain",)]
    runs = [(program, columns, steps, *rest) for program, *rest in programs for steps in (20_000 // columns, 1)]
    times = [[run(*arguments) for arguments in runs] for _ in range(rounds)]
    counted, counted_start, plain, plain_start = map(min, zip(*times, strict=True))
    return (counted - counted_start) / (plain - plain_start) - 1


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rounds", type=int, default=300)
    parser.add_argument("--snapshots", type=int, nargs=2, default=[20, 400], metavar="N")
    parser.add_argument("--to", nargs="*", default=["numpy", "jax"])
    options = parser.parse_args()
    held = []
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        (scratch / "main.f90").write_text(MAIN)
        sources = [KERNELS / "common", KERNELS / "soil", scratch / "main.f90"]
        fgpt.capture(sources, entry="soil_step", output=scratch / "capture")
        subprocess.run(["make", "-s", "-C", scratch / "capture", "FFLAGS=-O2"], check=True)
        originals = {file.name: file for source in sources for file in (source, *source.glob("*.f90"))}
        ordered = [originals.get(name) for name in (scratch / "capture" / "sources.txt").read_text().split()]
        subprocess.run(["gfortran", "-O2", *filter(None, ordered), "-o", "plain"], cwd=scratch, check=True)

        for columns in (1, 64):
            cost = overhead(scratch, columns, options.rounds)
            print(f"calls on {columns} column(s) that are not recorded: {cost:+.1%}", flush=True)
            held.append(cost < 0.02)

        for count in options.snapshots:
            run(scratch / "capture" / "model", 2048, count, scratch / str(count), f"first={count}")
        for target in options.to:
            peaks = []
            for count in options.snapshots:
                folder = scratch / str(count)
                peaks.append(int(subprocess.check_output([sys.executable, "-c", REPLAY, target, folder, *sources])))
                size = sum(file.stat().st_size for file in folder.iterdir())
                print(
                    f"{target} replays {count} snapshots ({size / 1e6:.0f} MB) in {peaks[-1] / 1e6:.0f} MB", flush=True
                )
            held.append(0 < peaks[1] < 1.1 * peaks[0])
    return int(not all(held))


if __name__ == "__main__":
    sys.exit(main())
