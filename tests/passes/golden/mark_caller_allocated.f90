! Nothing tells where these count from. One is used at 0, so the caller must say.
subroutine s(a, b)
  real, allocatable :: a(:), b(:)
  a(0) = b(1)
end
! ----
!  subroutine s(a, b)
!-   real, allocatable :: a(:)
!-   real, allocatable :: b(:)
!+   real, allocatable, shifted, foreign_bounds :: a(:)
!+   real, allocatable, foreign_bounds :: b(:)
!    a(0) = b(1)
!  end subroutine
