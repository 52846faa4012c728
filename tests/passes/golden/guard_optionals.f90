! A use behind a switch is tested; one behind PRESENT is not.
subroutine s(k, x, a, b)
  real, optional :: a, b
  if (k > 0) x = a
  if (present(b)) x = x + b
end
! ----
!  subroutine s(k, x, a, b)
!    integer :: k
!    real :: x
!    real, optional :: a
!    real, optional :: b
!-   if (k > 0) x = a
!+   if (k > 0) then
!+     if (present(a)) then
!+       x = a
!+     else
!+       error stop 'a is used, but is absent'
!+     end if
!+   end if
!    if (present(b)) x = x + b
!  end subroutine
