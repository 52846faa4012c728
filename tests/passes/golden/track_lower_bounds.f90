! Every allocatable counts from 1, and another lower bound is kept beside it.
subroutine s(n, x)
  real, allocatable :: a(:), b(:)
  allocate (a(0:3), b(n))
  a(0) = lbound(a, 1)
  b(1) = a(0)
  x = b(1)
end
! ----
!  subroutine s(n, x)
!    integer :: n
!    real :: x
!    real, allocatable :: a(:)
!    real, allocatable :: b(:)
!+   integer :: a_lbound1 = 1
!    allocate (a(0:3))
!+   a_lbound1 = 0
!    allocate (b(n))
!-   a(0) = lbound(a, 1)
!-   b(1) = a(0)
!+   a(1 - a_lbound1) = a_lbound1
!+   b(1) = a(1 - a_lbound1)
!    x = b(1)
!  end subroutine
