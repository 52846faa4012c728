"""Runs Fortran with the real netCDF and MPI."""

import functools
import os
import re
import subprocess

import numpy as np
from oracle import N, Probe, listed_sources, new_folder

from fgpt.options import Options
from fgpt.replay.drivers.libraries import flags
from fgpt.translation import translate

os.environ["UCX_TLS"] = "self"  # one rank of MPI needs no network

_MAIN = """
{use}
real(8) :: x(12), y(12, 2)
read (*, *) x
call setup()
call probe(12, x, y(:, 1))
call probe(12, x(12:1:-1), y(:, 2))
print '(es26.17e3)', y
end
"""


def build(sources, main, library, extra=()):
    folder, (compiling, linking) = new_folder(), flags(library)
    (folder / "main.f90").write_text(main)
    command = ["gfortran", "-w", "-fallow-argument-mismatch", "-ffp-contract=off", *compiling, *extra]
    done = subprocess.run([*command, *sources, "main.f90", *linking], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return folder / "a.out"


def translated(source, target, *entries, **options):
    """The folder for a Path, or for Fortran text."""
    if isinstance(source, str):
        text, source = source, new_folder() / "case.F90"
        source.write_text(text)
    return translate(Options(sources=(source,), entries=entries, **options), target, new_folder() / target).folder


def run(program, folder, text=""):
    done = subprocess.run([program], cwd=folder, input=text, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


class MpiProbe(Probe):
    """MPI starts once in a process, so each pair of calls is a run of a program."""

    def program(self, sources, extra=()):
        homes = re.findall(r"^module (\w+)", self.options.sources[0].read_text(), re.M)
        return build(sources, _MAIN.format(use="".join(f"use {home}" for home in homes)), "mpi", extra)

    @functools.cached_property
    def reference(self):
        return self.program(self.options.sources)

    def expected(self, x, library=None):
        program = library or self.reference
        return np.array(run(program, program.parent, " ".join(map(repr, x.tolist()))).split(), float).reshape(2, N)

    def check_fortran(self, target, *extra):
        self.check_library(target, self.program(listed_sources(self.folder(target)), extra))
