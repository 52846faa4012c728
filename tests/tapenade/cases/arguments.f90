! One variable as two arguments, optional arguments passed on, sections, and external interfaces.
subroutine product_of(m, a, b, c)
  integer :: m
  real(8) :: a(m), b(*), c(m)
  c = a*b(1:m)/3
end subroutine product_of

subroutine mix(a, b)
  real(8) :: a(3), b(3)
  a = a*b
  b = b*cos(a)
end subroutine mix

subroutine bump(a, b)
  real(8) :: a, b
  a = a*b/9
  a = a + sin(b)
end subroutine bump

subroutine shift(v, by, scale)
  real(8), intent(inout) :: v(0:)
  real(8), intent(in), optional :: by(:), scale
  v(0) = v(0)*v(ubound(v, 1))/9
  if (present(by)) v = v*cos(by)
  call inner(scale)
contains
  subroutine inner(s)
    real(8), intent(in), optional :: s
    if (present(s) .and. .not. present(by)) v = v*s
    if (present(s)) v(1) = v(1)*s
  end subroutine inner
end subroutine shift

subroutine probe(n, x, y)
  implicit none
  integer, intent(in) :: n
  real(8), intent(in) :: x(n)
  real(8), intent(out) :: y(n)
  interface
    subroutine shift(v, by, scale)
      real(8), intent(inout) :: v(0:)
      real(8), intent(in), optional :: by(:), scale
    end subroutine shift
  end interface
  real(8) :: w(2*n), a(3, 4)
  y = x
  a = reshape(x, [3, 4])
  call product_of(n, x, x, w)
  call product_of(n, w, x, w(n + 1))
  call product_of(4, a(1, :), a(2, :), a(3, :))
  call product_of(6, a(1, 2), w(3:), y(2:12:2))
  call shift(y)
  call shift(y(n:1:-1), w(n + 1:))
  call shift(y(1:3), scale=y(5)/9)
  call shift(y(4:6), a(:, 4), a(1, 4))
  call mix(w(1:3), w(4:6))
  call product_of(3, w, x, w)
  call bump(y(2), y(2))
  call bump(y(1), y(1) + 1)
  y(7:12) = y(7:12) + w(1:6)
end subroutine probe
