! A list whose length the data chooses is allocated at the most that it can be.
subroutine s(a, x)
  real :: a(9)
  real, allocatable :: wet(:)
  wet = pack(a, a > 0)
  x = sum(wet)
end
! ----
!  subroutine s(a, x)
!    real :: a(9)
!    real :: x
!    real, allocatable :: wet(:)
!-   wet = pack(a, a > 0.0)
!-   x = sum(wet)
!+   integer :: wet_length
!+   allocate (wet(9))
!+   wet_length = max(count(a > 0.0), 0)
!+   if ((wet_length > 9)) error stop 'wet is longer than its bound. Give a greater one with --bound wet=N'
!+   wet(1:wet_length) = pack(a, a > 0.0)
!+   x = sum(wet(1:wet_length))
!  end subroutine
