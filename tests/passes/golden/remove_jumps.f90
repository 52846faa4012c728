! RETURN, CYCLE and EXIT.
subroutine s(a)
  real :: a(9)
  if (a(1) == 0) return
  do i = 1, 9
    if (a(i) == 0) cycle
    if (a(i) < 0) exit
    a(i) = 1/a(i)
  end do
end
! ----
!  subroutine s(a)
!    real :: a(9)
!    integer :: i
!-   if (a(1) == 0.0) return
!-   loop1: do i = 1, 9
!-     if (a(i) == 0.0) cycle
!-     if (a(i) < 0.0) exit
!-     a(i) = 1.0/a(i)
!-   end do
!+   logical :: running_
!+   logical :: looping_
!+   logical :: going_
!+   if (.not. a(1) == 0.0) then
!+     looping_ = .true.
!+     loop1: do i = 1, 9 while (looping_)
!+       if (.not. a(i) == 0.0) then
!+         if (a(i) < 0.0) then
!+           looping_ = .false.
!+         else
!+           a(i) = 1.0/a(i)
!+         end if
!+       end if
!+     end do
!+   end if
!  end subroutine
