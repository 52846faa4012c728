! option: lower_bounds = ["a"]
! An array that the caller has allocated must come with its lower bound.
subroutine s(a)
  real, allocatable :: a(:)
  a(0) = 1
end
! ----
!  subroutine s(a, a_lbound1)
!    real, allocatable, shifted :: a(:)
!    integer :: a_lbound1 = -2147483647
!+   if (allocated(a)) then
!+     if (a_lbound1 == -2147483647) then
!+       error stop 'a may not count from 1 in the Fortran: give its lower bound as a_lbound1'
!+     end if
!+   end if
!    a(1 - a_lbound1) = 1.0
!  end subroutine
