! Grids wide enough to be cut into strips, with a width that no strip divides: branches that whole strips skip,
! shifted reads, a table with a row for each level, and one solver called for several fields.
module wide
  implicit none
  integer, parameter :: m = 701, levels = 11
contains
  subroutine solve(off, rhs, u)
    real(8), intent(in) :: off(m, levels), rhs(m, levels)
    real(8), intent(out) :: u(m, levels)
    real(8) :: ratio(m, levels), pivot(m)
    integer :: k
    ratio(:, 1) = off(:, 1)/3
    u(:, 1) = rhs(:, 1)/3
    do k = 2, levels
      pivot = 1/(3 - off(:, k)*ratio(:, k - 1))
      ratio(:, k) = off(:, k)*pivot
      u(:, k) = (rhs(:, k) + off(:, k)*u(:, k - 1))*pivot
    end do
    do k = levels - 1, 1, -1
      u(:, k) = u(:, k) + ratio(:, k)*u(:, k + 1)
    end do
  end subroutine solve
end module wide

subroutine probe(n, x, y)
  use wide
  implicit none
  integer, intent(in) :: n
  real(8), intent(in) :: x(n)
  real(8), intent(out) :: y(n)
  real(8), dimension(m, levels) :: t, q, off, u, v, w
  real(8) :: table(m, levels, 9), rain(m), a, b, c, old
  integer :: i, k, j
  do k = 1, levels
    do i = 1, m
      t(i, k) = x(1 + (i - 1)*n/m) + 0.1d0*sin(0.37d0*i + k)
      q(i, k) = cos(t(i, k)*k)
      table(i, k, :) = [(t(i, k)*j, j=1, 9)]
    end do
  end do
  rain = 0
  w = q
  do k = 1, levels
    do i = 1, m
      a = exp(0.3d0*t(i, k))/(2 + q(i, k))
      b = sqrt(a + rain(i)**2)/(1 + a)
      c = a/(1 + b)
      old = w(i, k)
      if (t(i, k) > 1.7d0) then
        c = log(1 + c)*b**0.7d0
        if (q(i, k) > 0.2d0) c = c + exp(-c/a)/sqrt(b + c)
        w(i, k) = c*old
      else if (t(i, k) < -2.2d0) then
        b = exp(-a*b)/(1 + exp(c))
      end if
      rain(i) = 0.5d0*rain(i) + (a*b + c)/(a + b + c) + 0.01d0*old*table(i, k, 1 + mod(i + k, 9))
    end do
  end do
  off = 0
  off(2:, :levels - 1) = tanh(t(:m - 1, 2:) - t(2:, :levels - 1))
  call solve(off, t, u)
  call solve(off, q, v)
  call solve(off, u*w, q)
  y = 0
  do i = 1, m
    j = 1 + mod(i, n)
    y(j) = y(j) + rain(i) + sum(u(i, :) - 2*v(i, :) + 3*q(i, :) + w(i, :))
  end do
end subroutine probe
! slow: yes
