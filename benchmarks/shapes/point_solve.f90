! Implicit chemistry: at every point, Newton steps that each call a 3 x 3 Gaussian elimination.
module linear
  implicit none
contains
  subroutine gauss(n, a, b)
    integer, intent(in) :: n
    real(8), intent(inout) :: a(n, n), b(n)
    real(8) :: factor
    integer :: row, col
    do col = 1, n - 1
      do row = col + 1, n
        factor = a(row, col)/a(col, col)
        a(row, col:n) = a(row, col:n) - factor*a(col, col:n)
        b(row) = b(row) - factor*b(col)
      end do
    end do
    do row = n, 1, -1
      b(row) = (b(row) - sum(a(row, row + 1:n)*b(row + 1:n)))/a(row, row)
    end do
  end subroutine gauss
end module linear

subroutine kernel(ncol, nlev, t, q, p, dtdt, dqdt)
  use linear
  implicit none
  integer, intent(in) :: ncol, nlev
  real(8), intent(in) :: t(ncol, nlev), q(ncol, nlev), p(ncol, nlev)
  real(8), intent(out) :: dtdt(ncol, nlev), dqdt(ncol, nlev)
  real(8) :: old(3), c(3), f(3), jacobian(3, 3), k1, k2
  integer :: i, k, step
  do k = 1, nlev
    do i = 1, ncol
      k1 = 30*exp(-1200/t(i, k))
      k2 = p(i, k)/2d5
      old = [1d0, 50*q(i, k), 0.1d0]
      c = old
      do step = 1, 2
        f(1) = c(1) - old(1) + k1*c(1)*c(2) - k2*c(3)
        f(2) = c(2) - old(2) + k1*c(1)*c(2)
        f(3) = c(3) - old(3) - k1*c(1)*c(2) + k2*c(3)
        jacobian(1, :) = [1 + k1*c(2), k1*c(1), -k2]
        jacobian(2, :) = [k1*c(2), 1 + k1*c(1), 0d0]
        jacobian(3, :) = [-k1*c(2), -k1*c(1), 1 + k2]
        call gauss(3, jacobian, f)
        c = c - f
      end do
      dtdt(i, k) = c(3) - old(3)
      dqdt(i, k) = (c(2) - old(2))/50
    end do
  end do
end subroutine kernel
