! Small matrices at each point: elimination with pivots that each point chooses, and sweeps that revise a level.
subroutine solve(m, a, b)
  implicit none
  integer, intent(in) :: m
  real(8), intent(inout) :: a(m, m), b(m)
  real(8) :: row(m), held
  integer :: j, k, p
  do j = 1, m - 1
    p = j
    do k = j + 1, m
      if (abs(a(k, j)) > abs(a(p, j))) p = k
    end do
    row = a(p, :); a(p, :) = a(j, :); a(j, :) = row
    held = b(p); b(p) = b(j); b(j) = held
    do k = j + 1, m
      held = a(k, j)/a(j, j)
      a(k, j:) = a(k, j:) - held*a(j, j:)
      b(k) = b(k) - held*b(j)
    end do
  end do
  do j = m, 1, -1
    b(j) = (b(j) - sum(a(j, j + 1:m)*b(j + 1:m)))/a(j, j)
  end do
end subroutine solve

subroutine probe(n, x, y)
  implicit none
  integer, intent(in) :: n
  real(8), intent(in) :: x(n)
  real(8), intent(out) :: y(n)
  real(8) :: a(3, 3), b(3), level(n, 0:10), share(n, 4), flow
  integer :: i, k, pick(n), ends(5)
  do i = 1, n
    a = reshape([x(i), 1.1d0, 0.3d0, 7d0, x(i)/4, 1d0, 0.5d0, 1d0, 9 + x(i)], [3, 3])
    b = [1d0, x(i), 2d0]
    call solve(3, a, b)
    y(i) = b(1) + 2*b(2) + maxval(b)
  end do
  do k = 0, 10
    level(:, k) = sin(k*x + 0.3d0)
  end do
  do k = 0, 9
    do i = 1, n
      flow = 0.3d0*(level(i, k) - level(i, k + 1))
      if (flow > 0.01d0) level(i, k + 1) = level(i, k + 1) + flow
      level(i, k) = level(i, k) - flow**2
    end do
  end do
  do k = 9, 2, -1
    level(:, k - 1) = level(:, k - 1) + 0.2d0*level(:, k + 1)*level(:, k - 2)
    level(:, k + 1) = level(:, k + 1)*0.9d0 + level(:, k)
  end do
  share = level(:, 1:4)
  pick = 1 + mod(int(abs(x)*3), 4)
  do i = 1, n
    share(i, pick(i)) = share(i, 5 - pick(i))*x(i)
    y(i) = y(i) + sum(level(i, pick(i):)) + share(i, 2) + sum(share(i, :))
  end do
  ends = [pick(1), 3, 4, 1, 2]
  ends(ends(1):) = 5
  y(1:5) = y(1:5) + ends
end subroutine probe
! slow: yes
