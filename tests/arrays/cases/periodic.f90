! Neighbours round a ring, which are rolls where the loop covers the ring and gathers where it does not.
subroutine probe(n, x, y)
  implicit none
  integer, intent(in) :: n
  real(8), intent(in) :: x(n)
  real(8), intent(out) :: y(n)
  real(8) :: grid(n, 3), row(3)
  integer :: i, k
  do k = 1, 3
    do i = 1, n
      grid(i, k) = k*x(mod(i, n) + 1) - x(modulo(i - 2, n) + 1)**2 + x(mod(i + 3, n) + 1)
    end do
  end do
  do i = 1, n
    row = cshift(grid(i, :), 1)
    y(i) = row(1) - 2*row(3) + grid(modulo(i - 5, n) + 1, 2) + x(mod(i, n - 1) + 1)
  end do
  do i = 2, n
    y(i) = y(i) + x(mod(i, n) + 1)
  end do
  y = y + cshift(x, -2) + sum(cshift(grid, n + 1, dim=1)*cshift(grid, -1, dim=2), dim=2)
end subroutine
