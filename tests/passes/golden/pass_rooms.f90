! A callee that updates or compares its dummy is told where the array ends.
subroutine s(x, n)
  real :: x(9)
  call double(x(4), n)
end
subroutine double(v, n)
  real :: v(n)
  if (v(1) > 0) v(n) = 2*v(n)
end
! ----
!  subroutine s(x, n)
!    real :: x(9)
!    integer :: n
!-   call double(view(x, offset=3, shape=[n]), n)
!+   call double(view(x, offset=3, shape=[n]), n, 6)
!  end subroutine
!- subroutine double(v, n)
!+ subroutine double(v, n, v_room)
!    real :: v(n)
!    integer :: n
!+   integer :: v_room
!    if (v(1) > 0.0) v(n) = 2.0*v(n)
!  end subroutine
