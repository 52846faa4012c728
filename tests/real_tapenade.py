"""Differentiates a probe with the real Tapenade, through the generated Makefile, and compares with gfortran.

python tests/real_tapenade.py FILE...
"""

import functools
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
from corpus import package_folder
from oracle import EDGES, SMOOTH, N, Probe, assert_close, compile_library, load_routine

DIRECTION, WEIGHT = np.random.default_rng(3).normal(size=(2, N))


@functools.cache
def environment():
    """The variables that select the copy of Tapenade in the pinned hydro-smash distribution."""
    home = package_folder("hydro-smash") / "tapenade" / "tapenade_3.16"
    # Where its parser does not run, Tapenade would try to fetch one with docker.
    subprocess.run([home / "bin" / "linux" / "fortranParser", "-version"], check=True, capture_output=True)
    return {"TAPENADE_HOME": str(home), "JAVA_TOOL_OPTIONS": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"}


def make(folder, *arguments):
    command = ["make", *arguments]
    return subprocess.run(command, cwd=folder, env=os.environ | environment(), capture_output=True, text=True)


def made(folder, *targets):
    # With locals that start as NaN, a derivative that Tapenade forgets to set cannot pass by luck.
    flags = "-O0 -fPIC -fallow-argument-mismatch -w -finit-real=nan -finit-integer=0 -finit-derived"
    done = make(folder, "-s", *targets, f"FFLAGS={flags}", "CFLAGS=-fPIC")
    assert done.returncode == 0, f"{folder}\n{done.stdout[-1500:]}\n{done.stderr[-3000:]}"


@functools.cache
def support():
    """Tapenade's run-time support, compiled once."""
    folder = Probe(Path(__file__).parent / "probes" / "core_recurrence.f90").folder("tapenade")
    names = [f"kit/{name}.o" for name in ("adStack", "adBinomial", "adBuffer")]
    made(folder, *names)
    return [folder / name for name in names]


class Derivatives:
    """Of y by x."""

    def __init__(self, source, together=False, **options):
        self.probe = Probe(source, wrt=("x",), of=("y",), **options)
        self.folder = self.probe.folder("tapenade")
        self.modes = ("both", "both") if together else ("tangent", "adjoint")
        self._libraries = {}

    def library(self, mode):
        if mode not in self._libraries:
            made(self.folder, f"{mode}/derivative.o")
            self._libraries[mode] = compile_library([self.folder / mode / "derivative.o", *support()])
        return self._libraries[mode]

    def text(self, mode="adjoint"):
        return (self.folder / mode / "derivative.f90").read_text()

    def _routine(self, name, mode):
        return load_routine(self.library(mode), name, self.probe.setup)

    def tangent(self, x):
        y, change = np.zeros(N), np.full(N, 7.0)
        self._routine("probe_d", self.modes[0])(N, x.copy(), DIRECTION.copy(), y, change)
        return y, change

    def adjoint(self, x):
        gradient = np.zeros(N)
        self._routine("probe_b", self.modes[1])(N, x.copy(), gradient, np.zeros(N), WEIGHT.copy())
        return gradient

    def _jacobian(self, x):
        """By central differences of the original. A row is for one element of x."""
        return (
            np.array([self.probe.expected(x + h)[0] - self.probe.expected(x - h)[0] for h in np.eye(N) * 1e-6]) / 2e-6
        )

    def check_adjoint(self):
        self.probe.check_library("Tapenade's copy", self.library(self.modes[1]))
        for x in SMOOTH if self.probe.smooth else ():
            assert_close("adjoint", self.adjoint(x), self._jacobian(x) @ WEIGHT, 1e-5, floor=1.0)
        assert np.isfinite(self.adjoint(EDGES)).all(), "the adjoint is not finite at exact zeros"

    def check(self):
        probe, tolerance = self.probe, 100 * self.probe.tolerance
        probe.check("tapenade")
        self.check_adjoint()
        for x in SMOOTH:
            y, change = self.tangent(x)
            assert_close("the tangent's values", y, probe.expected(x)[0], tolerance)
            if probe.smooth:
                assert_close("tangent", change, DIRECTION @ self._jacobian(x), 1e-5, floor=1.0)
            assert_close("adjoint against tangent", self.adjoint(x) @ DIRECTION, change @ WEIGHT, tolerance, 1.0)
        assert np.isfinite(self.tangent(EDGES)[1]).all(), "the tangent is not finite at exact zeros"


if __name__ == "__main__":
    for name in sys.argv[1:] or sys.exit(__doc__):
        Derivatives(Path(name)).check()
        print(f"{name}: agrees")
