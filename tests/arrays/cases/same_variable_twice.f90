! One variable passed as two arguments, or as an argument and through its module.
module helpers
  implicit none
  real(8) :: level = 1
contains
  subroutine step(a, b, c)
    real(8) :: a, b, c
    a = a + c
    c = b*2
  end subroutine step
  subroutine shift(m, from, to)
    integer :: m, k
    real(8) :: from(m), to(m)
    do k = 2, m
      to(k) = from(k - 1)*0.5d0 + from(k)
    end do
  end subroutine shift
  subroutine raise(v, r)
    real(8) :: v, r
    level = level + 1
    r = r + v
  end subroutine raise
end module helpers
subroutine probe(n, x, y)
  use helpers
  implicit none
  integer, intent(in) :: n
  real(8), intent(in) :: x(n)
  real(8), intent(out) :: y(n)
  real(8) :: s, t
  y = x
  s = x(1)
  t = x(2)
  call step(s, s, t)
  call shift(n, y, y)
  call raise(level, s)
  y = y + s + t
end subroutine probe
