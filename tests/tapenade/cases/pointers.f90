! Pointers that are swapped, allocated, chosen by the data, and taken into other pointers' targets.
module patches
  implicit none
  type :: patch
    real(8), pointer :: t(:) => null()
  end type patch
  real(8), target :: kept(2) = 0
  real(8), pointer :: level(:) => null()
end module patches

subroutine probe(n, x, y)
  use patches
  implicit none
  integer, intent(in) :: n
  real(8), intent(in) :: x(n)
  real(8), intent(out) :: y(n)
  real(8), target :: a(3, 4)
  real(8), pointer :: now(:), old(:), spare(:), column(:), tail(:), one
  type(patch), target :: p
  integer :: step, k
  a = reshape(x, [3, 4])
  allocate (now(n), old(n), p%t(n))
  now = x
  old = 0.5d0
  p%t = x/2
  do step = 1, 3
    k = 1 + mod(int(7*abs(x(step))), 4)
    column => a(:, k)
    k = 1
    tail(0:) => now(step + 1:)
    one => p%t(step)
    if (x(step) > 0.3d0) one => a(2, step)
    old = old*sin(now) + one
    column = column(3:1:-1)*tail(1)
    if (tail(0) > one) one = one*tail(2)
    now(1:3) = tail(0:2)*column/9
    spare => now
    now => old
    old => spare
  end do
  level => kept
  level(1) = now(2)**2
  y = now + old*p%t + reshape(a, [n]) + kept(1) + merge(1, 0, associated(spare, old)) + merge(2, 0, associated(column, a(:, 2)))
  deallocate (now, old)
end subroutine probe
