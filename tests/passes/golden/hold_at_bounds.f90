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
!-   real, allocatable :: wet(:)
!-   wet = pack(a, a > 0.0)
!+   real, allocatable, padded :: wet(wet_length_)
!+   integer :: wet_length_
!+   wet_length_ = count(a > 0.0)
!+   allocate (wet(9))
!+   wet(:) = pack(a, a > 0.0)
!    x = sum(wet)
!  end subroutine
