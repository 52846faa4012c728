! A real starts as NaN, an integer as a value that is looked for, and a logical gets a flag.
subroutine s(x)
  logical :: on
  if (x > 0) then
    a = 1; k = 2; on = .true.
  end if
  if (on) x = a*k
end
! ----
!  subroutine s(x)
!    real :: x
!    logical :: on
!    real :: a
!    integer :: k
!+   logical :: on_set_
!+   a = transfer(2143289344_4, 1.0_4) ! not set yet
!+   k = -2147483647 ! not set yet
!+   on_set_ = .false.
!    if (x > 0.0) then
!      a = 1.0
!      k = 2
!+     on_set_ = .true.
!      on = .true.
!    end if
!-   if (on) x = a*k
!+   if (.not. on_set_) error stop 'on is used before it is set. If the model counts on zero, pass --zero-locals'
!+   if (on) then
!+     if (k == -2147483647) error stop 'k is used before it is set. If the model counts on zero, pass --zero-locals'
!+     x = a*k
!+   end if
!  end subroutine
