! Values that NumPy could hand on without a copy, taken from arrays that change afterwards.
subroutine probe(n, x, y)
  implicit none
  integer, intent(in) :: n
  real(8), intent(in) :: x(n)
  real(8), intent(out) :: y(n)
  real(8) :: b(n), s, t
  real(8), allocatable :: kept(:), level(:)
  complex(8) :: z(n)
  logical :: done(n)
  integer :: i
  y = 0
  done = x > 0
  where (.not. done)
    done = .true.
  elsewhere
    y = x
  end where
  b = 2*x
  z = cmplx(x, 3*x, 8)
  do i = 1, n
    s = merge(x(i), b(i), n < 0)
    t = aimag(z(i))
    b(i) = x(i)/7
    z(i) = 0
    y(i) = y(i) + s + t
  end do
  kept = same(b)
  b = 0
  level = two(x)
  level(1) = 5
  y = y + kept + level
  b = x
  call clear(merge(b, x, n > 0), b)
contains
  subroutine clear(old, new)
    real(8) :: old(:), new(:)
    new = 0
    y = y + old
  end subroutine
  elemental real(8) function same(v)
    real(8), intent(in) :: v
    same = v
  end function
  elemental real(8) function two(v)
    real(8), intent(in) :: v
    two = 2
  end function
end subroutine
