! A plain STOP ends the main program; one with a code is an error.
program s
  integer :: k
  read *, k
  if (k == 1) stop
  if (k == 2) stop 3
end
! ----
!  subroutine s()
!    integer :: k
!    read (*, *) k
!-   if (k == 1) stop
!+   if (k == 1) return
!    if (k == 2) stop 3
!  end subroutine
