"""Checks values and gradients on a GPU against gfortran's, and times the kernels and the published schemes.

    python prove.py [NAME...]

Run it in the folder that gpu_prepare.py wrote. It needs only NumPy, JAX and the NVIDIA driver, and exits 0 if every
check ran and holds. Each job has a process of its own. They compile side by side, and then are timed one at a time.
"""

import argparse
import ctypes
import importlib
import json
import multiprocessing
import os
import resource
import statistics
import sys
import tarfile
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from fnmatch import fnmatch
from functools import partial
from pathlib import Path

import numpy as np

VERSION, ARCHIVE = 1, "cases.tar.xz"
ARRAYS = {"kernel": (("t", "q", "p"), ("dtdt", "dqdt")), "probe": (("x",), ("y",))}
ACC_DEFAULT, CU_LIMIT_STACK_SIZE = 1, 0
SIZES = {"kernel": ("ncol", "nlev"), "probe": ("n",)}


@dataclass
class Case:
    name: str
    entry: str  # a key of ARRAYS. The inputs are stacked, and so are the outputs; columns are the last axis.
    setup: bool = False
    tolerance: float = 1e-12
    slopes: str = ""  # how the gradient is checked: against "differences", or only to be "finite"
    columns: int = 0  # on which it is timed, if it is
    block: int = 0  # on which one core is timed
    targets: list[str] = field(default_factory=lambda: ["jax"])


class Fortran:
    """A case's routine. `load(name, after)` gives it as a function of integers and arrays."""

    def __init__(self, case, load):
        self.case, self.routine = case, load(case.entry, "setup" if case.setup else None)

    def bound(self, x):
        """The call, and the arrays that it reads and fills."""
        x, y = np.array(x, order="C"), np.full((len(ARRAYS[self.case.entry][1]), *x.shape[1:]), 0.0)
        return partial(self.routine, *x.shape[:0:-1], *x, *y), x, y

    def __call__(self, x):
        call, _, y = self.bound(x)
        call()
        return y


def load(library, name, after):
    loaded = ctypes.CDLL(str(library), mode=os.RTLD_LAZY)
    if after:
        loaded[after + "_"]()
    return lambda *values: loaded[name + "_"](
        *(ctypes.byref(ctypes.c_int(x)) if isinstance(x, int) else ctypes.c_void_p(x.ctypes.data) for x in values)
    )


def require_close(what, got, expected, tolerance, floor=1e-300):
    error = float(abs(got - expected).max() / max(np.abs(expected).max(), floor))
    assert error <= tolerance, f"{what}: wrong by {error:.1e}"
    return error


def median_time(call):
    """Of about a quarter of a second's calls, after one that is not counted."""
    call()
    times = []
    while len(times) < 3 or (sum(times) < 0.25 and len(times) < 50):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


class Grid:
    """A block of columns, repeated. Only the first and the last copy may differ, through a stencil's edges."""

    def __init__(self, case, folder, columns):
        block = np.load(folder / "block.npy").astype(np.float64)
        self.case, self.block = case, block[..., : max(columns // 3, 1)]
        self.copies = max(columns // self.block.shape[-1], 3)
        self.shape = (*block.shape[:-1], self.copies * self.block.shape[-1])
        self.plain = Fortran(case, partial(load, folder / "fortran.so"))

    def check(self, results):
        expected = np.split(self.plain(np.tile(self.block, 3)), 3, axis=-1)
        for got, first, inner, last in zip(results, *expected, strict=True):
            got = got.reshape(*got.shape[:-1], self.copies, -1)
            for part, want in ((got[..., :1, :], first), (got[..., 1:-1, :], inner), (got[..., -1:, :], last)):
                require_close("the large grid", part, want[..., None, :], 1e-7)

    def one_core(self):
        return self.copies * median_time(self.plain.bound(self.block)[0])


def in_jax(case, folder, given, columns):
    """Gives what its checks found, and then what its timings did."""
    import jax
    from gpu_costs import costs

    sys.path.insert(0, str(folder))
    start = importlib.import_module("generated").Model()
    start = getattr(start.setup(), "model", start) if case.setup else start
    inputs, outputs = ARRAYS[case.entry]

    def call(model, x):
        sizes = dict(zip(SIZES[case.entry], x[0].shape[::-1], strict=True))
        out = getattr(model, case.entry)(**sizes, **dict(zip(inputs, x, strict=True)))
        return getattr(out, "model", model), [getattr(out, name) for name in outputs]

    forward = jax.jit(lambda model, x: call(model, x)[1])
    gradient = jax.jit(jax.grad(lambda x, model, weights: sum(map(jax.numpy.vdot, forward(model, x), weights))))
    found = {"device": jax.devices()[0].device_kind, "jax": jax.__version__, "error": 0.0}
    for x, expected in zip(given["inputs"], given["expected"], strict=True):
        model, first = call(start, x)
        got = np.array([first, call(model, x[..., ::-1])[1]])
        found["error"] = max(found["error"], require_close("values", got, expected, case.tolerance))
    if case.slopes:
        slopes = np.array(gradient(list(given["inputs"][0]), start, list(given["weight"])))
        assert np.isfinite(slopes).all(), "the gradient is not finite"
        if case.slopes == "differences":
            require_close("the gradient", np.sum(slopes * given["direction"]), given["slope"], 1e-5, 1.0)
    if not columns:
        yield found
        return
    grid = Grid(case, folder, columns)
    kind, began = jax.ShapeDtypeStruct(grid.shape[1:], np.float64), time.perf_counter()
    compiled = forward.lower(start, [kind] * len(inputs)).compile()
    found |= {"compile": time.perf_counter() - began, "columns": grid.shape[-1]}
    reverse = gradient.lower([kind] * len(inputs), start, [kind] * len(outputs)).compile()
    yield found

    x = [jax.numpy.tile(part, grid.copies) for part in grid.block]
    results, least = compiled(start, x), x[0].nbytes * (len(inputs) + len(outputs))
    grid.check(results)
    seconds, cost = median_time(lambda: jax.block_until_ready(compiled(start, x))), costs(compiled.as_text())
    found |= {"seconds": seconds, "core": grid.one_core(), "launches": cost.launches, "waits": cost.waits}
    found["gradient"] = median_time(lambda: jax.block_until_ready(reverse(x, start, results)))
    if case.entry == "kernel":
        negated, large = jax.jit(jax.numpy.negative), jax.numpy.stack(x)
        found["copy"] = 2 * large.nbytes / median_time(lambda: negated(large).block_until_ready())
        found |= {"bandwidth": least / seconds / found["copy"], "moved": cost.moved / least}
    yield found


def in_fortran(target, case, folder, given, columns):
    """As `in_jax`. A kernel's arrays stay on the device; a scheme's go there and back in each call."""
    gomp, library = ctypes.CDLL("libgomp.so.1"), folder / f"{target}.so"
    on_device, found = bool(os.environ.get("ACC_DEVICE_TYPE")), {"error": 0.0}
    assert gomp.omp_get_num_devices() or not on_device, "libgomp finds no GPU"
    gomp.acc_init(ACC_DEFAULT)  # its routines place the arrays for OpenMP too, and would refuse a device in use
    if on_device and target == "openmp":  # libgomp leaves each thread 1 KB, which a large kernel overruns
        assert not ctypes.CDLL("libcuda.so.1").cuCtxSetLimit(CU_LIMIT_STACK_SIZE, ctypes.c_size_t(4096))
    for number, (x, expected) in enumerate(zip(given["inputs"], given["expected"], strict=True)):
        fresh = library.with_suffix(f".{number}")  # the loader would keep the static variables of a path
        fresh.write_bytes(library.read_bytes())
        routine = Fortran(case, partial(load, fresh))
        got = np.array([routine(x), routine(x[..., ::-1])])
        found["error"] = max(found["error"], require_close("values", got, expected, case.tolerance))
    yield found
    if columns:
        grid = Grid(case, folder, columns)
        call, x, y = routine.bound(np.tile(grid.block, grid.copies))
        resident = [*x, *y] if case.entry == "kernel" else []
        spans = [(ctypes.c_void_p(array.ctypes.data), ctypes.c_size_t(array.nbytes)) for array in resident]
        for span in spans:
            gomp.acc_copyin(*span)
        seconds = median_time(call)
        for span in spans[len(x) :]:
            gomp.acc_copyout(*span)
        grid.check(y)
        yield found | {"seconds": seconds, "core": grid.one_core(), "columns": grid.shape[-1]}


def work(pipe, target, case, folder, columns):
    job = in_jax if target == "jax" else partial(in_fortran, target)
    try:
        for found in job(case, folder, dict(np.load(folder / "references.npz")), columns):
            pipe.send(found)
            if not columns or "seconds" in found:
                return
            pipe.recv()
    except Exception as error:
        pipe.send({"failed": f"{type(error).__name__}: {' '.join(str(error).split())[:300]}"})


class Job:
    def __init__(self, target, case, root, options):
        self.target, self.case, self.limit, self.found = target, case, options.limit, {}
        self.columns = case.columns and (options.columns or case.columns)
        self.arguments = (target, case, root / case.name, self.columns)

    def check(self):
        self.pipe, other = multiprocessing.Pipe()
        self.process = multiprocessing.get_context("spawn").Process(target=work, args=(other, *self.arguments))
        self.process.start()
        other.close()
        self._receive(last=not self.columns)

    def time(self):
        if self.columns and "failed" not in self.found:
            self.pipe.send(None)
            self._receive(last=True)

    def _receive(self, last):
        try:
            self.found |= self.pipe.recv() if self.pipe.poll(self.limit) else {"failed": "out of time"}
        except EOFError:
            self.found["failed"] = "its process ended"
        if "failed" in self.found:
            print(f"FAILED {self.case.name} ({self.target}): {self.found['failed']}", flush=True)
        if last or "failed" in self.found:
            self.process.kill()
            self.process.join()


def row(job):
    found = job.found
    text = (
        f"{job.case.name:28} {found['columns']:8} {1e3 * found['seconds']:9.2f} {found['core'] / found['seconds']:7.1f}"
    )
    if job.target == "jax":
        text += f" {found['gradient'] / found['seconds']:9.1f} {found['compile']:8.1f}"
        text += f" {found['launches']:9} {found['waits']:6}"
    return text + (f" {found['moved']:6.1f} {found['bandwidth']:10.0%}" if "moved" in found else "")


def report(jobs):
    for job in [job for job in jobs if "copy" in job.found][:1]:
        print("{device}, JAX {jax}; a copy moves {0:.0f} GB/s".format(job.found["copy"] / 1e9, **job.found))
    for target in dict.fromkeys(job.target for job in jobs):
        own = [job for job in jobs if job.target == target]
        timed = [job for job in own if "seconds" in job.found]
        more = "  gradient  compile  launches  waits  moved  bandwidth" * (target == "jax")
        print(f"\n{target:28}  columns        ms   cores{more}", *map(row, timed), sep="\n")
        if speeds := [job.found["core"] / job.found["seconds"] for job in timed if job.case.entry == "kernel"]:
            print(f"geometric mean of the kernels: {statistics.geometric_mean(speeds):.1f} Fortran cores")
        print(f"{target}: {sum('failed' not in job.found for job in own)} of {len(own)} cases hold")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", default=["*"], metavar="NAME", help="a glob pattern")
    parser.add_argument("--to", nargs="+", default=["jax", "openacc", "openmp"], metavar="TARGET")
    parser.add_argument("--columns", type=int, help="for all timings")
    parser.add_argument("--limit", type=float, default=420, help="the seconds that one job may take")
    parser.add_argument("--cpu", action="store_true", help="try this script without a GPU")
    parser.add_argument("--json", type=Path, help="write all figures to this file")
    options, began = parser.parse_args(), time.perf_counter()
    with tempfile.TemporaryDirectory() as scratch, tarfile.open(Path(__file__).with_name(ARCHIVE)) as archive:
        archive.extraction_filter = getattr(tarfile, "data_filter", None)  # Python has it from 3.11.4 on
        archive.extractall(root := Path(scratch))
        stored = json.loads((root / "cases.json").read_text())
        if stored["version"] != VERSION:
            sys.exit(f"{ARCHIVE} was not prepared with this script.")
        os.environ["LD_LIBRARY_PATH"] = os.pathsep.join(filter(None, [f"{root}/lib", os.getenv("LD_LIBRARY_PATH")]))
        os.environ |= {"JAX_PLATFORMS": "cpu" if options.cpu else "cuda", "XLA_PYTHON_CLIENT_PREALLOCATE": "false"}
        if not options.cpu:  # falling back to the host would hide every fault
            os.environ |= {"ACC_DEVICE_TYPE": "nvidia", "OMP_TARGET_OFFLOAD": "MANDATORY"}
        resource.setrlimit(resource.RLIMIT_STACK, (resource.getrlimit(resource.RLIMIT_STACK)[1],) * 2)
        cases = [Case(**case) for case in stored["cases"] if any(map(partial(fnmatch, case["name"]), options.names))]
        cases.sort(key=lambda case: case.columns or np.inf)  # the schemes compile longest
        jobs = [Job(to, case, root, options) for to in options.to for case in cases if to in case.targets]
        if not jobs:
            parser.error("no case has such a name and target")
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            list(pool.map(Job.check, jobs))
        for job in jobs:
            job.time()
    report(jobs)
    print(f"{time.perf_counter() - began:.0f} s" + ", on the CPU: these are no figures of a GPU" * options.cpu)
    if options.json:
        options.json.write_text(json.dumps({f"{job.case.name} {job.target}": job.found for job in jobs}, indent=1))
    return int(any("failed" in job.found for job in jobs))


if __name__ == "__main__":
    sys.exit(main())
