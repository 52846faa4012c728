! Only the array whose bound is changed.
subroutine s(m, n, a, b)
  real :: a(m), b(n)
  n = n - 1
  b = sum(a)
end
! ----
!  subroutine s(m, n, a, b)
!    integer :: m
!    integer :: n
!    real :: a(m)
!-   real :: b(n)
!+   real, changing_bounds :: b(n)
!    n = n - 1
!    b = sum(a)
!  end subroutine
