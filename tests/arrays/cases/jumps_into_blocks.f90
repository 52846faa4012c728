! Jumps into a loop that they have left, and into another CASE.
subroutine probe(n, x, y)
  implicit none
  integer, intent(in) :: n
  real(8), intent(in) :: x(n)
  real(8), intent(out) :: y(n)
  integer :: i
  y = 0
  do i = n, 2, -2
    if (x(i) > 0.2d0) go to 20
10  y(i) = y(i) + x(i)**2
    if (x(i) < -2.2d0) cycle
    y(i - 1) = 1
  end do
  go to 30
20 y(i) = sin(x(i))
  go to 10
30 do i = 1, n
    select case (int(x(i) + 0.1d0))
    case (0)
      y(i) = y(i) + x(i)
      go to 40
    case (1)
      y(i) = 3*y(i)
40    y(i) = y(i)*x(i)
    end select
  end do
end subroutine probe
