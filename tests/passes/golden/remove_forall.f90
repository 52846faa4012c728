! Only the assignment that reads other elements of its target needs a copy.
subroutine s(a)
  real :: a(5)
  forall (i = 1:5, a(i) > 0) a(i) = 2*a(i)
  forall (i = 2:5) a(i) = a(i - 1)
end
! ----
!  subroutine s(a)
!    real :: a(5)
!    integer :: i
!    integer :: i_1
!-   forall (i = 1:5, a(i) > 0.0)
!-     a(i) = 2.0*a(i)
!-   end forall
!-   forall (i_1 = 2:5)
!-     a(i_1) = a(i_1 - 1)
!-   end forall
!+   real :: a_old_(5)
!+   do i = 1, 5
!+     if (a(i) > 0.0) a(i) = 2.0*a(i)
!+   end do
!+   a_old_ = a
!+   do i_1 = 2, 5
!+     a(i_1) = a_old_(i_1 - 1)
!+   end do
!  end subroutine
