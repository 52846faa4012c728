! Constants whose product overflows, and a NaN and an infinity that are worked out and then not used.
subroutine probe(n, x, y)
  implicit none
  integer, intent(in) :: n
  real(8), intent(in) :: x(n)
  real(8), intent(out) :: y(n)
  real(8) :: root, power, depth
  integer :: i
  do i = 1, n
    root = sqrt(x(i))
    power = x(i)**0.3d0
    depth = log(max(x(i), 0d0))
    y(i) = (x(i)*1d-300)*1d200*1d120*1d-20 + max(depth, -5d0)
    if (root > 0.5d0) y(i) = y(i) + root + power
  end do
  y(1) = y(1) + 1d-200*(1d-200*(x(2)*1d300))*1d100
end subroutine probe
! slow: yes
