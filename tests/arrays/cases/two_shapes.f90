! One storage under two shapes: through pointers with remapped bounds, and through two arguments.
subroutine scale(m, v)
  implicit none
  integer, intent(in) :: m
  real(8), intent(inout) :: v(m)
  v = v*sin(v)
end subroutine scale
subroutine update(m, u, stride, a, lda)
  implicit none
  integer, intent(in) :: m, stride, lda
  real(8) :: u(*), a(lda, *)
  integer :: i, j
  do j = 1, m
    do i = 1, m
      a(i, j) = a(i, j) + 0.3d0*u(1 + (i - 1)*stride)*u(j)
    end do
  end do
end subroutine update
subroutine spill(flat, grid, k)
  implicit none
  integer, intent(in) :: k
  real(8) :: flat(0:7), grid(2, 4)
  flat(k:k + 2) = flat(k:k + 2) + grid(1, 1:3)
  where (grid > 0) grid = 0.5d0*grid
  grid(2, 4) = grid(2, 4) + sum(flat)
  call scale(2, grid(:, 2))
end subroutine spill
subroutine probe(n, x, y)
  implicit none
  integer, intent(in) :: n
  real(8), intent(in) :: x(n)
  real(8), intent(out) :: y(n)
  real(8), target :: line(0:n), cube(2, 3, 2)
  real(8), pointer :: t(:, :), f(:), row(:)
  real(8) :: a(4, 3), b(12)
  integer :: i, step
  line(0) = 1
  line(1:) = x
  t(0:2, -1:2) => line(1:)
  do i = 0, 2
    t(i, 1) = t(i, 0)*line(i + 6) + line(i + 7)
  end do
  t(:, 2) = t(2:0:-1, -1) + line(10:12)
  row => t(1, :)
  row(2) = row(1)*lbound(t, 2)
  call scale(3, t(:, 0))
  cube = reshape(x, shape(cube))
  f(1:12) => cube
  f(3:9) = f(2:8)*cube(1, 2, 2)
  a = reshape(x, shape(a))
  step = n/3
  call update(2, a(2, 1), step, a(2, 2), step)
  b = x
  call spill(b(3), b(2), 1)
  call spill(b, b, 2)
  y = line(1:) + 2*reshape(cube, [n]) + 3*reshape(a, [n]) + 4*b
end subroutine probe
