! Bounds that come from a record of which the routine changes other components, or the same ones.
module tiles
  implicit none
  type tile
    integer :: first = 3, last = 6, count = 2
    real(8) :: total = 0
  end type tile
contains
  subroutine gather(t, v)
    type(tile), intent(inout) :: t
    real(8), intent(inout) :: v(t%first:t%last)
    real(8) :: w(t%first:t%last), few(t%count)
    w = v**2
    call grow(t)
    few = w(4)
    t%total = sum(few) + lbound(w, 1)
    v(5) = w(6)
  end subroutine gather
  subroutine grow(t)
    type(tile), intent(inout) :: t
    t%count = t%count + 1
  end subroutine grow
end module tiles
subroutine probe(n, x, y)
  use tiles
  implicit none
  integer, intent(in) :: n
  real(8), intent(in) :: x(n)
  real(8), intent(out) :: y(n)
  type(tile) :: t
  y = x
  call gather(t, y)
  y = y + t%total*t%count
end subroutine probe
