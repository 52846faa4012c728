"""FINAL procedures run where gfortran runs them, and in its order."""

import pytest
from oracle import Probe, check

from fgpt.ir.errors import Refusal

TYPES = """
module m
  real(8) :: trace = 0
  type a
    real(8) :: id = 0
  contains
    final :: end_a
  end type
  type e
    real(8) :: id = 0
  contains
    final :: end_e
  end type
  type r
    real(8) :: id = 0
  contains
    final :: end_r, end_rs
  end type
  type holder
    type(a) :: z, b
    type(a), allocatable :: c
    type(e), allocatable :: es(:)
    type(a) :: passed_over(2)
  end type
  type, extends(a) :: child
    type(r) :: z
  contains
    final :: end_child
  end type
  type, extends(e) :: bare
    type(a) :: z
  end type
  type buffer
    real(8), pointer :: v(:) => null()
    real(8), allocatable :: w(:)
    integer :: count = 0
  contains
    procedure :: clear
    final :: end_buffer
  end type
contains
  subroutine note(v)
    real(8), intent(in) :: v
    trace = 0.7d0*trace + v
  end subroutine
  subroutine end_a(x)
    type(a) :: x
    call note(x%id + 1)
  end subroutine
  impure elemental subroutine end_e(x)
    type(e), intent(inout) :: x
    call note(2*x%id + 1)
  end subroutine
  subroutine end_r(x)
    type(r) :: x
    call note(3*x%id)
  end subroutine
  subroutine end_rs(x)
    type(r) :: x(:)
    call note(sum(x%id))
  end subroutine
  subroutine end_child(x)
    type(child) :: x
    x%id = 5*x%id
  end subroutine
  subroutine clear(x)
    class(buffer), intent(inout) :: x
    if (associated(x%v)) deallocate (x%v)
    if (allocated(x%w)) deallocate (x%w)
    x%count = 0
  end subroutine
  subroutine end_buffer(x)
    type(buffer), intent(inout) :: x
    call x%clear()
  end subroutine
  subroutine renew(p, z, c, all, d)
    type(a), intent(out) :: p, z
    type(a), allocatable, intent(out) :: c
    type(a), allocatable, intent(out), optional :: d
    type(e), intent(out), optional :: all(:)
    p%id = 1; z%id = 2
    if (present(all)) all%id = 3
  end subroutine
  subroutine work(x)
    real(8) :: x(12)
    {}
  end subroutine
end module
subroutine probe(n, x, y)
  use m
  real(8) :: x(n), y(n)
  call work(x)
  y = x + trace
end subroutine
"""
CASES = {
    "locals": "type(a) :: k, z, unused, b\ntype(a), allocatable :: c, d\ntype(a), save :: kept\n"
    "k%id = x(1); z%id = x(2); b%id = x(3); kept%id = 9; allocate (c); c%id = x(4)\nif (x(1) > 0) return\nk%id = 4",
    "arrays": "type(a) :: p(2)\ntype(e) :: q(0:1)\ntype(r) :: s(2), t(2, 2), u\n"
    "p%id = 1; q%id = x(1:2); s%id = x(3:4); t%id = 5; u%id = x(5)",
    "components": "type(holder) :: h(2)\nh%z%id = x(1:2); h%b%id = x(3:4); h(1)%passed_over%id = 7\n"
    "allocate (h(2)%c, h(1)%es(2)); h(2)%c%id = x(5); h(1)%es%id = x(6:7)",
    "parents": "type(child) :: c\ntype(bare) :: b(2)\nc%id = x(1); c%z%id = x(2); b%id = x(3:4); b%z%id = x(5:6)",
    "classes": "class(a), allocatable :: p, q\ntype(child) :: c\nc%id = 1\n"
    "allocate (child :: p); allocate (q); p%id = x(1); q%id = x(2); deallocate (p)",
    "blocks": "type(a) :: o\no%id = 1\ndo i = 1, 3\nblock\ntype(a) :: z, b\nz%id = x(i); b%id = 3\n"
    "if (i == 1) cycle\nif (x(i) > 0) return\nend block\nend do",
    "arguments": "type(a) :: p, z\ntype(a), allocatable :: c, d\ntype(e) :: q(3)\n"
    "p%id = x(1); z%id = x(2); q%id = x(3:5)\n"
    "allocate (c); c%id = x(6); call renew(p, z, c, q(2:)); call renew(z, p, c)\n"
    "allocate (c, d); c%id = 7; d%id = 8; call move_alloc(c, d); allocate (c); call renew(p, z, d, d=c)",
    "memory": "type(buffer) :: b\nallocate (b%v(12)); b%v = x; b%w = 2*x; call note(sum(b%v*b%w))",
}


@pytest.mark.parametrize("name", CASES)
def test_equals_gfortran(name):
    check(TYPES.replace("{}", CASES[name]), "numpy")


@pytest.mark.slow
@pytest.mark.parametrize("name", CASES)
def test_the_other_targets(name):
    check(TYPES.replace("{}", CASES[name]), ("jax", "gradient", "fortran", "openacc"))


def test_assignment_is_refused_until_the_finaliser_is_ignored():
    source = TYPES.replace("{}", "type(a) :: p, q\np%id = 1; q = p")
    with pytest.raises(Refusal, match="this assignment may run the FINAL procedure 'end_a'(.|\n)*--ignore end_a"):
        Probe(source).folder("numpy")
    assert "end_a" not in Probe(source, ignore=("end_a",)).text("numpy")
