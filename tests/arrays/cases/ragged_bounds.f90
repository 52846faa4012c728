! Bounds and sections that differ from point to point, or follow from the data.
module helpers
  implicit none
contains
  subroutine smooth(m, a, total)
    integer, intent(in) :: m
    real(8), intent(inout) :: a(m)
    real(8), intent(out) :: total
    real(8) :: old(m)
    integer :: k
    old = a
    do k = 2, m
      a(k) = old(k) + 0.5d0*a(k - 1)
    end do
    total = sum(a) + size(a)
  end subroutine smooth
end module helpers
subroutine probe(n, x, y)
  use helpers
  implicit none
  integer, intent(in) :: n
  real(8), intent(in) :: x(n)
  real(8), intent(out) :: y(n)
  real(8) :: a(n, 6), b(6), s
  integer :: i, k, top
  do i = 1, n
    top = 1 + mod(int(abs(x(i))*7), 6)
    a(i, :) = x(1:6)
    a(i, 1:top) = a(i, 1:top)*x(i)
    y(i) = sum(a(i, top:)) + maxval(a(i, :top))
    do k = top, 2, -1
      a(i, k - 1) = a(i, k - 1) + 0.25d0*a(i, k)
    end do
    b = a(i, :)
    call smooth(top, b, s)
    y(i) = y(i) + s + b(6)
    do k = 1, top, 2
      y(i) = y(i)*0.9d0 + k
    end do
    y(i) = y(i) + sum(x(1:i)) + k
  end do
  top = 2 + count(x > 0)/2
  call smooth(top, y(2:top + 1), s)
  y(n) = y(n) + s
  do k = 1, n
    y(k) = y(k) + 0.01d0*sum(y(1:k))
  end do
end subroutine probe
! slow: yes
