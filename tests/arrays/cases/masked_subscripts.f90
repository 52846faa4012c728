! Subscripts that are out of range wherever their guard is false.
subroutine probe(n, x, y)
  implicit none
  integer, intent(in) :: n
  real(8), intent(in) :: x(n)
  real(8), intent(out) :: y(n)
  real(8) :: a(0:3, n), short(5)
  integer :: i, k
  a = 1
  short = x(1:5)
  y = 0
  do i = 1, n
    if (i > 2) y(i) = x(i - 2)
    if (i < n - 1 .and. x(i) > 0) y(i) = y(i) + x(i + 2)*x(n + 1 - i)
    if (i <= 5) short(i) = short(i)*x(i)
    do k = -1, 4
      if (k >= 0 .and. k <= 3 .and. i > 1) a(k, i - 1) = k*x(i)
    end do
  end do
  do i = n, 2, -2
    if (x(i) < 1) y(i - 1) = y(i - 1) + sum(short) + a(2, i)
  end do
  y(n:1:-1) = y + sum(a, dim=1)
  k = -3
  y(1:k) = 99
  do i = 1, k
    y(i) = 98
  end do
end subroutine probe
