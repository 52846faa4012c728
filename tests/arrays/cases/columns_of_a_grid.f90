! A routine for one column, called over two horizontal axes in each of the usual layouts.
! slow: yes
module physics
  implicit none
  real(8) :: lowest = 0
contains
  subroutine column(t, rain)
    real(8), intent(inout) :: t(:)
    real(8), intent(out) :: rain
    integer :: k, sweep
    rain = 0
    do sweep = 1, size(t)
      do k = 1, size(t)
        rain = rain/2
        rain = rain + t(k)**2
        rain = sin(rain)
        t(k) = t(k) + rain/8
      end do
    end do
    lowest = t(1)
  end subroutine
  subroutine grid(nx, ny, first, a, b, c, rain, wettest)
    integer, intent(in) :: nx, ny, first
    real(8), intent(inout) :: a(0:nx, ny, 2), b(nx, 2, ny), c(2, nx, ny), rain(nx, ny), wettest
    real(8) :: fall
    integer :: i, j
    do j = first, ny
      do i = 1, nx
        call column(a(i, j, :), fall)
        if (fall > 0.3d0) call column(b(i, :, j), rain(i, j))
        call column(c(:, i, j), fall)
        wettest = max(wettest, fall)
      end do
    end do
    do i = first, nx
      do j = 1, ny - 1
        call column(b(i, :, j), fall)
        rain(i, j) = rain(i, j) + fall*i - j
      end do
    end do
  end subroutine
end module physics

subroutine probe(n, x, y)
  use physics
  implicit none
  integer, intent(in) :: n
  real(8), intent(in) :: x(n)
  real(8), intent(out) :: y(n)
  real(8) :: a(0:4, 3, 2), b(4, 2, 3), c(2, 4, 3), wettest
  a = reshape([x, x, x]/3, shape(a))
  b = reshape([x, -x]/4, shape(b))
  c = reshape([x/5, x/6], shape(c))
  y = 0
  wettest = 0
  call grid(4, 3, 1, a, b, c, y, wettest)
  call grid(4, 3, 3, a, b, c, y, wettest)
  call grid(4, 3, 5, a, b, c, y, wettest)
  y = y + pack(a(1:, :, 2) + b(:, 1, :)*c(2, :, :), .true.) + wettest + lowest
end subroutine probe
