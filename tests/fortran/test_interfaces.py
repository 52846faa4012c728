"""Interfaces in generated Fortran name the same types as the code round them."""

from oracle import Probe

SOURCE = """
module rules
  implicit none
  type :: cell
    real(8) :: t
    procedure(change), pointer, nopass :: rule => null()
  end type
  abstract interface
    subroutine change(c)
      import :: cell
      type(cell), intent(inout) :: c
    end subroutine
  end interface
contains
  subroutine warm(c)
    type(cell), intent(inout) :: c
    c%t = c%t**2 + 1
  end subroutine
end module
subroutine probe(n, x, y)
  use rules
  implicit none
  integer, intent(in) :: n
  real(8), intent(in) :: x(n)
  real(8), intent(out) :: y(n)
  type(cell) :: a, b
  a%rule => warm
  b%t = x(1)
  call a%rule(b)
  y = x*b%t
end subroutine probe
"""


def test_a_procedure_pointer_takes_a_record_of_its_own_type():
    Probe(SOURCE).check("fortran")
