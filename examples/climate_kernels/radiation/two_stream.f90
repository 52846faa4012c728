! Shortwave fluxes: delta-Eddington layers (Meador and Weaver 1980), joined by the adding method.
! Interface 0 is the top of the atmosphere, and interface nlev the ground.
module two_stream
  use kinds, only: r8
  use constants, only: cp_air, gravity
  use optics, only: nband, band_flux, layer_optics
  implicit none
  private
  public :: radiation_step

contains

  subroutine radiation_step(ncol, nlev, mu0, surface_albedo, dp, qv, qc, flux_down, flux_up, heating)
    integer, intent(in) :: ncol, nlev
    real(r8), intent(in) :: mu0(ncol)                   ! cosine of the sun's zenith angle; negative at night
    real(r8), intent(in) :: surface_albedo(ncol)
    real(r8), intent(in) :: dp(ncol, nlev)              ! layer thickness (Pa)
    real(r8), intent(in) :: qv(ncol, nlev), qc(ncol, nlev)   ! vapour and cloud water (kg kg-1)
    real(r8), intent(out) :: flux_down(ncol, 0:nlev), flux_up(ncol, 0:nlev)   ! W m-2
    real(r8), intent(out) :: heating(ncol, nlev)        ! K s-1

    real(r8), dimension(ncol, nlev) :: reflect, transmit, beam_up, beam_down
    real(r8), dimension(ncol, 0:nlev) :: beam, albedo, source, net
    real(r8) :: mu(ncol), diffuse(ncol), tau, omega, g, direct, bounce
    integer :: band, i, k

    flux_down = 0.0_r8
    flux_up = 0.0_r8
    mu = max(mu0, 0.01_r8)

    bands: do band = 1, nband
      ! Follow the direct beam down
      beam(:, 0) = band_flux(band)*max(mu0, 0.0_r8)
      do k = 1, nlev
        do i = 1, ncol
          call layer_optics(band, dp(i, k), qv(i, k), qc(i, k), tau, omega, g)
          call eddington(tau, omega, g, mu(i), reflect(i, k), transmit(i, k), beam_up(i, k), beam_down(i, k), direct)
          beam(i, k) = beam(i, k - 1)*direct
        end do
      end do

      ! Going up: the albedo of all that lies below each interface, and the light that it sends up
      albedo(:, nlev) = surface_albedo
      source(:, nlev) = surface_albedo*beam(:, nlev)
      do k = nlev, 1, -1
        do i = 1, ncol
          bounce = transmit(i, k)/(1.0_r8 - albedo(i, k)*reflect(i, k))
          albedo(i, k - 1) = reflect(i, k) + transmit(i, k)*albedo(i, k)*bounce
          source(i, k - 1) = beam_up(i, k)*beam(i, k - 1) &
                             + (source(i, k) + albedo(i, k)*beam_down(i, k)*beam(i, k - 1))*bounce
        end do
      end do

      ! Going down: the fluxes
      diffuse = 0.0_r8
      flux_down(:, 0) = flux_down(:, 0) + beam(:, 0)
      flux_up(:, 0) = flux_up(:, 0) + source(:, 0)
      do k = 1, nlev
        diffuse = (transmit(:, k)*diffuse + reflect(:, k)*source(:, k) + beam_down(:, k)*beam(:, k - 1)) &
                  /(1.0_r8 - albedo(:, k)*reflect(:, k))
        flux_down(:, k) = flux_down(:, k) + beam(:, k) + diffuse
        flux_up(:, k) = flux_up(:, k) + albedo(:, k)*diffuse + source(:, k)
      end do
    end do bands

    net = flux_down - flux_up
    heating = gravity/cp_air*(net(:, 0:nlev - 1) - net(:, 1:nlev))/dp
  end subroutine radiation_step

  ! What one homogeneous layer does to diffuse light, and to the direct beam.
  pure subroutine eddington(tau, omega, g, mu0, reflect, transmit, beam_up, beam_down, direct)
    real(r8), intent(in) :: tau, omega, g, mu0
    real(r8), intent(out) :: reflect, transmit     ! shares of diffuse light
    real(r8), intent(out) :: beam_up, beam_down    ! shares of the beam that leave as diffuse light
    real(r8), intent(out) :: direct                ! share of the beam that passes
    real(r8) :: gamma1, gamma2, gamma3, gamma4, lambda, decay, denominator, mu, up, down

    gamma1 = 0.25_r8*(7.0_r8 - omega*(4.0_r8 + 3.0_r8*g))
    gamma2 = max(0.0_r8, -0.25_r8*(1.0_r8 - omega*(4.0_r8 - 3.0_r8*g)))
    lambda = sqrt((gamma1 - gamma2)*(gamma1 + gamma2))
    decay = exp(-lambda*tau)
    denominator = lambda + gamma1 + (lambda - gamma1)*decay**2
    reflect = gamma2*(1.0_r8 - decay**2)/denominator
    transmit = 2.0_r8*lambda*decay/denominator

    ! The particular solution is singular where lambda*mu is 1: step around that angle
    mu = mu0
    if (abs(1.0_r8 - lambda*mu) < 0.01_r8) mu = 0.99_r8/lambda
    gamma3 = 0.25_r8*(2.0_r8 - 3.0_r8*g*mu)
    gamma4 = 1.0_r8 - gamma3
    up = omega*(gamma3 - mu*(gamma1*gamma3 + gamma2*gamma4))/(1.0_r8 - (lambda*mu)**2)
    down = -omega*(gamma4 + mu*(gamma1*gamma4 + gamma2*gamma3))/(1.0_r8 - (lambda*mu)**2)

    direct = exp(-tau/mu)
    beam_up = up*(1.0_r8 - transmit*direct) - down*reflect
    beam_down = down*(direct - transmit) - up*reflect*direct
  end subroutine eddington

end module two_stream
