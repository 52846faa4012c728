! A sweep over fixed levels of an array whose lower bound the data chooses.
subroutine cloud(n, base, t, r)
  implicit none
  integer, intent(in) :: n, base
  real(8), intent(in) :: t(base:base + n - 1)
  real(8), intent(inout) :: r
  integer :: k
  do k = 3, n
    r = r/2 + t(k)
  end do
end subroutine

subroutine probe(n, x, y)
  implicit none
  integer, intent(in) :: n
  real(8), intent(in) :: x(n)
  real(8), intent(out) :: y(n)
  y = x
  call cloud(n, 1 + min(int(abs(x(1))), 2), x, y(1))
end subroutine
