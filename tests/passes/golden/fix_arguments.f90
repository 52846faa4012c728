! A subscript that the call changes is taken first, and a string is cut to its dummy's length.
subroutine s(a, i, text)
  real :: a(5)
  character(8) :: text
  call set(a(i), i, text)
end
subroutine set(x, i, text)
  character(2) :: text
  i = i + 1
  x = len_trim(text)
end
! ----
!  subroutine s(a, i, text)
!    real :: a(5)
!    integer :: i
!    character(len=8) :: text
!-   call set(a(i), i, text)
!+   integer :: at_
!+   at_ = i
!+   call set(a(at_), i, text(:2))
!  end subroutine
