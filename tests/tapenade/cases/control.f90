! BLOCK, ASSOCIATE, FORALL, named exits, open loops with function calls, and recursion.
subroutine probe(n, x, y)
  implicit none
  integer, intent(in) :: n
  real(8), intent(in) :: x(n)
  real(8), intent(out) :: y(n)
  real(8) :: a(3, 4), v
  integer :: i, j, k
  a = reshape(x, [3, 4])
  forall (i=1:3, j=1:3, i /= j) a(i, j) = a(j, i)*a(i, 4)
  y = reshape(a, [n])
  do concurrent(i=1:3, j=1:4, a(i, j) > 0.1d0)
    a(i, j) = log(a(i, j))
  end do
  rows: do i = 1, 3
    k = 1 + int(abs(x(i)))
    inner: block
      real(8) :: t(k + 1)
      associate (row => a(i, :), both => x(i)*y(i), last => a(i, k))
        k = 1
        t = row(1:size(t))*both
        if (t(1) > 1.3d0) exit inner
        last = last*sum(t)/9
        if (last < -0.7d0) cycle rows
        row = row*cos(last)
      end associate
    end block inner
    y(i) = y(i)*k + power(y(i + 1)/4, i)
  end do rows
  v = abs(y(5)) + 0.3d0
  do while (power(v, 2) < maxval(abs(x)) + 50)
    v = v*1.3d0
  end do
  y = y + v*reshape(a, [n])
contains
  recursive real(8) function power(b, e) result(r)
    real(8), intent(in) :: b
    integer, intent(in) :: e
    r = 1
    if (e > 0) r = b*power(b, e - 1)
  end function power
end subroutine probe
