"""How translation grows from 10,000 to 100,000 reached lines, and how much faster it is the next time.

    python benchmarks/scaling.py [--to TARGET] [--lines SMALL LARGE] [--against COMMIT]

Each figure is of a whole `fgpt translate` process; growth leaves out what an empty model takes. Exits 1 if time or
memory for each line grows by more than half, if a run after no edit or after an edit to one procedure is not five
times faster, or if the edited run's output is not that of a cold run. With --against, the large model must also
translate four times as fast as at that commit, in no more memory.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
GROWTH, REUSE, GAIN = 1.5, 5.0, 4.0
PER_MODULE = 10

SCHEME = """\
  ! Condensation, then diffusion between the levels of each column.
  subroutine scheme{i}(ncol, nlev, dt, t, q, rain)
    integer, intent(in) :: ncol, nlev
    real(8), intent(in) :: dt
    real(8), intent(inout) :: t(ncol, nlev), q(ncol, nlev), rain(ncol)
    real(8) :: flux(ncol, 0:nlev), saturated, excess
    integer :: i, k
    do k = 1, nlev
      do i = 1, ncol
        saturated = 3.8d-3*exp(17.27d0*(t(i, k) - 273.16d0)/(t(i, k) - {i}d-3 - 35.86d0))
        if (q(i, k) > saturated) then
          excess = min(q(i, k) - saturated, rate{m}*dt)
          q(i, k) = q(i, k) - excess
          t(i, k) = t(i, k) + latent*excess
          rain(i) = rain(i) + excess
        else if (rain(i) > 0) then
          q(i, k) = q(i, k) + 1d-3*rain(i)
        end if
      end do
    end do
    flux = 0
    do k = 1, nlev - 1
      flux(:, k) = 0.5d0*flux(:, k - 1) + rate{m}*(t(:, k + 1) - t(:, k))
    end do
    where (t > 200) t = t + dt*(flux(:, 1:) - flux(:, :nlev - 1))
  end subroutine
"""
DRIVER = """\
  subroutine {name}(ncol, nlev, dt, t, q, rain)
{uses}    integer, intent(in) :: ncol, nlev
    real(8), intent(in) :: dt
    real(8), intent(inout) :: t(ncol, nlev), q(ncol, nlev), rain(ncol)
{calls}  end subroutine
"""


def driver(name, callees, modules=()):
    calls = "".join(f"    call {callee}(ncol, nlev, dt, t, q, rain)\n" for callee in callees)
    return DRIVER.format(name=name, calls=calls, uses="".join(f"    use {module}\n" for module in modules))


def write_model(folder, lines):
    """Modules of physics schemes, each with state of its own, all reached from `step`. Gives the number of lines."""
    files = {"constants": "module constants\n  real(8), parameter :: latent = 2490\nend module\n"}
    count = 0
    while sum(text.count("\n") for text in files.values()) < lines:
        numbers = range(count * PER_MODULE, (count + 1) * PER_MODULE)
        files[f"physics{count}"] = (
            f"module physics{count}\n  use constants\n  implicit none\n  real(8) :: rate{count} = 1d-4\ncontains\n"
            + "".join(SCHEME.format(i=i, m=count) for i in numbers)
            + driver(f"run{count}", (f"scheme{i}" for i in numbers))
            + "end module\n"
        )
        count += 1
    files["step"] = driver("step", (f"run{m}" for m in range(count)), (f"physics{m}" for m in range(count)))
    folder.mkdir()
    for name, text in files.items():
        (folder / f"{name}.f90").write_text(text)
    return sum(text.count("\n") for text in files.values())


def translate(folder, target, arguments=None, package=ROOT):
    """The processor seconds and peak megabytes of one run. Its output and its cache stand beside `folder`."""
    command = [
        sys.executable,
        "-P",
        "-m",
        "fgpt",
        "translate",
        *(arguments or [folder, "--entry", "step"]),
        "--to",
        target,
    ]
    environment = {**os.environ, "XDG_CACHE_HOME": f"{folder}_cache", "PYTHONPATH": str(package)}
    process = subprocess.Popen([*command, "-o", f"{folder}_out"], env=environment, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"fgpt translate failed on {folder.name}")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def edit(folder):
    """Add a statement in the middle of one module, which also moves the procedures below it."""
    paths = sorted(folder.glob("physics*.f90"))
    path, line = paths[len(paths) // 2], "    flux = 0\n"
    pieces = path.read_text().split(line)
    pieces[PER_MODULE // 2] += "    rain = 0.99d0*rain\n"
    path.write_text(line.join(pieces))


def translate_cold(folder, target, package=ROOT):
    """As `translate`, without what earlier runs have left."""
    for suffix in ("cache", "out"):
        shutil.rmtree(f"{folder}_{suffix}", ignore_errors=True)
    return translate(folder, target, package=package)


def written(folder):
    return {path: path.read_bytes() for path in Path(f"{folder}_out").rglob("*") if path.is_file()}


def export(commit, folder):
    folder.mkdir()
    archive = subprocess.run(["git", "-C", ROOT, "archive", commit, "fgpt"], stdout=subprocess.PIPE, check=True)
    subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
    return folder


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--to", default="jax")
    parser.add_argument("--lines", type=int, nargs=2, default=(10_000, 100_000), metavar=("SMALL", "LARGE"))
    parser.add_argument("--against", metavar="COMMIT")
    options = parser.parse_args()
    per_line, unchanged, edited, passed = [], [], [], True
    with tempfile.TemporaryDirectory() as scratch:
        earlier = options.against and export(options.against, Path(scratch, "earlier"))
        write_model(Path(scratch, "empty"), 0)
        start_time, start_memory = translate(Path(scratch, "empty"), options.to)
        print(f"{'lines':>8} {'seconds':>8} {'MB':>6} {'unchanged':>10} {'edited':>7}")
        print(f"{0:8} {start_time:8.1f} {start_memory:6.0f}")
        for size in options.lines:
            folder = Path(scratch, f"lines{size}")
            lines = write_model(folder, size)
            (time, memory), (again, _) = translate(folder, options.to), translate(folder, options.to)
            edit(folder)
            after, _ = translate(folder, options.to)
            print(f"{lines:8} {time:8.1f} {memory:6.0f} {again:10.1f} {after:7.1f}", flush=True)
            per_line.append(((time - start_time) / lines, (memory - start_memory) / lines))
            unchanged.append(time / again)
            edited.append(time / after)
            if size == options.lines[0]:
                files = written(folder)
                translate_cold(folder, options.to)
                if files != written(folder):
                    sys.exit("The output after an edit is not that of a cold run.")
        if earlier:
            old_time, old_memory = translate_cold(folder, options.to, earlier)
            print(f"{lines:8} {old_time:8.1f} {old_memory:6.0f} at {options.against}")
            print(f"That is {old_time / time:.1f} times the time (at least {GAIN:.0f})", end=" ")
            print(f"and {old_memory / memory:.2f} times the memory (at least 1).")
            passed = old_time >= GAIN * time and old_memory >= memory
    time, memory = (large / small for small, large in zip(*per_line, strict=True))
    print(f"For each line, time grows {time:.2f} times and memory {memory:.2f} times (1 is linear, at most {GROWTH}).")
    print(f"An unchanged run is {unchanged[0]:.0f} and {unchanged[1]:.0f} times faster (at least {REUSE:.0f}).")
    print(f"An edited run is {edited[0]:.1f} and {edited[1]:.1f} times faster (the large one at least {REUSE:.0f}).")
    return int(not passed or max(time, memory) > GROWTH or min(*unchanged, edited[1]) < REUSE)


if __name__ == "__main__":
    sys.exit(main())
