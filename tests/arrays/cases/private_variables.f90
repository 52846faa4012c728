! Scalars and arrays that each trip has for itself, and whose last or earlier value is used after.
module helpers
  implicit none
  real(8) :: scratch(3), seen = 0
contains
  subroutine fill(v)
    real(8), intent(in) :: v
    scratch = [v, v*v, 1d0]
    seen = v
  end subroutine fill
end module helpers
subroutine probe(n, x, y)
  use helpers
  implicit none
  integer, intent(in) :: n
  real(8), intent(in) :: x(n)
  real(8), intent(out) :: y(n)
  real(8) :: w(4), t, s, u
  integer :: i, j, k
  w = 7
  t = 5
  do i = 1, n
    t = x(i)
    w(1:2) = [t, 2*t]
    call fill(t + w(4))
    y(i) = sum(w) + scratch(2)
  end do
  y = y + t + w(2) + w(3) + seen + scratch(1)
  do i = 1, n
    s = x(i)
    if (s > 0) then
      do j = 1, 3
        s = j*x(i)
      end do
    end if
    do k = 2, n
      u = x(k)*s
    end do
    y(i) = y(i) + s + u
  end do
  do i = 1, n - 20
    t = 1000
  end do
  y(1) = y(1) + t + i + u
end subroutine probe
