! Transformations with DIM, MASK, ORDER and PAD, on arrays whose size the data decide.
subroutine probe(n, x, y)
  implicit none
  integer, intent(in) :: n
  real(8), intent(in) :: x(n)
  real(8), intent(out) :: y(n)
  real(8) :: a(3, 4), b(4, 4)
  integer :: m, at(2)
  m = count(x > 0.1d0)
  a = reshape(x(1:7), [3, 4], pad=x(10:11)**2, order=[2, 1])
  b = matmul(transpose(a), a)
  b = matmul(b, b)/100 + cshift(b, [1, 0, 2, -1], dim=2) + eoshift(b, 1, x(1:4), 1)
  at = maxloc(b)
  y = b(at(1), at(2)) + x(findloc(x > -9, .true., 1, back=.true.))
  y(1:4) = y(1:4) + matmul(b, x(1:4)) + matmul(x(5:8), b) + minval(b, 1, mask=b > -900)
  y(1:m) = y(1:m) + pack(x, x > 0.1d0)**2*sum(pack(x, x < 0))
  y = y + unpack(x(1:m)*y(1:m), x > 0.1d0, x**3) + product(1 + x(1:m)/9)
  y(5:7) = y(5:7) + sum(spread(x(1:3), 2, m)*spread(x(1:m), 1, 3), 2)
  y = merge(y/2, y*x, x > 1.1d0) + maxval(x(2:m + 2)*x(1:m + 1))
  where (x > 0.1d0) y = y/sum(abs(y)) + cshift(y, 1)
  y([3, 1, 2]) = y(1:3)*y([2, 3, 1])/100
end subroutine probe
