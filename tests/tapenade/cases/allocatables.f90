! Local arrays that are allocated in loops and branches, resized, and left by jumps.
subroutine probe(n, x, y)
  implicit none
  integer, intent(in) :: n
  real(8), intent(in) :: x(n)
  real(8), intent(out) :: y(n)
  real(8), allocatable :: a(:), b(:, :), c(:), s
  integer :: k, m, status
  y = x
  do k = 1, 4
    m = 2 + mod(int(9*abs(x(k))), 5)
    allocate (a(0:m), b(m, -1:1), stat=status)
    a = y(1:m + 1)**2/9
    b = spread(a(1:), 2, 3)*y(k)
    if (b(1, 0) > 0.4d0) then
      deallocate (a, b)
      cycle
    end if
    y(1:m) = y(1:m) + sin(b(:, -1))*a(0) + lbound(a, 1) + status
    deallocate (a, b)
    if (y(2) > 2.9d0) exit
  end do
  c = pack(y, x > 0.1d0)
  c = c*c
  c = [c, y(1)*y(2)]
  s = sum(c)
  allocate (a, source=c(2:)/s)
  y(1:size(a)) = y(1:size(a))*a
  if (allocated(b)) y = 0
  if (y(1) > 99) return
  y = y*doubled(y(1:m))
  call fill(c, y(2:4))
  y(n) = y(n)*c(size(c))
contains
  function doubled(v) result(total)
    real(8), intent(in) :: v(:)
    real(8) :: total
    real(8), allocatable :: twice(:)
    twice = [v, v*v]
    total = cos(sum(twice))
  end function doubled
  subroutine fill(into, v)
    real(8), intent(inout) :: into(:)
    real(8), intent(in) :: v(:)
    into(size(into)) = into(1)*v(size(v))
    into(size(into)) = into(size(into))**2
  end subroutine fill
end subroutine probe
