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
    flags = "-O0 -fPIC -fallow-argument-mismatch -w -finit-real=nan -finit-derived"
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
        self.libraries = {mode: self._build(mode) for mode in dict.fromkeys(self.modes)}

    def _build(self, mode):
        made(self.folder, f"{mode}/derivative.o")
        return compile_library([self.folder / mode / "derivative.o", *support()])

    def text(self, mode="adjoint"):
        return (self.folder / mode / "derivative.f90").read_text()

    def _routine(self, name, mode):
        return load_routine(self.libraries[mode], name, self.probe.setup)

    def tangent(self, x):
        y, change = np.zeros(N), np.full(N, 7.0)
        self._routine("probe_d", self.modes[0])(N, x.copy(), DIRECTION.copy(), y, change)
        return y, change

    def adjoint(self, x):
        gradient = np.zeros(N)
        self._routine("probe_b", self.modes[1])(N, x.copy(), gradient, np.zeros(N), WEIGHT.copy())
        return gradient

    def check(self):
        """The values, the tangent, and each element of the adjoint, against differences of the original."""
        probe = self.probe
        probe.check("tapenade")
        probe.check_library("Tapenade's copy", self.libraries[self.modes[1]])
        for x in SMOOTH:
            (y, change), gradient = self.tangent(x), self.adjoint(x)
            assert_close("the tangent's values", y, probe.expected(x)[0], 100 * probe.tolerance)
            if probe.smooth:
                jacobian = np.array([probe.expected(x + h)[0] - probe.expected(x - h)[0] for h in np.eye(N) * 1e-6])
                assert_close("tangent", change, DIRECTION @ jacobian / 2e-6, 1e-5, floor=1.0)
                assert_close("adjoint", gradient, jacobian @ WEIGHT / 2e-6, 1e-5, floor=1.0)
            assert_close("adjoint against tangent", gradient @ DIRECTION, change @ WEIGHT, 100 * probe.tolerance, 1.0)
        finite = np.isfinite(self.tangent(EDGES)[1]).all() and np.isfinite(self.adjoint(EDGES)).all()
        assert finite, "the derivative is not finite at exact zeros"
        return self


if __name__ == "__main__":
    for name in sys.argv[1:] or sys.exit(__doc__):
        Derivatives(Path(name)).check()
        print(f"{name}: agrees")
