! COMMON blocks cut in different ways, and EQUIVALENCE across types.
block data start
  real(8) :: a, b, c(2, 2)
  common/blk/a, b, c
  data a, b, c/1d0, 2d0, 3d0, 4d0, 5d0, 6d0/
end block data start
subroutine mix(v)
  real(8) :: v, all(6)
  integer :: k
  common/blk/all
  do k = 2, 6
    all(k) = all(k)*0.5d0 + all(k - 1)*v
  end do
end subroutine mix
subroutine probe(n, x, y)
  implicit none
  integer, intent(in) :: n
  real(8), intent(in) :: x(n)
  real(8), intent(out) :: y(n)
  real(8) :: a, b, c(0:1, 2), parts(4), one
  complex(8) :: z(2)
  integer :: bits(2)
  common/blk/a, b, c
  equivalence(z, parts), (one, bits)
  call mix(x(1))
  c(1, :) = c(0, :) + b
  parts(1) = x(2); parts(2) = x(3); parts(3) = a; parts(4) = 1
  z(2) = z(1)*z(2)
  one = 1
  bits(2) = bits(2) + 1048576
  y = x*parts(4) + sum(c) + one + sum(parts)
end subroutine probe
