! Sizes that a callee needs only for its declarations.
subroutine first_squared(m, u, s)
  integer, intent(in) :: m
  real(8), intent(in) :: u(m)
  real(8), intent(out) :: s
  s = u(1)**2
end subroutine first_squared

subroutine relay(m, u, s)
  integer, intent(in) :: m
  real(8), intent(in) :: u(m)
  real(8), intent(out) :: s
  call first_squared(m, u, s)
end subroutine relay

subroutine probe(n, x, y)
  integer, intent(in) :: n
  real(8), intent(in) :: x(n)
  real(8), intent(out) :: y(n)
  real(8) :: copy(n)
  integer :: m
  y = 0
  copy = 3*x
  m = n
  call relay(m, copy, y(1))
  call first_squared(n - 1, x(2), y(2))
end subroutine probe
