! Array intrinsics and array functions on small arrays, inside a loop over points.
module helpers
  implicit none
contains
  pure function cross(a, b) result(c)
    real(8), intent(in) :: a(3), b(3)
    real(8) :: c(3)
    c = cshift(a, 1)*cshift(b, 2) - cshift(a, 2)*cshift(b, 1)
  end function cross
  elemental real(8) function root(v)
    real(8), intent(in) :: v
    root = v + 1
    do while (abs(root*root - v) > 1d-14*(1 + v))
      root = (root + v/root)/2
    end do
  end function root
end module helpers
subroutine probe(n, x, y)
  use helpers
  implicit none
  integer, intent(in) :: n
  real(8), intent(in) :: x(n)
  real(8), intent(out) :: y(n)
  real(8) :: a(3, 3), v(3), u(3), s(2, 3), b(3, n)
  integer :: i, k, at(1), both(2)
  do i = 1, n
    v = [(x(i)**k + k, k=1, 3)]
    u = [x(i), 1d0, x(n + 1 - i)]
    a = spread(v, 2, 3) + spread(u, 1, 3)
    a = matmul(transpose(a), a)/100
    b(:, i) = matmul(a, cross(u, v)) + matmul(v, a)
    s = reshape([v, u], [2, 3])
    at = maxloc(u)
    both = minloc(s)
    where (u > 0.1d0)
      u = root(u)
    elsewhere(v > 2)
      u = log(v)
    end where
    y(i) = dot_product(u, v) + at(1) + both(2) + sum(maxval(s, dim=1), mask=u > 0) + norm2(b(:, i)) + u(at(1))
    if (any(u > 1.5d0)) y(i) = y(i) + sum(eoshift(u, 1)) + count(a > 0.1d0) + sum(u([3, 1]))
  end do
end subroutine probe
! slow: yes
