"""Lower bounds that start-up code gives, where no entry reaches that code."""

import pytest
from oracle import SMOOTH, Probe

from fgpt.frontend.fortran.load import load
from fgpt.ir.walk import last_name
from fgpt.options import Options

SOURCE = """\
module m
  type t
    real, allocatable :: field(:)
  end type
  real, allocatable :: a(:)
  real, pointer :: p(:)
  type(t) :: r
  interface grow
    module procedure grow_real
  end interface
contains
  subroutine grow_real(v)
    real, allocatable :: v(:)
    allocate(v({lower}:3))
  end subroutine
  subroutine step(x)
    x = a(1)
    x = r%field(1)
    x = p(1)
  end subroutine
end module
subroutine start
  use m, only: a, r, p, grow, other => a
  real, allocatable :: work(:)
  real, save, target :: plain(4), edges({lower}:3) = 0
  real, dimension(-1:2) :: snow
  {statement}
end subroutine
"""


@pytest.mark.parametrize(
    ("statement", "lower", "expected"),
    [
        ("allocate(a(3), r%field(1:3))", 0, []),
        ("allocate(work(0:3))", 1, []),
        ("if (.not. allocated(a)) ALLOCATE (work(2), A(-1:size(work)), stat=i)", 1, ["a"]),
        ("allocate(real :: r % field(0:3))", 1, ["field"]),
        ("allocate(other(0:3))", 1, ["a"]),
        ("allocate(work(0:3)); call move_alloc(to=a, from=work)", 1, ["a"]),
        ("allocate(work(0:3)); allocate(r%field, mold=work)", 1, ["field"]),
        ("call grow(r%field)", 0, ["field"]),
        ("call grow(r%field)", 1, []),
        ("a = edges; r%field = edges(:); p => plain", 0, ["a"]),
        ("a = edges; p => edges", 1, []),
        ("if (x > 0) r%field = snow; p => edges", 0, ["field", "p"]),
        ("allocate(a, source=snow); p(0:) => plain", 1, ["a", "p"]),
    ],
)
def test_unreached_allocation(tmp_path, statement, lower, expected):
    (tmp_path / "a.f90").write_text(SOURCE.format(statement=statement, lower=lower))
    body = load(Options(sources=(tmp_path,), entries=("step",))).procedures["m.step"].body
    assert [symbol.name for stmt in body if (symbol := last_name(stmt.value)).shifted] == expected


DRIVEN = """
module m
contains
  subroutine step(t, y)
    real(8), {kind} :: t(:)
    real(8) :: y
    y = t(1)
  end subroutine
  subroutine advance(field, y)
    real(8), {kind} :: field(:)
    real(8) :: y
    call step(field, y)
  end subroutine
end module
subroutine probe(n, x, y)
  use m
  real(8) :: x(n), y(n)
  real(8), {kind} :: work(:)
  allocate(work({lower}:n - 1 + {lower}))
  work(:) = x
  call advance(work, y(1))
end subroutine
"""


@pytest.mark.parametrize("kind", ["allocatable", "pointer"])
def test_an_entry_asks_for_the_bounds_that_its_callers_give(kind):
    plain, shifted = (Probe(DRIVEN.format(kind=kind, lower=lower), entries=("step",)) for lower in (1, 0))
    x = SMOOTH[0]
    assert plain.model("numpy").step(t=x).y == plain.expected(x)[0, 0]
    assert shifted.model("numpy").step(t=x, t_lbound1=0).y == shifted.expected(x)[0, 0]
    with pytest.raises(RuntimeError, match="give its lower bound as t_lbound1"):
        shifted.model("numpy").step(t=x)
