! option: tunable = ["g"]
! The constant becomes state, and one that is made from it is computed on each call.
module m
  real, parameter :: g = 9.8, half_g = g/2
end
subroutine s(t, z)
  use m
  z = half_g*t**2
end
! ----
!  module m
!-   real, parameter :: g = 9.8
!-   real, parameter :: half_g = g/2.0
!+   real :: g = 9.8
!  end module
!  subroutine s(t, z)
!    real :: t
!    real :: z
!-   z = half_g*t**2
!+   real :: half_g_
!+   half_g_ = g/2.0
!+   z = half_g_*t**2
!  end subroutine
