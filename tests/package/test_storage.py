"""What a caller sees of pointers, bounds and families of types."""

import jax
import numpy as np
import pytest
from oracle import import_package

import fgpt

FAMILY = """
module media
  type, abstract :: medium
    real(8) :: depth = 1
  end type
  type, extends(medium) :: clear
    integer :: share = 2
  end type
  type, extends(medium) :: hazy
    real(8) :: share = 0.5, bounce = 0
  end type
contains
  subroutine thin(m)
    class(medium), intent(inout) :: m
    select type (m)
    type is (clear)
      m%depth = m%depth/m%share
    type is (hazy)
      m%depth = m%depth*m%share + m%bounce
    end select
  end
  real(8) function haze(m)
    type(hazy), intent(in) :: m
    haze = m%share
  end
end
"""

SERIES = """
subroutine s(x, y)
  real(8), intent(in) :: x(:)
  real(8), intent(out) :: y(size(x))
  real(8), allocatable :: terms(:)
  do i = 1, size(x)
    allocate (terms(int(x(i))))
    terms = x(i)
    y(i) = sum(terms)
    deallocate (terms)
  end do
end
"""

KEPT = """
module m
  real(8), pointer :: p(:) => null()
contains
  subroutine keep(x)
    real(8), intent(in), target :: x(:)
    p => x
  end
  real(8) function total()
    total = sum(p)
  end
end
"""


def package(tmp_path, text, entries, target="jax", **options):
    (tmp_path / "s.f90").write_text(text)
    made = fgpt.translate(tmp_path / "s.f90", entry=entries, to=target, output=tmp_path / target, **options)
    return import_package(made.folder)


@pytest.mark.parametrize("target", ["numpy", "jax"])
def test_a_class_argument_comes_back_as_its_own_type(tmp_path, target):
    p = package(tmp_path, FAMILY, ["thin", "haze"], target)
    clear, hazy = (p.Model().thin(m).m for m in (p.Clear(depth=6.0, share=3), p.Hazy(6.0, bounce=1.0)))
    assert (type(clear), clear.depth, clear.share) == (p.Clear, 2, 3)
    assert (type(hazy), hazy.depth, hazy.replace(share=0.25).share) == (p.Hazy, 4, 0.25)
    with pytest.raises(AttributeError, match="Clear has no field 'bounce'"):
        p.Clear(bounce=1.0)
    with pytest.raises(p.FortranStop, match="m must be of the type hazy"):
        p.Model().haze(clear)
    if target == "jax":
        last = jax.lax.scan(lambda m, _: (p.Model().thin(m).m, None), hazy, length=2)[0]
        assert (type(last), last.depth) == (p.Hazy, 2.5)


def test_the_types_of_a_family_outlast_a_rewrite(tmp_path):
    package(tmp_path, FAMILY, ["thin"], "numpy")
    p = import_package(fgpt.translate(tmp_path / "numpy", entry="thin", output=tmp_path / "jax").folder)
    assert p.Model().thin(p.Clear(depth=6.0)).m.depth == 3


def test_a_size_with_no_bound_takes_one_from_the_user(tmp_path):
    with pytest.raises(fgpt.Refusal, match="--bound s.terms=N"):
        package(tmp_path, SERIES, ["s"])
    p = package(tmp_path, SERIES, ["s"], bound={"s.terms": 4})
    assert p.Model().s(np.array([0.5, 2.5, 4.5])).y.tolist() == [0, 5, 18]
    with pytest.raises(p.FortranStop, match=r"s.f90:7: terms is longer than its bound"):
        p.Model().s(np.array([0.5, 2.5, 5.5]))


@pytest.mark.parametrize("target", ["numpy", "jax"])
def test_a_pointer_to_an_argument_of_an_earlier_call_is_an_error(tmp_path, target):
    p = package(tmp_path, KEPT, ["keep", "total"], target)
    with pytest.raises(p.FortranStop, match="p has no target"):
        p.Model().keep(np.ones(3)).model.total()
