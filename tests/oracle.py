"""Compares fgpt with gfortran on a program that defines `subroutine probe(n, x, y)`, and perhaps `subroutine setup()`.

    python tests/oracle.py CHECK[,CHECK...] FILE...

`n` is 12, and `x` and `y` are `real(8)` arrays of that size. The checks are:
  numpy, jax   two calls in a row on three inputs (jax: inside jax.jit, and under jax.vmap)
  gradient     jax.jvp and jax.grad against differences of the Fortran; finite at exact zeros
  rewrite      as jax, but translated from the generated NumPy package
  fortran, openacc, openmp, tapenade   the emitted Fortran, compiled and run on the host
Comment lines in the program may say:
  ! sources: PACKAGE/FOLDER FILE...   third-party files, in compile order (see models/packages.txt)
  ! default real: 8     ! preprocess: yes     ! tolerance: 1e-10
  ! smooth: no          finite differences say nothing of this derivative
"""

import _ctypes
import ctypes
import functools
import importlib.util
import itertools
import os
import re
import shutil
import subprocess
import sys
import tempfile
import weakref
from dataclasses import replace
from pathlib import Path

import numpy as np
from corpus import package_folder

from fgpt.options import Options
from fgpt.translation import translate

N = 12
SMOOTH = [np.random.default_rng(seed).uniform(-3, 3, N) for seed in (1, 2)]
EDGES = np.array([0.0, 0.5, -0.5, 2.5, -2.5, 1.0, 0.0, 1.5, -1.5, -1.0, 2.5, 2.0])
INPUTS = np.array([*SMOOTH, EDGES])
FORTRAN_FLAGS = {"fortran": [], "tapenade": [], "openacc": ["-fopenacc"], "openmp": ["-fopenmp"]}

_scratch = tempfile.TemporaryDirectory(prefix="fgpt-tests-")
_serial = itertools.count()


def check(source, targets=("numpy", "jax"), *, suffix=".f90", tolerance=None, **options):
    """Assert that each check holds for Fortran text or a Path. `options` are fields of Options. Returns the Probe."""
    probe = Probe(source, suffix=suffix, tolerance=tolerance, **options)
    for target in [targets] if isinstance(targets, str) else targets:
        probe.check(target)
    return probe


def new_folder():
    folder = Path(_scratch.name, f"case{next(_serial)}")
    folder.mkdir()
    return folder


def compile_library(sources, flags=()):
    """A shared library of the sources, which stand in compile order."""
    folder = new_folder()
    command = ["gfortran", "-std=legacy", "-w", "-ffree-line-length-none", "-shared", "-fPIC", *flags, *sources]
    done = subprocess.run([*command, "-o", "library.so"], cwd=folder, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, f"gfortran rejects the program:\n{done.stderr[:4000]}"
    return folder / "library.so"


def load_routine(library, name, after=None):
    """An external routine that takes ints and arrays, with fresh static variables (the loader caches by path)."""
    ctypes.CDLL(str(library), mode=os.RTLD_LAZY)  # never unloaded, and so neither are libgfortran and libgomp
    copy = shutil.copy(library, f"{library}.{next(_serial)}")
    loaded = ctypes.CDLL(copy, mode=os.RTLD_LAZY)
    os.remove(copy)
    weakref.finalize(loaded, _ctypes.dlclose, loaded._handle).atexit = False  # a process has only so many mappings
    if after:
        getattr(loaded, after + "_")()

    def pointer(value):
        return ctypes.byref(ctypes.c_int64(value)) if isinstance(value, int) else value.ctypes.data_as(ctypes.c_void_p)

    return lambda *arguments: getattr(loaded, name + "_")(*map(pointer, arguments))


def import_package(folder):
    """A generated package, under a name of its own."""
    name = f"generated{next(_serial)}"
    spec = importlib.util.spec_from_file_location(name, Path(folder, "__init__.py"))
    sys.modules[name] = package = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(package)
    return package


def listed_sources(folder):
    """The files of a generated Fortran folder, in compile order."""
    return [folder / name for name in (folder / "sources.txt").read_text().split()]


def assert_close(what, got, expected, tolerance, floor=0.0):
    """The largest difference, relative to the largest expected value, is within the tolerance."""
    got, expected = np.asarray(got), np.asarray(expected)
    assert (got.dtype, got.shape) == (expected.dtype, expected.shape), (
        f"{what}: {got.dtype}{got.shape}, expected {expected.dtype}{expected.shape}"
    )
    error = np.max(np.abs(got - expected)) / max(np.max(np.abs(expected)), floor, 1e-300)
    assert error <= tolerance, f"{what}: wrong by {error:.1e}\n got {got!r}\n expected {expected!r}"


class Probe:
    """A program, its gfortran build and its translations, each made on first use."""

    def __init__(self, source, *, suffix=".f90", tolerance=None, **options):
        if isinstance(source, str):
            text, source = source, new_folder() / f"probe{suffix}"
            source.write_text(text)
        text = source.read_text(errors="replace")
        notes = dict(re.findall(r"^! ([a-z ]+): (.*)$", text, re.M))
        self.tolerance = tolerance or float(notes.get("tolerance", 1e-12))
        self.smooth = notes.get("smooth") != "no"
        self.setup = "setup" if "subroutine setup()" in text else None
        sources = [
            file
            for package, folder, patterns in re.findall(r"^! sources: ([^/]+)/(\S+) (.*)$", text, re.M)
            for pattern in patterns.split()
            for file in sorted((package_folder(package) / folder).glob(pattern))
        ]
        noted = Options(
            sources=(*sources, source.resolve()),
            entries=("probe", "setup") if self.setup else ("probe",),
            default_real=int(notes.get("default real", 4)),
            cpp="preprocess" in notes,
        )
        self.options = replace(noted, **options)
        self._folders = {}

    @functools.cached_property
    def reference(self):
        options = self.options
        flags = ["-O0", "-ffp-contract=off", *(["-cpp"] if options.cpp else [])]
        flags += ["-fdefault-real-8", "-fdefault-double-8"] if options.default_real == 8 else []
        flags += ["-fdefault-integer-8"] * (options.default_integer == 8)
        flags += [f"-ffixed-line-length-{options.fixed_line_length}", *["-ffree-form"] * options.free_form]
        flags += [*(f"-D{define}" for define in options.defines), *(f"-I{path}" for path in options.include_dirs)]
        return compile_library(options.sources, flags)

    def folder(self, target):
        """The generated folder."""
        if target not in self._folders:
            options, to = self.options, target
            if target == "rewrite":
                options, to = Options(sources=(self.folder("numpy"),), entries=options.entries), "jax"
            self._folders[target] = translate(options, to, new_folder() / target).folder
        return self._folders[target]

    def text(self, target):
        """The generated code, without the run-time support."""
        files = sorted(self.folder(target).glob("[!_.]*"))
        return "\n".join(file.read_text(errors="replace") for file in files if file.suffix in (".py", ".f90"))

    def model(self, target):
        model = import_package(self.folder(target)).Model()
        return getattr(model.setup(), "model", model) if self.setup else model

    def expected(self, x, library=None):
        """The results of calling the Fortran on x, then on x reversed."""
        probe, results = load_routine(library or self.reference, "probe", self.setup), np.zeros((2, N))
        probe(N, x.copy(), results[0])
        probe(N, x[::-1].copy(), results[1])
        return results

    def check(self, target):
        if target in FORTRAN_FLAGS:
            flags = ["-O1", "-foffload=disable", *FORTRAN_FLAGS[target]]
            self.check_library(target, compile_library(listed_sources(self.folder(target)), flags))
        elif target == "numpy":
            for x in INPUTS:
                assert_close("numpy", _two_calls(self.model(target), x.copy()), self.expected(x), self.tolerance)
        elif target == "gradient":
            self._check_gradient()
        else:
            self._check_jax(target)

    def check_library(self, what, library):
        for x in INPUTS:
            assert_close(what, self.expected(x, library), self.expected(x), self.tolerance)

    def _check_jax(self, target):
        import jax

        model = self.model(target)
        calls = jax.jit(lambda x: jax.numpy.stack(_two_calls(model, x)))
        expected = np.array([self.expected(x) for x in INPUTS])
        for x, y in zip(INPUTS, expected, strict=True):
            assert_close(target, calls(x), y, self.tolerance)
        assert_close(f"{target} under vmap", jax.vmap(calls)(INPUTS), expected, self.tolerance)

    def _check_gradient(self):
        import jax

        model = self.model("jax")
        direction, weight = np.random.default_rng(3).normal(size=(2, N))

        def first(x):
            return model.probe(n=N, x=x).y

        forward = jax.jit(lambda x: jax.jvp(first, (x,), (direction,))[1])
        reverse = jax.jit(jax.grad(lambda x: first(x) @ weight))
        for x in SMOOTH:
            if self.smooth:
                plus, minus = (self.expected(x + h * direction)[0] for h in (1e-6, -1e-6))
                assert_close("jvp", forward(x), (plus - minus) / 2e-6, 1e-5, floor=1.0)
            assert_close("grad against jvp", reverse(x) @ direction, forward(x) @ weight, 100 * self.tolerance, 1.0)
        finite = np.isfinite(forward(EDGES)).all() and np.isfinite(reverse(EDGES)).all()
        assert finite, "the derivative is not finite at exact zeros"


def _two_calls(model, x):
    results = []
    for argument in (x, x[::-1]):
        out = model.probe(n=N, x=argument)
        model = getattr(out, "model", model)
        results.append(out.y.copy())
    return results


def main(checks, *files):
    failures = 0
    for file in files:
        probe = Probe(Path(file))
        for target in checks.split(","):
            try:
                probe.check(target)
            except Exception as error:
                if os.environ.get("FGPT_DEBUG") == "1":
                    raise
                failures += 1
                print(f"{Path(file).name} {target}: {type(error).__name__}: {' '.join(str(error).split())[:240]}")
    print(f"{failures} failures in {len(files)} files")
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if len(sys.argv) > 2 else __doc__)
