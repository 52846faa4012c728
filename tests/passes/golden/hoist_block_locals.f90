! A scalar just moves; an automatic array is allocated on entry.
subroutine s(n, x)
  block
    real :: half, work(n)
    half = x/2
    work = half
    x = sum(work)
  end block
end
! ----
!  subroutine s(n, x)
!    integer :: n
!    real :: x
!+   real :: half
!+   real, allocatable :: work(:)
!    block
!-     real :: half
!-     real :: work(n)
!+     allocate (work(n))
!      half = x/2.0
!      work = half
!      x = sum(work)
!    end block
!  end subroutine
