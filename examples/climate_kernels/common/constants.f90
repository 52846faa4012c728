! Physical constants, in SI units.
module constants
  use kinds, only: r8
  implicit none
  real(r8), parameter :: gravity = 9.80616_r8       ! m s-2
  real(r8), parameter :: stefan = 5.670374e-8_r8    ! Stefan-Boltzmann constant (W m-2 K-4)
  real(r8), parameter :: karman = 0.4_r8            ! von Karman's constant
  real(r8), parameter :: t_freeze = 273.15_r8       ! K
  real(r8), parameter :: r_dry = 287.04_r8          ! gas constant of dry air (J kg-1 K-1)
  real(r8), parameter :: r_vapour = 461.5_r8        ! gas constant of water vapour (J kg-1 K-1)
  real(r8), parameter :: epsilo = r_dry/r_vapour
  real(r8), parameter :: cp_air = 1004.64_r8        ! specific heats (J kg-1 K-1)
  real(r8), parameter :: cp_ice = 2117.27_r8
  real(r8), parameter :: cp_water = 4188.0_r8
  real(r8), parameter :: l_vapour = 2.501e6_r8      ! latent heats (J kg-1)
  real(r8), parameter :: l_fusion = 3.337e5_r8
  real(r8), parameter :: rho_water = 1000.0_r8      ! densities (kg m-3)
  real(r8), parameter :: rho_ice = 917.0_r8
end module constants
