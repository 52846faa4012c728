! A four-band model of how air, water vapour and cloud meet sunlight. The coefficients are illustrative.
module optics
  use kinds, only: r8
  use constants, only: gravity, rho_water
  implicit none
  private
  public :: nband, band_flux, radiation_init, layer_optics

  integer, parameter :: nband = 4
  real(r8), parameter :: solar_share(nband) = [0.46_r8, 0.32_r8, 0.18_r8, 0.04_r8]
  real(r8), parameter :: rayleigh(nband) = [1.6e-5_r8, 1.5e-6_r8, 2.0e-7_r8, 2.0e-8_r8]   ! m2 kg-1
  real(r8), parameter :: vapour(nband) = [1.0e-4_r8, 3.0e-3_r8, 2.5e-2_r8, 0.4_r8]        ! m2 kg-1
  real(r8), parameter :: cloud_albedo(nband) = [0.9999_r8, 0.999_r8, 0.99_r8, 0.85_r8]
  real(r8), parameter :: cloud_asymmetry = 0.85_r8
  real(r8), parameter :: background = 2.0e-6_r8   ! absorption by the other gases (m2 kg-1)

  real(r8), protected :: band_flux(nband) = 0.0_r8   ! at the top of the atmosphere (W m-2)
  real(r8) :: cloud_extinction = 0.0_r8              ! m2 kg-1

contains

  subroutine radiation_init(solar_constant, drop_radius)
    real(r8), intent(in) :: solar_constant   ! W m-2
    real(r8), intent(in) :: drop_radius      ! effective radius of cloud drops (m)

    band_flux = solar_constant*solar_share
    cloud_extinction = 1.5_r8/(rho_water*drop_radius)
  end subroutine radiation_init

  ! Optical depth, single-scattering albedo and asymmetry of a layer, with the forward peak removed.
  pure subroutine layer_optics(band, dp, qv, qc, tau, omega, g)
    integer, intent(in) :: band
    real(r8), intent(in) :: dp, qv, qc
    real(r8), intent(out) :: tau, omega, g
    real(r8) :: mass, cloud, scattering, forward

    mass = dp/gravity
    cloud = cloud_extinction*qc*mass
    scattering = rayleigh(band)*mass + cloud_albedo(band)*cloud
    tau = (rayleigh(band) + background + vapour(band)*qv)*mass + cloud
    g = cloud_asymmetry*cloud_albedo(band)*cloud/scattering

    forward = g**2
    tau = tau - forward*scattering
    omega = (1.0_r8 - forward)*scattering/tau
    g = g/(1.0_r8 + g)
  end subroutine layer_optics

end module optics
