! Tapenade's own temporaries and simplifications must not lose precision or divide integers as reals.
subroutine probe(n, x, y)
  implicit none
  integer, intent(in) :: n
  real(8), intent(in) :: x(n)
  real(8), intent(out) :: y(n)
  real, parameter :: tenth = 0.1
  real :: third
  integer :: i, k
  integer(8) :: wide
  third = 1./3
  wide = 7
  do i = 1, n
    k = i + 2
    y(i) = x(i)*tenth*0.3*third + x(i)/(k/2) + x(i)**2/3/k + (k/4)*x(i)*(1/2 + 1) + max(third*x(i), 0.2d0)
    y(i) = y(i) + abs(0.7*x(i) - real(k, 8)/7) + half(real(k, 8)/3*x(i)) + half(dble(third)/3)*x(i) + x(i)*wide/3
    y(i) = y(i) + min(real(k, 8)/7, 1.1d0)*x(i) + (real(k, 8)/7)**x(i) + sqrt(real(k, 8)/3)*x(i) + (4 + x(i))**tenth
    y(i) = y(i) + x(i)*exp(real(k)/7)*third + (x(i) + 4)**(1d0/3) + (x(i) + 4)**1.1d0 + sqrt(third)*tenth*x(i)
    y(i) = y(i) + abs(real(k, 8)/7 - 1)*x(i) + x(i)*(third/k) + x(i)/(third*tenth)/100 + sin(x(i)*(third*k))
  end do
contains
  real(8) function half(v)
    real(8), intent(in) :: v
    half = v*v/2
  end function half
end subroutine probe
