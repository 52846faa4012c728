! An absent or unallocated scalar is passed on at only some points, and is still absent afterwards.
! slow: yes
module passing
contains
  subroutine inner(a, s)
    real(8) a
    real(8), optional :: s
    a = a*2
    if (present(s)) s = s + a
  end subroutine
  subroutine outer(a, s)
    real(8) a
    real(8), optional :: s
    if (a > 0) call inner(a, s)
    if (present(s)) a = a + 100
  end subroutine
  subroutine rows(a, s)
    real(8) a(:)
    real(8), optional :: s
    do k = 1, size(a)
      if (a(k) > 0) call inner(a(k), s)
    end do
    if (present(s)) a = a - s
  end subroutine
end module
subroutine probe(n, x, y)
  use passing
  real(8) x(n), y(n), t(n)
  real(8), allocatable :: none
  y = x
  t = 1
  call rows(y)
  call rows(y, t(1))
  do i = 1, n
    call outer(y(i))
    call outer(y(i), t(i))
  end do
  if (x(1) > 0) call inner(y(1), none)
  if (allocated(none)) y = 0
  y = y + t
end
