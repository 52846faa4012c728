"""Generic names, type-bound procedures and internal procedures, as entries and under --replace."""

import numpy as np
import pytest
from oracle import import_package

import fgpt
from fgpt.ir.errors import Refusal

GENERICS = """
module scaling
  implicit none
  private
  public :: stretch, lens, use_stretch
  interface stretch
    module procedure stretch, stretch_each, stretch_single, stretch_count
  end interface
  type lens
    real(8) :: power = 2
  contains
    procedure :: focus_all, focus_one
    generic :: focus => focus_all, focus_one
  end type
contains
  function stretch(v, f) result(r)
    real(8), intent(in) :: v(3), f
    real(8) :: r(3)
    r = f*v
  end function
  function stretch_each(v, f) result(r)
    real(8), intent(in) :: v(3), f(3)
    real(8) :: r(3)
    r = f*v + 1
  end function
  function stretch_single(v, f) result(r)
    real(4), intent(in) :: v(3), f
    real(4) :: r(3)
    r = f*v + 2
  end function
  function stretch_count(v, f) result(r)
    real(8), intent(in) :: v(3)
    integer, intent(in) :: f
    real(8) :: r(3)
    r = f*v + 3
  end function
  subroutine focus_all(this, v)
    class(lens), intent(in) :: this
    real(8), intent(inout) :: v(:)
    v = this%power*v
  end subroutine
  subroutine focus_one(this, v)
    class(lens), intent(in) :: this
    real(8), intent(inout) :: v
    v = -v
  end subroutine
  subroutine use_stretch(v)
    real(8), intent(inout) :: v(3)
    type(lens) :: l
    v = stretch(v, 2d0) + stretch(v, v)
    call l%focus(v)
  end subroutine
end module
module mirrors
  use scaling
  type, extends(lens) :: mirror
  contains
    procedure :: focus_all => reflect
  end type
contains
  subroutine reflect(this, v)
    class(mirror), intent(in) :: this
    real(8), intent(inout) :: v(:)
    v = 7
  end subroutine
end module
"""
EXTENSIONS = """
module prisms
  use scaling
  type, extends(lens) :: prism
  contains
    procedure :: focus_all => split
  end type
contains
  subroutine split(this, v)
    class(prism), intent(in) :: this
    real(8), intent(inout) :: v(:)
    call spectral_library(v)
  end subroutine
end module
subroutine look(l, v)
  use scaling
  class(lens), intent(in) :: l
  real(8), intent(inout) :: v(3)
  call l%focus(v)
end subroutine
"""
INTERNAL = """
program decay
  implicit none
  integer, parameter :: n = 3
  type law
    real(8) :: rate
  end type
  type(law) :: fall
  real(8) :: u(n) = 1
  integer :: k
  call absent_library()
  do k = 1, 3
    call advance(0.1d0)
  end do
contains
  subroutine start()
    fall%rate = 2
  end subroutine
  subroutine advance(dt)
    real(8), intent(in) :: dt
    u = u - dt*loss()
  end subroutine
  function loss()
    real(8) :: loss(n)
    loss = fall%rate*u**2
  end function
end program
subroutine column(n, t, dz, idle)
  implicit none
  integer, intent(in) :: n
  real(8), intent(inout) :: t(0:n)
  real(8), intent(in) :: dz, idle
  real(8) :: flux(n)
  real(8), parameter :: half = 0.5d0
  integer, save :: calls = 0
  integer :: k
  call diffuse(2d0)
  t = t + damped(1d0)
contains
  subroutine diffuse(kappa)
    real(8), intent(in) :: kappa
    call gradient()
    do k = 1, n
      t(k) = t(k) - half*kappa*flux(k)
    end do
    calls = calls + 1
  end subroutine
  subroutine gradient()
    flux = (t(1:) - t(:n - 1))/dz
  end subroutine
  real(8) function damped(x)
    real(8), intent(in) :: x
    damped = x/dz
  end function
end subroutine
"""
V = np.arange(3.0)
SLOW = pytest.mark.slow
TARGETS = ["numpy", pytest.param("jax", marks=SLOW)]


@pytest.fixture
def translated(folder):
    (folder / "all.f90").write_text(GENERICS + INTERNAL)

    def translated(entry, to="numpy", sources="all.f90", **options):
        return import_package(fgpt.translate(sources, entry=entry, to=to, output=f"p_{to}", **options).folder)

    return translated


def test_a_generic_name_chooses_by_type_kind_and_rank(translated):
    import jax

    numpy, again = translated("stretch").Model(), translated("stretch", "jax", "p_numpy").Model()
    for model in (numpy, again):
        assert model.stretch(v=V, f=2.0).tolist() == [0, 2, 4]
        assert model.stretch(V, V).tolist() == [1, 2, 5]
        assert model.stretch(v=V.astype("f4"), f=2.0).tolist() == [2, 4, 6]
        assert model.stretch(v=V, f=2).tolist() == [3, 5, 7]
        with pytest.raises(TypeError, match="no procedure of stretch takes these arguments"):
            model.stretch(v=V, f=np.ones((3, 3)))
    assert jax.grad(lambda f: again.stretch(v=V, f=f).sum())(2.0) == 3


@pytest.mark.parametrize(
    "name", ["focus", pytest.param("lens%focus", marks=SLOW), pytest.param("scaling.focus", marks=SLOW)]
)
def test_a_generic_binding_follows_overrides(translated, name):
    p = translated(name)
    assert p.Model().focus(this=p.Lens(), v=V).v.tolist() == [0, 2, 4]
    assert p.Model().focus(this=p.Lens(), v=3.0).v == -3
    assert p.Model().focus(this=p.Mirror(), v=V).v.tolist() == [7, 7, 7]


def test_a_class_argument_takes_the_extensions_that_can_be_read(translated, folder):
    (folder / "more.f90").write_text(EXTENSIONS)
    p = translated("look", sources=["all.f90", "more.f90"])
    assert p.Model().look(l=p.Mirror(), v=V).v.tolist() == [7, 7, 7] and not hasattr(p, "Prism")


def test_generics_are_replaced(translated):
    p = translated("use_stretch", replace={"stretch": "operator:neg", "lens%focus": "operator:neg"})
    model = p.Model(replaced={"stretch": lambda v, f: v + f, "focus": lambda this, v: v - this.power})
    assert model.use_stretch(v=V).v.tolist() == [0, 3, 6]


@pytest.mark.parametrize("target", TARGETS)
def test_internal_entries(translated, target):
    model = translated(["start", "decay.advance", "diffuse"], target).Model()
    assert np.allclose(model.start().model.advance(dt=0.1).model.decay.u, 0.8)
    out = model.diffuse(kappa=2.0, t=V**2, dz=2.0)
    assert out.t.tolist() == [0, 0.5, 2.5] and out.flux.tolist() == [0.5, 1.5] and out.model.column.calls == 1


@pytest.mark.slow
@pytest.mark.parametrize("line", ["--entry start --entry advance", "--entry diffuse --reference isolated"])
def test_internal_entries_verify(run, line):
    status, text = run(f"verify . {line} --to numpy fortran", {"all.f90": INTERNAL})
    assert status == 0, text


def test_an_internal_entry_and_its_host(translated):
    with pytest.raises(Refusal, match="its host column is reached too"):
        translated(["column", "diffuse"])


@pytest.mark.parametrize("target", TARGETS)
def test_a_replaced_internal_procedure_gets_its_hosts_variables(translated, target):
    p = translated("column", target, replace={"gradient": "operator:neg", "damped": "operator:neg"})
    model = p.Model(replaced={"gradient": lambda t, dz: np.ones(2) * t[0] / dz, "damped": lambda x: 10 * x})
    assert model.column(t=V + 4, dz=2.0, idle=0.0).t.tolist() == [14, 13, 14]
