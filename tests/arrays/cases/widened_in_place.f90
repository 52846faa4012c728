! A work array that is the same at every point, until a statement that reads it makes it differ.
subroutine weigh(n, tile, x, y)
  implicit none
  integer, intent(in) :: n, tile
  real(8), intent(in) :: x(n)
  real(8), intent(inout) :: y(4, 3)
  real(8) :: mean(4), pair(3)
  integer :: k
  mean = [1, 2, 3, 4]
  do k = 1, 3
    mean = mean + x(k)*y(:, tile)
  end do
  pair = [5, 6, 7]
  pair = pair(3:1:-1) + sum(pair)*x(tile)
  y(:, tile) = mean
  y(1:3, tile) = y(1:3, tile) + pair
end subroutine weigh

subroutine probe(n, x, y)
  implicit none
  integer, intent(in) :: n
  real(8), intent(in) :: x(n)
  real(8), intent(out) :: y(n)
  real(8) :: tiles(4, 3), row(n), square(n)
  integer :: i, tile
  tiles = reshape(x, [4, 3])
  do tile = 1, 3
    call weigh(n, tile, x, tiles)
  end do
  y = reshape(tiles, [n])
  do i = 1, n
    row = x
    row = row*x(i) + maxval(row)
    square = x**2
    square(2) = sum(square) + x(i)
    y(i) = y(i) + row(1) + row(n) + square(2)*square(3)
  end do
end subroutine probe
