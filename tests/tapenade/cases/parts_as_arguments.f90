! Elements and sections as arguments, which Tapenade takes for their whole arrays.
subroutine reset(m, a)
  integer :: m
  real(8) :: a(m)
  a = 1
end subroutine reset

subroutine scale_by(a, b)
  real(8) :: a, b
  b = b*sin(a)
end subroutine scale_by

subroutine square_and_scale(a, b)
  real(8) :: a(3), b
  a = a*a*cos(b)
  b = b*sin(a(1)*a(3))
end subroutine square_and_scale

subroutine set_and_move(a, b, k)
  real(8) :: a, b
  integer :: k
  k = k + 1
  a = cos(b)
end subroutine set_and_move

subroutine probe(n, x, y)
  implicit none
  integer, intent(in) :: n
  real(8), intent(in) :: x(n)
  real(8), intent(out) :: y(n)
  real(8), dimension(n) :: a, b, c, d, e, f, g
  integer :: k
  a = x*x
  b = a
  c = a
  d = a
  g = a
  y = x*a*b
  call reset(1, a(2))
  call reset(3, b(2:4))
  y = y*a*b/99
  y(2) = y(2)*c(1)*d(1)*g(1)
  call scale_by(c(3), y(1))
  call square_and_scale(d(3:5), y(3))
  y(4) = y(4)*erf(g(5))
  e = 1
  f = 1
  k = 3
  call set_and_move(e(k), y(1), k)
  call square_and_scale(f(k:), y(5))
  call reset(2, y)
  y = y*e*f + x
end subroutine probe
