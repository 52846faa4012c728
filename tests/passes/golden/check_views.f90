! A write past the end of a short argument.
subroutine s(m, n, a)
  real :: a(m, 2)
  call double(n, a)
end
subroutine double(n, v)
  real :: v(n)
  v = 2*v
end
! ----
!  subroutine s(m, n, a)
!    integer :: m
!    integer :: n
!    real :: a(m, 2)
!+   if (n - 1 >= 0 .and. n - 1 >= 2*m) error stop 'double writes outside the array that it is given'
!    call double(n, view(a, offset=0, shape=[n]))
!  end subroutine
