! option: ignore = ["write_history"]
! An ignored function reports success.
subroutine s(x)
  integer :: status, write_history
  status = write_history(x)
  if (status /= 0) stop 1
end
! ----
!  subroutine s(x)
!    real :: x
!    integer :: status
!    ! call of write_history ignored
!-   status = ignored(write_history)
!+   status = 0
!    if (status /= 0) stop 1
!  end subroutine
