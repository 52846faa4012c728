! gfortran keeps a large local between calls. That matters only to one that is read first.
subroutine s(k, x)
  real :: table(20000), work(20000)
  if (k == 1) table = x
  work = table
  x = work(k)
end
! ----
!  subroutine s(k, x)
!    integer :: k
!    real :: x
!-   real :: table(20000)
!+   real, saved :: table(20000)
!    real :: work(20000)
!    if (k == 1) table = x
!    work = table
!    x = work(k)
!  end subroutine
