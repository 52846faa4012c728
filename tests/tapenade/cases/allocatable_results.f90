! Functions and subroutines that allocate their results.
module results
  implicit none
contains
  function with_squares(v) result(r)
    real(8), intent(in) :: v(:)
    real(8), allocatable :: r(:)
    r = [v, v*v]
  end function with_squares
  function sines(v) result(r)
    real(8), intent(in) :: v(:)
    real(8), allocatable :: r(:)
    allocate (r(size(v)))
    r = sin(v)
  end function sines
  function positive(v) result(r)
    real(8), intent(in) :: v(:)
    real(8), allocatable :: r(:)
    r = pack(v, v > 0.1d0)/9
  end function positive
  subroutine squares(a, v)
    real(8), allocatable, intent(out) :: a(:)
    real(8), intent(in) :: v(:)
    allocate (a(size(v)))
    a = v*v
  end subroutine squares
end module results

subroutine probe(n, x, y)
  use results
  implicit none
  integer, intent(in) :: n
  real(8), intent(in) :: x(n)
  real(8), intent(out) :: y(n)
  real(8), allocatable :: a(:)
  integer :: k
  y = x
  do k = 1, 2
    y(1:6) = with_squares(y(1:3))*sines(y(4:9))
  end do
  y(7) = sum(positive(y)**2)
  call squares(a, y)
  y = a*a/99
  deallocate (a)
end subroutine probe
