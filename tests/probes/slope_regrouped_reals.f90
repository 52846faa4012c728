! TRANSFER and EQUIVALENCE regroup reals as complex numbers and back: scalars, SIZE=, an odd count, both kinds.
! Reals also come back unchanged from a buffer of integers.
! tolerance: 1e-6
subroutine probe(n, x, y)
  implicit none
  integer, intent(in) :: n
  real(8), intent(in) :: x(n)
  real(8), intent(out) :: y(n)
  complex(8) :: z, w(3), shared(2), grid(2, 2)
  real(8) :: parts(4)
  real(4) :: single(4)
  equivalence (shared, parts)
  integer :: i, buffer(8)
  z = transfer(x(3:4), z)
  y(1) = transfer(z*z, y(1))
  w = transfer(x, z, 3)
  y(2:4) = transfer(exp(0.3d0*w), y, 3)
  grid = reshape(transfer(x(2:9), grid), [2, 2])
  y(5:6) = transfer(matmul(grid, grid), 1d0, 2)
  do i = 7, 8
    y(i) = aimag(transfer([x(i), x(1)], z)**2) + transfer(x(i:), 1d0)
  end do
  parts = x(9:12)
  shared = shared*shared
  y(9:12) = parts
  single = real(x(1:4), 4)
  y(1:2) = y(1:2) + 1d-3*real(transfer(single(1:3), [(0.0, 0.0)])) + 1d-3*transfer(cmplx(x(5), x(6), 4), single)
  buffer(1) = n
  buffer(2:5) = transfer(x(1:2)**2, buffer)
  buffer(6:7) = transfer(sin(x(3)), buffer)
  y(3:5) = y(3:5) + transfer(buffer(2:7), y)
  single = transfer(x(6:7), single)
  y(6) = y(6) + aimag(transfer(single, z))
  do i = 7, 8
    y(i) = y(i - 1)*transfer(transfer(x(i), 0_8), 1d0)
  end do
end subroutine probe
