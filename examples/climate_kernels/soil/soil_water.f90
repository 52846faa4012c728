! Vertical flow of soil water: Richards' equation, implicit in the matric potential.
module soil_water
  use kinds, only: r8
  use soil_grid, only: nlev, dz, z, root_fraction
  use soil_hydraulics, only: theta_sat, k_sat, conductivity, retention
  use tridiagonal, only: solve_tridiagonal
  implicit none
  private
  public :: soil_step

  real(r8), parameter :: psi_wilt = -150.0_r8   ! roots take nothing from drier soil (m)
  real(r8), parameter :: psi_open = -3.3_r8     ! and all they ask of wetter soil (m)

contains

  ! Advance the water content of every column by one time step. Fluxes are positive downward.
  subroutine soil_step(ncol, dt, rain, demand, theta, runoff, drainage, transpiration)
    integer, intent(in) :: ncol
    real(r8), intent(in) :: dt                     ! time step (s)
    real(r8), intent(in) :: rain(ncol)             ! water reaching the ground (m s-1)
    real(r8), intent(in) :: demand(ncol)           ! potential transpiration (m s-1)
    real(r8), intent(inout) :: theta(ncol, nlev)   ! water content (m3 m-3)
    real(r8), intent(out) :: runoff(ncol)          ! m s-1
    real(r8), intent(out) :: drainage(ncol)        ! out of the bottom layer (m s-1)
    real(r8), intent(out) :: transpiration(ncol)   ! m s-1

    real(r8), dimension(ncol, nlev) :: psi, dpsi, lower, diagonal, upper, rhs, change
    real(r8) :: hk, conductance, flux, uptake, excess
    integer :: i, k

    ! Storage, and uptake by roots
    transpiration = 0.0_r8
    do k = 1, nlev
      do i = 1, ncol
        call retention(theta(i, k), psi(i, k), dpsi(i, k))
        uptake = demand(i)*root_fraction(k)*min(1.0_r8, max(0.0_r8, (psi(i, k) - psi_wilt)/(psi_open - psi_wilt)))
        transpiration(i) = transpiration(i) + uptake
        lower(i, k) = 0.0_r8
        diagonal(i, k) = dz(k)/dt
        upper(i, k) = 0.0_r8
        rhs(i, k) = -uptake
      end do
    end do

    ! Infiltration at the top, free drainage at the bottom
    do i = 1, ncol
      runoff(i) = max(0.0_r8, rain(i) - k_sat)
      rhs(i, 1) = rhs(i, 1) + rain(i) - runoff(i)
      call conductivity(theta(i, nlev), drainage(i))
      rhs(i, nlev) = rhs(i, nlev) - drainage(i)
    end do

    ! Darcy's law between layers, linearised in the change of water content
    do k = 1, nlev - 1
      do i = 1, ncol
        call conductivity(0.5_r8*(theta(i, k) + theta(i, k + 1)), hk)
        conductance = hk/(z(k + 1) - z(k))
        flux = hk + conductance*(psi(i, k) - psi(i, k + 1))
        rhs(i, k) = rhs(i, k) - flux
        diagonal(i, k) = diagonal(i, k) + conductance*dpsi(i, k)
        upper(i, k) = -conductance*dpsi(i, k + 1)
        rhs(i, k + 1) = rhs(i, k + 1) + flux
        diagonal(i, k + 1) = diagonal(i, k + 1) + conductance*dpsi(i, k + 1)
        lower(i, k + 1) = -conductance*dpsi(i, k)
      end do
    end do

    call solve_tridiagonal(ncol, nlev, lower, diagonal, upper, rhs, change)
    theta = theta + change

    ! Water that a layer cannot hold rises, and runs off at the surface
    do i = 1, ncol
      excess = 0.0_r8
      do k = nlev, 1, -1
        theta(i, k) = theta(i, k) + excess/dz(k)
        excess = 0.0_r8
        if (theta(i, k) > theta_sat) then
          excess = (theta(i, k) - theta_sat)*dz(k)
          theta(i, k) = theta_sat
        end if
      end do
      runoff(i) = runoff(i) + excess/dt
    end do
  end subroutine soil_step

end module soil_water
