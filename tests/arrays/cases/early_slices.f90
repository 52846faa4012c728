! Slices that cannot be worked out ahead of their place, and integers that must not pass for reals or for small ones.
module offsets
  integer :: offset = 0
contains
  integer function shift()
    shift = offset
  end function
end module

subroutine probe(n, x, y)
  use offsets
  implicit none
  integer, intent(in) :: n
  real(8), intent(in) :: x(n)
  real(8), intent(out) :: y(n)
  real(8) :: u(2*n), nan
  integer, allocatable :: never(:)
  integer :: i, k, top(n), none
  y = 0
  offset = 1
  do i = 1, 4
    y(i) = x(i + shift())
  end do
  offset = 3
  do i = 1, 4
    y(i + 4) = x(i + shift())
  end do
  if (n < 0) allocate (never(1))
  call guarded()
  u = [x, x]
  top = merge(3, 1, x > 0)
  do i = 1, n
    y(i) = y(i) + sum(u(i:i + top(i)))
  end do
  do k = 2, n
    y(k) = y(k - 1)/2 + y(k) + x(k) + mod(k*1103515245 + 12345, 7)
  end do
  none = n - size(x)
  nan = none
  nan = nan/nan
  if (.not. (n < nan)) y(1) = y(1) + 1
  nan = n
  y(2) = y(2) + sign(1d0, -(none*nan))
contains
  subroutine guarded(by)
    integer, optional :: by
    integer :: j
    do j = 1, 4
      if (present(by)) y(j) = x(j + by)
      if (allocated(never)) y(j) = x(j + never(1))
      y(j) = y(j) + 1
    end do
  end subroutine
end subroutine
! slow: yes
