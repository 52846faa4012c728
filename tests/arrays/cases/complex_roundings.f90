! Complex products and quotients round as gfortran's do, so what cancels there cancels here.
! tolerance: 1e-300
! smooth: no
subroutine probe(n, x, y)
  implicit none
  integer, intent(in) :: n
  real(8), intent(in) :: x(n)
  real(8), intent(out) :: y(n)
  complex(8) :: z(n), w(n), t
  complex :: s(n)
  integer :: i
  z = cmplx(x + 4, x(n:1:-1)/3, 8)
  w = z*conjg(z)
  y = aimag(w)*1d16 + aimag(sqrt(-w)) + aimag(dot_product(z, z))*1d16
  w = cmplx(x/7, 0.9d0, 8)
  s = z
  y = y + real(z/w) + aimag(w/z) + real(z/49) + aimag(2/w) + real(x*z*w*(0.1d0, 0.3d0)) + aimag(s*s/(s + 1))
  t = 1
  do i = 1, n
    t = t*w(i)/z(i) + 0.1d0*t
    y(i) = y(i) + aimag(t)
  end do
end subroutine probe
! slow: yes
