! Counters that Python counts from 0, in every place where one is also a number.
subroutine probe(n, x, y)
  implicit none
  integer, intent(in) :: n
  real(8), intent(in) :: x(n)
  real(8), intent(out) :: y(n)
  real(8) :: a(n), b(0:n), c(2*n)
  integer :: j, k, top
  a = x
  b = 1
  c = 0
  y = 0
  top = 0
  do k = 2, n
    a(k) = a(k - 1)/2 + a(k) + x(k)*x(k - 1) + y(k) + y(k - 1) + x(k) + x(k) + x(k) + x(k) + x(k) + x(k) + k
    if (k > 3 .and. k <= n - 2) y(k) = y(k - 1) + a(k) + x(k)*x(k) + x(k)
    if (k > n - 3 .or. 5 == k) y(k) = y(k) - a(k - 1) + x(k) + x(k)
    if (x(k) > 1) top = k
    b(k) = b(k - 1)/3 + x(k) + x(k) + x(k) + x(k) + x(k)
    c(2*k - 1) = c(2*k - 3) + x(n + 1 - k) + x(k) + x(k) + x(k) + a(k) + a(k) + a(k) + a(k) + twice(k)
  end do
  do k = n - 1, 1, -2
    y(k) = y(k) + y(k + 1)/2 + x(k) + x(k) + x(k)
    do j = k, n
      y(j) = y(j) + y(k)/8 + x(j) + x(j) + x(k) + x(k)
    end do
  end do
  y = y + a + b(1:) + c(1::2) + top + k
contains
  real(8) function twice(i)
    integer, intent(in) :: i
    twice = 2*i
  end function
end subroutine
! slow: yes
