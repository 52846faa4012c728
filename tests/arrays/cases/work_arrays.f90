! One work array cut into several arguments, and rows passed with a stride.
subroutine swap(m, a, inca, b, incb)
  integer :: m, inca, incb, k
  real(8) :: a(*), b(*), t
  do k = 0, m - 1
    t = a(1 + k*inca)
    a(1 + k*inca) = b(1 + k*incb)
    b(1 + k*incb) = t
  end do
end subroutine swap
subroutine outer(m, v, square, total)
  integer :: m, i, j
  real(8) :: v(m), square(m, *), total(*)
  do j = 1, m
    square(:, j) = v*v(j)
    total(j) = sum(square(:, j))
  end do
end subroutine outer
subroutine probe(n, x, y)
  implicit none
  integer, intent(in) :: n
  real(8), intent(in) :: x(n)
  real(8), intent(out) :: y(n)
  real(8) :: w(20), a(3, 4)
  integer :: i
  a = reshape(x, [3, 4])
  call swap(4, a(1, 1), 3, a(3, 1), 3)
  y = reshape(a, [n])
  do i = 1, n
    w = 0
    w(1:3) = [x(i), 1d0, a(2, 2)]
    call outer(3, w, w(7), w(4))
    y(i) = y(i) + w(4) + w(15) + w(9)
  end do
end subroutine probe
! slow: yes
