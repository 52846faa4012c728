"""Edits a generated NumPy package, and checks that its JAX follows it. The NumPy itself is the oracle here."""

import functools
import shutil
import textwrap

import numpy as np
from oracle import EDGES, SMOOTH, N, Probe, assert_close, import_package, new_folder

from fgpt.options import Options
from fgpt.translation import translate

SOIL = """
module soil
  real(8), parameter :: melt = 0.3d0
  real(8) :: rate = 0.5d0, store(12) = 1d0
  real(8), allocatable :: history(:)
  type layer
    real(8) :: water = 0.25d0, heat(2) = 1d0
  end type
contains
  real(8) function runoff(water)
    real(8), intent(in) :: water
    runoff = rate * water**2 + melt
  end function
end module

subroutine probe(n, x, y)
  use soil
  integer, intent(in) :: n
  real(8), intent(in) :: x(n)
  real(8), intent(out) :: y(n)
  type(layer) :: top
  integer :: i
  top%water = x(1)
  do i = 1, n
    y(i) = runoff(x(i)) + store(i) * top%water
  end do
  store = 0.9d0 * store + x
  if (allocated(history)) y = y + history
end subroutine
"""
HEAD = """import math

import numpy as np

from . import _runtime as ft
from . import _types as types
from . import soil


def probe(m, n, x, y):
"""
FIRST_LINE = HEAD.count("\n") + 1


@functools.cache
def _original():
    return Probe(SOIL).folder("numpy")


class Package:
    def __init__(self, original=None):
        self.folder = shutil.copytree(original or _original(), new_folder() / "edited")

    def edit(self, file, old, new):
        text = (self.folder / file).read_text()
        assert old in text, text
        (self.folder / file).write_text(text.replace(old, new, 1))
        return self

    def append(self, file, text):
        with (self.folder / file).open("a") as stream:
            stream.write("\n\n" + textwrap.dedent(text))
        return self

    def body(self, text, rest=""):
        """Replace the entry's statements. `rest` follows at the top level."""
        body = textwrap.indent(textwrap.dedent(text).strip("\n"), "    ")
        (self.folder / "probe.py").write_text(f"{HEAD}{body}\n\n\n{textwrap.dedent(rest)}")
        return self

    def translate(self, entries=("probe",), **options):
        return translate(Options((self.folder,), entries, **options), "jax", new_folder() / "fast").folder

    def check(self, gradients=True, inputs=(*SMOOTH, EDGES), **arguments):
        """Two calls in a row give NumPy's values, and the gradient is that of NumPy's differences."""
        import jax

        slow, fast = import_package(self.folder), import_package(self.translate())

        def twice(package, x):
            first = package.Model().probe(n=N, x=x, **arguments)
            return first.y, first.model.probe(n=N, x=x[::-1], **arguments).y

        for x in inputs:
            assert_close("y", np.stack(twice(fast, x)), np.stack(twice(slow, x)), 1e-12)
        if gradients:
            direction, weight = np.random.default_rng(3).normal(size=(2, N))
            gradient = jax.jit(jax.grad(lambda x: fast.Model().probe(n=N, x=x, **arguments).y @ weight))
            plus, minus = (twice(slow, SMOOTH[0] + h * direction)[0] @ weight for h in (1e-6, -1e-6))
            assert_close("gradient", gradient(SMOOTH[0]) @ direction, (plus - minus) / 2e-6, 1e-6, floor=1.0)
            assert np.isfinite(gradient(EDGES)).all()
        return fast
