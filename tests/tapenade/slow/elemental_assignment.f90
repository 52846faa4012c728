! Elemental defined assignments, to and from a derived type.
module m
  implicit none
  type q
    real(8) :: v
    character(8) :: unit = 'K'
    logical :: set = .false.
  contains
    procedure :: a1, a2
    procedure, pass(r) :: a3
    generic :: assignment(=) => a1, a2, a3
  end type
contains
  pure subroutine a1(l, r)
    class(q), intent(inout) :: l
    real(8), intent(in) :: r
    l%v = r + 273.15d0; l%set = .true.
  end subroutine
  elemental subroutine a2(l, r)
    class(q), intent(inout) :: l
    type(q), intent(in) :: r
    l%v = r%v**2; l%unit = r%unit
  end subroutine
  elemental subroutine a3(l, r)
    real(8), intent(out) :: l
    class(q), intent(in) :: r
    l = r%v*1d-4
  end subroutine
end module
subroutine probe(n, x, y)
  use m
  implicit none
  integer, intent(in) :: n
  real(8), intent(in) :: x(n)
  real(8), intent(out) :: y(n)
  type(q) :: a(n), b(n), c
  integer :: i
  do i = 1, n
    a(i) = x(i)*x(1)
  end do
  c = 2d0
  b = c
  b(2:) = a(:n-1)
  y = b
end
