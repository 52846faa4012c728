"""The ways to run GPU Fortran. A plain run on the host would hide races and wrong data clauses."""

import os
import re
import subprocess
import tempfile
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path

from fgpt.backends.fortran.offload.folder import NVPTX_FLAGS
from fgpt.frontend.source.text import outline, split
from fgpt.output import Files
from fgpt.replay.drivers import gfortran
from fgpt.replay.drivers.reference import Variant

NO_FALLBACK = {"ACC_DEVICE_TYPE": "nvidia", "OMP_TARGET_OFFLOAD": "MANDATORY"}
_THREADS = {"OMP_NUM_THREADS": "3", "OMP_DYNAMIC": "false", "OMP_WAIT_POLICY": "passive", "OMP_STACKSIZE": "64M"}
_HOST_ONLY = "-foffload=disable"
_LIBRARY = "libfgpt_device.so"
_KERNEL = re.compile(r"\s*!\$(?:acc parallel loop|omp target teams distribute parallel do)\b(.*)", re.I)
_SHARING = re.compile(r"\b(?:collapse|firstprivate|private|reduction)\([^)]*\)", re.I)
_DO = re.compile(r"(\s*(?:\w+: *)?do \w+ *=)([^!]*)", re.I)
# Only a device with memory of its own leaves the host's array as it was.
_PROBE = """\
integer :: x(1) = 0
!$acc parallel copyin(x)
!$omp target map(to: x)
x(1) = 1
!$omp end target
!$acc end parallel
if (x(1) == 1) error stop
end
"""


def variants(files: Files, target: str, scratch: Path) -> list[Variant]:
    """One that cannot run here has a `doubt`."""
    gfortran.require(f"run the {target} version")
    on_host = (f"-f{target}", _HOST_ONLY)
    if not any(_KERNEL.match(line) for text in _sources(files).values() for line in text.splitlines()):
        note = "It ran on the host: no loop is offloaded. `fgpt inspect` says why."
        return [Variant(target, files, on_host, {}, lambda _: note)]
    compiler, on_gpu = Path(gfortran.command()[0]).name, (f"-f{target}", *NVPTX_FLAGS)
    if gfortran.is_gnu() and reaches_device(on_gpu, NO_FALLBACK, scratch):
        note = "It ran on an NVIDIA GPU, with fallback to the host forbidden."
        plain = Variant(target, files, on_gpu, NO_FALLBACK, lambda _: note)
    else:
        why = "finds no NVIDIA GPU here, or cannot compile for one" if gfortran.is_gnu() else "got no offload flags"
        plain = Variant(target, files, on_host, {}, lambda _: f"It ran on the host, not on a device: {compiler} {why}.")
    threads = Variant(f"{target}, reversed on threads", edited(files, on_threads), ("-fopenmp", _HOST_ONLY), _THREADS)
    device = Variant(f"{target}, on a simulated device", edited(files, without_defaults), on_host)
    if not gfortran.is_gnu():
        doubt = f"This check did not run: it needs gfortran, and FC names {compiler}. Unset FC."
        return [plain, replace(threads, doubt=doubt), replace(device, doubt=doubt)]
    simulation = simulated_device(scratch)
    if reaches_device(on_host, simulation, scratch):
        return [plain, threads, replace(device, environment=simulation)]
    doubt = f"This check did not run: programs of {compiler} do not load the simulated device. Use gfortran on Linux."
    return [plain, threads, replace(device, doubt=doubt)]


def simulated_device(scratch: Path) -> dict[str, str]:
    """The environment in which a program built for the host runs its kernels in separate memory."""
    folder = tempfile.mkdtemp(dir=scratch)
    source = Path(__file__).parent / "simulated_device.f90"
    command = [*gfortran.command(), "-w", "-O1", "-shared", "-fPIC", str(source), "-o", _LIBRARY]
    subprocess.run(command, cwd=folder, capture_output=True)
    libraries = os.pathsep.join(filter(None, [folder, os.environ.get("LD_LIBRARY_PATH")]))
    return {**_THREADS, "LD_LIBRARY_PATH": libraries, "LD_PRELOAD": _LIBRARY}


def reaches_device(flags: tuple[str, ...], environment: Mapping[str, str], scratch: Path) -> bool:
    folder = Path(tempfile.mkdtemp(dir=scratch))
    (folder / "probe.f90").write_text(_PROBE)
    command = [*gfortran.command(), *flags, "probe.f90", "-o", "probe"]
    if subprocess.run(command, cwd=folder, capture_output=True).returncode:
        return False
    return not subprocess.run([folder / "probe"], env={**os.environ, **environment}, capture_output=True).returncode


def _sources(files: Files) -> dict[str, str]:
    own = {name: text for name, text in files.items() if name.endswith(".f90")}
    return {name: text if isinstance(text, str) else text.decode(errors="replace") for name, text in own.items()}


def edited(files: Files, change: Callable[[str], str]) -> Files:
    return {**files, **{name: change(text) for name, text in _sources(files).items()}}


def without_defaults(text: str) -> str:
    """OpenMP kernels that, like the OpenACC ones, do not compile if a variable is in none of their clauses."""
    return re.sub(r"(!\$omp target teams distribute parallel do(?: simd)?)", r"\1 defaultmap(none)", text)


def on_threads(text: str) -> str:
    """Each kernel as a loop on the host's threads, each of which takes its trips backwards."""
    out, to_reverse = [], 0
    rows = iter(text.splitlines())
    for line in rows:
        directive = re.match(r"\s*!\$(acc|omp)\b", line, re.I)
        while (directive or to_reverse) and line.rstrip().endswith("&"):
            line = line.rstrip()[:-1] + re.sub(r"^\s*(!\$\w+)?&", "", next(rows))
        if kernel := _KERNEL.match(line):
            out.append(f"!$omp parallel do schedule(static) {' '.join(_SHARING.findall(kernel[1]))}")
            depth = re.search(r"collapse\((\d+)\)", line)
            to_reverse = int(depth[1]) if depth else 1
        elif to_reverse and (loop := _DO.match(line)):
            start, stop, step = (f"({part.strip()})" for part in [*split(loop[2], outline(loop[2])), "1"][:3])
            out.append(f"{loop[1]} {start} + (({stop} - {start} + {step})/{step} - 1)*{step}, {start}, -{step}")
            to_reverse -= 1
        elif not directive:
            out.append(line)
    return "".join(f"{line}\n" for line in out)
