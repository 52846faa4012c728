! Complex intermediates, with functions that are not analytic.
subroutine probe(n, x, y)
  implicit none
  integer, intent(in) :: n
  real(8), intent(in) :: x(n)
  real(8), intent(out) :: y(n)
  complex(8) :: z(n), w
  z = cmplx(x, cshift(x, 1) + 0.1d0, 8)
  w = sum(z*conjg(cshift(z, 2)))/10 + dot_product(z(1:3), z(4:6))
  y = real(sqrt(z) + log(z)*w + sin(z/3)/cos(z/4), 8) + aimag(z**2/(z + 9) + exp(z/3)*(0.3d0, 0.7d0))
  y = y + abs(z*w) + real(z**(w/50), 8) + aimag(tanh(z/4) + asin(z/9)) + real(z*x, 8) + dble(z/(x + 4)) + z%im
end subroutine probe
