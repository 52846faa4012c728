! How soil holds and conducts water: the power laws of Campbell (1974) and Clapp and Hornberger (1978).
module soil_hydraulics
  use kinds, only: r8
  implicit none

  ! The defaults are those of a loam.
  real(r8) :: theta_sat = 0.451_r8   ! porosity (m3 m-3)
  real(r8) :: psi_sat = -0.478_r8    ! matric potential at saturation (m)
  real(r8) :: k_sat = 6.95e-6_r8     ! conductivity at saturation (m s-1)
  real(r8) :: bexp = 5.39_r8         ! pore-size exponent

  real(r8), parameter :: wetness_min = 0.05_r8   ! keeps the potential of dry soil finite

contains

  ! Hydraulic conductivity at a water content.
  pure subroutine conductivity(theta, hk)
    real(r8), intent(in) :: theta   ! water content (m3 m-3)
    real(r8), intent(out) :: hk     ! m s-1

    hk = k_sat*wetness(theta)**(2.0_r8*bexp + 3.0_r8)
  end subroutine conductivity

  ! Matric potential at a water content, and its slope.
  pure subroutine retention(theta, psi, dpsi)
    real(r8), intent(in) :: theta   ! water content (m3 m-3)
    real(r8), intent(out) :: psi    ! m
    real(r8), intent(out) :: dpsi   ! d psi / d theta (m)
    real(r8) :: s

    s = wetness(theta)
    psi = psi_sat*s**(-bexp)
    dpsi = -bexp*psi/(s*theta_sat)
  end subroutine retention

  ! The share of the pores that water fills.
  pure function wetness(theta) result(s)
    real(r8), intent(in) :: theta
    real(r8) :: s

    s = min(1.0_r8, max(wetness_min, theta/theta_sat))
  end function wetness

end module soil_hydraulics
