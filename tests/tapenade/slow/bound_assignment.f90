! A type-bound assignment allocates on assignment, also in a component.
module m
  implicit none
  type vec
    real(8), allocatable :: v(:)
  contains
    procedure :: copy
    generic :: assignment(=) => copy
  end type
  type box
    type(vec) :: inner
    real(8) :: s
  end type
contains
  subroutine copy(l, r)
    class(vec), intent(inout) :: l
    class(vec), intent(in) :: r
    l%v = 2*r%v**2
  end subroutine
end module
subroutine probe(n, x, y)
  use m
  implicit none
  integer, intent(in) :: n
  real(8), intent(in) :: x(n)
  real(8), intent(out) :: y(n)
  type(vec) :: p, q
  type(box) :: b, c
  p%v = x
  q = p
  b%inner = q
  b%s = x(1)
  y = q%v*x + 1d-3*b%inner%v*b%s
end
