! INTENT(OUT), SOURCE, STAT and MOVE_ALLOC.
subroutine s(a, x)
  real, allocatable, intent(out) :: a(:)
  real, allocatable :: b(:)
  real :: x(3)
  allocate (b, source=x, stat=k)
  call move_alloc(b, a)
end
! ----
!  subroutine s(a, x)
!    real, intent(out), allocatable :: a(:)
!    real :: x(3)
!    real, allocatable :: b(:)
!    integer :: k
!-   allocate (b, source=x, stat=k)
!-   call move_alloc(b, a)
!+   deallocate (a)
!+   if (allocated(b)) then
!+     k = 5014
!+   else
!+     allocate (b(3))
!+     b(:) = x
!+     k = 0
!+   end if
!+   move b to a
!+   deallocate (b)
!  end subroutine
