! A layered snow pack: heat conduction, melting and refreezing, percolation and compaction.
! A column's snow lies in its last nsnow layers, so the top layer differs from column to column.
module snow_pack
  use kinds, only: r8
  use constants
  use snow_properties
  use tridiagonal, only: solve_tridiagonal
  implicit none
  private
  public :: snow_step

  real(r8), parameter :: ice_min = 1.0e-3_r8     ! a layer keeps this much (kg m-2)
  real(r8), parameter :: rho_fresh = 100.0_r8    ! density of new snow (kg m-3)
  real(r8), parameter :: rho_air = 1.2_r8        ! kg m-3

contains

  ! Advance every column that has snow by one time step.
  subroutine snow_step(ncol, nlev, dt, nsnow, shortwave, longwave, t_air, wind, snowfall, t_ground, &
                       t, ice, liquid, dz, melt, outflow)
    integer, intent(in) :: ncol, nlev
    real(r8), intent(in) :: dt                                  ! time step (s)
    integer, intent(in) :: nsnow(ncol)                          ! number of snow layers
    real(r8), intent(in) :: shortwave(ncol), longwave(ncol)     ! downward radiation (W m-2)
    real(r8), intent(in) :: t_air(ncol), t_ground(ncol)         ! K
    real(r8), intent(in) :: wind(ncol)                          ! m s-1
    real(r8), intent(in) :: snowfall(ncol)                      ! kg m-2 s-1
    real(r8), intent(inout) :: t(ncol, nlev)                    ! K
    real(r8), intent(inout) :: ice(ncol, nlev), liquid(ncol, nlev)   ! kg m-2
    real(r8), intent(inout) :: dz(ncol, nlev)                   ! thickness (m)
    real(r8), intent(out) :: melt(ncol)                         ! net melting (kg m-2 s-1)
    real(r8), intent(out) :: outflow(ncol)                      ! water leaving the base (kg m-2 s-1)
    real(r8) :: transfer, heating, slope
    integer :: i, top

    melt = 0.0_r8
    outflow = 0.0_r8
    do i = 1, ncol
      if (nsnow(i) == 0) cycle
      if (nsnow(i) > nlev) error stop 'snow_step: more snow layers than levels'
      top = nlev - nsnow(i) + 1

      ice(i, top) = ice(i, top) + snowfall(i)*dt
      dz(i, top) = dz(i, top) + snowfall(i)*dt/rho_fresh

      ! The surface energy balance, and its slope with the surface temperature
      transfer = rho_air*cp_air*exchange*wind(i)
      heating = (1.0_r8 - snow_albedo(t(i, top)))*shortwave(i) + longwave(i) - stefan*t(i, top)**4 &
                + transfer*(t_air(i) - t(i, top))
      slope = -4.0_r8*stefan*t(i, top)**3 - transfer

      call conduct(top, nlev, dt, heating, slope, t_ground(i), ice(i, :), liquid(i, :), dz(i, :), t(i, :))
      call change_phase(top, nlev, dt, t(i, :), ice(i, :), liquid(i, :), dz(i, :), melt(i))
      call settle(top, nlev, dt, t(i, :), ice(i, :), liquid(i, :), dz(i, :), outflow(i))
    end do
  end subroutine snow_step

  ! Implicit heat conduction between the surface and the ground.
  pure subroutine conduct(top, nlev, dt, heating, slope, t_ground, ice, liquid, dz, t)
    integer, intent(in) :: top, nlev
    real(r8), intent(in) :: dt, heating, slope, t_ground, ice(nlev), liquid(nlev), dz(nlev)
    real(r8), intent(inout) :: t(nlev)
    real(r8), dimension(nlev) :: resistance, lower, diagonal, upper, rhs
    real(r8) :: above, below, storage
    integer :: k

    do k = top, nlev
      resistance(k) = 0.5_r8*dz(k)/thermal_conductivity((ice(k) + liquid(k))/dz(k))
    end do

    above = 0.0_r8
    do k = top, nlev
      if (k < nlev) then
        below = 1.0_r8/(resistance(k) + resistance(k + 1))
      else
        below = 1.0_r8/resistance(k)
      end if
      storage = (cp_ice*ice(k) + cp_water*liquid(k))/dt
      lower(k) = -above
      diagonal(k) = storage + above + below
      upper(k) = -below
      rhs(k) = storage*t(k)
      above = below
    end do
    diagonal(top) = diagonal(top) - slope
    rhs(top) = rhs(top) + heating - slope*t(top)
    rhs(nlev) = rhs(nlev) + above*t_ground

    call solve_tridiagonal(top, nlev, lower, diagonal, upper, rhs, t)
  end subroutine conduct

  ! Heat above the melting point melts ice; cold below it freezes liquid.
  pure subroutine change_phase(top, nlev, dt, t, ice, liquid, dz, melt)
    integer, intent(in) :: top, nlev
    real(r8), intent(in) :: dt
    real(r8), intent(inout) :: t(nlev), ice(nlev), liquid(nlev), dz(nlev), melt
    real(r8) :: capacity, melted
    integer :: k

    do k = top, nlev
      capacity = cp_ice*ice(k) + cp_water*liquid(k)
      melted = capacity*(t(k) - t_freeze)/l_fusion
      if (melted > 0.0_r8) then
        melted = min(melted, max(0.0_r8, ice(k) - ice_min))
        dz(k) = dz(k)*(1.0_r8 - melted/ice(k))
      else
        melted = max(melted, -liquid(k))
      end if
      ice(k) = ice(k) - melted
      liquid(k) = liquid(k) + melted
      t(k) = t(k) - l_fusion*melted/capacity
      melt = melt + melted/dt
    end do
  end subroutine change_phase

  ! Each layer compacts under those above it, and passes down the liquid that it cannot hold.
  pure subroutine settle(top, nlev, dt, t, ice, liquid, dz, outflow)
    integer, intent(in) :: top, nlev
    real(r8), intent(in) :: dt, t(nlev), ice(nlev)
    real(r8), intent(inout) :: liquid(nlev), dz(nlev)
    real(r8), intent(out) :: outflow
    real(r8) :: overburden, mass, pores, drip
    integer :: k

    overburden = 0.0_r8
    drip = 0.0_r8
    do k = top, nlev
      mass = ice(k) + liquid(k)
      dz(k) = dz(k)/(1.0_r8 + dt*compaction_rate(t(k), mass/dz(k), overburden + 0.5_r8*mass))
      dz(k) = max(dz(k), ice(k)/rho_ice)
      overburden = overburden + mass

      pores = dz(k) - ice(k)/rho_ice
      liquid(k) = liquid(k) + drip
      drip = max(0.0_r8, liquid(k) - holding_capacity*rho_water*pores)
      liquid(k) = liquid(k) - drip
    end do
    outflow = drip/dt
  end subroutine settle

end module snow_pack
