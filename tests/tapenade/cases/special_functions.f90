! Intrinsics that Tapenade does not know, or whose derivative it gets wrong.
subroutine probe(n, x, y)
  implicit none
  integer, intent(in) :: n
  real(8), intent(in) :: x(n)
  real(8), intent(out) :: y(n)
  real(8) :: t(n)
  t = x/4
  y(1) = erf(x(1)) + erfc(x(2)) + erfc_scaled(t(3))
  y(2) = gamma(x(2) + 4) + log_gamma(x(3) + 3.5d0) + gamma(t(4) - 0.1d0)/10
  y(3) = hypot(x(3), x(4)) + log10(x(5) + 4) + atan2(x(1), x(6) + 0.1d0)
  y(4) = bessel_j0(x(4)) + bessel_j1(x(5)) + bessel_jn(2, x(6)) + bessel_y0(x(7) + 4) + bessel_yn(3, x(8) + 6)
  y(5) = asinh(x(5)) + acosh(x(6) + 5) + atanh(t(7)) + asin(t(8)) + acos(t(9)) + atan(x(10))
  y(6) = sinh(x(6)) + cosh(x(7)) + tanh(x(8)) + tan(t(9))
  y(7) = mod(5*x(7), 1.3d0 + t(1)) + modulo(3*x(8), t(2) - 1.7d0) + sign(x(9), x(10)) + dim(x(11), x(12))
  y(8) = scale(x(8), 3) + fraction(x(9)) + set_exponent(x(10), 2) + anint(x(1))*x(2) + aint(x(3))*x(4)
  y(9) = norm2(x) + sum(norm2(reshape(x, [3, 4]), dim=1))
  y(10) = (x(1) + 4)**x(2) + 2d0**x(3) + abs(x(4))**0.3d0 + (x(5) + 4)**(-1.5d0) + x(6)**n/3**n + (x(7) + 4)**(-2)
  y(11) = sind(20*x(1)) + cosd(20*x(2)) + tand(10*x(3)) + atand(x(4))/50
  y(12) = max(x(1), x(2), x(3), -1d0)*min(x(4), 2*x(5), 1d0) + sign(2d0, x(6))*x(7) + epsilon(x) + tiny(x)*x(1)
end subroutine probe
