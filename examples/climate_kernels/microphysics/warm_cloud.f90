! Kessler's (1969) warm-rain microphysics, with the rates of Klemp and Wilhelmson (1978).
! Level 1 is the top of the column.
module warm_cloud
  use kinds, only: r8
  use constants, only: cp_air, l_vapour, r_dry
  use cloud_parameters
  use saturation, only: saturation_humidity
  implicit none
  private
  public :: microphysics_step

  real(r8), parameter :: latent_warming = l_vapour/cp_air   ! K for each kg kg-1 condensed
  real(r8), parameter :: q_small = 1.0e-12_r8               ! less rain than this is none (kg kg-1)
  real(r8), parameter :: courant = 0.8_r8

contains

  ! Let rain fall, then turn vapour, cloud and rain into each other.
  subroutine microphysics_step(dt, p, dz, t, qv, qc, qr, precipitation)
    real(r8), intent(in) :: dt                 ! time step (s)
    real(r8), intent(in) :: p(:, :)            ! pressure (Pa), by column and level
    real(r8), intent(in) :: dz(:, :)           ! layer thickness (m)
    real(r8), intent(inout) :: t(:, :)         ! K
    real(r8), intent(inout) :: qv(:, :), qc(:, :), qr(:, :)   ! vapour, cloud and rain (kg kg-1)
    real(r8), intent(out) :: precipitation(size(p, 1))        ! kg m-2 s-1
    real(r8), dimension(size(p, 1), size(p, 2)) :: rho, qs, dqsdt, moved
    integer :: i

    rho = p/(r_dry*t)
    do i = 1, size(p, 1)
      call sediment(dt, rho(i, :), dz(i, :), qr(i, :), precipitation(i))
    end do

    ! Cloud becomes rain by itself, and by being swept up
    moved = autoconversion_rate*max(0.0_r8, qc - cloud_threshold)
    where (qr > q_small) moved = moved + accretion_rate*qc*qr**0.875_r8
    moved = min(qc, dt*moved)
    qc = qc - moved
    qr = qr + moved

    ! Vapour above saturation condenses; cloud below it evaporates
    call saturation_humidity(t, p, qs, dqsdt)
    moved = max(-qc, (qv - qs)/(1.0_r8 + latent_warming*dqsdt))
    qv = qv - moved
    qc = qc + moved
    t = t + latent_warming*moved

    if (rain_evaporates) then
      call saturation_humidity(t, p, qs, dqsdt)
      where (qr > q_small .and. qv < 0.999_r8*qs)
        moved = min(qr, dt*evaporation_rate(rho, p, qv, qs, qr), (qs - qv)/(1.0_r8 + latent_warming*dqsdt))
        qr = qr - moved
        qv = qv + moved
        t = t - latent_warming*moved
      end where
    end if
  end subroutine microphysics_step

  ! Upwind fall of rain through one column, in as many sub-steps as its fastest drops need.
  pure subroutine sediment(dt, rho, dz, qr, precipitation)
    real(r8), intent(in) :: dt, rho(:), dz(:)
    real(r8), intent(inout) :: qr(:)
    real(r8), intent(out) :: precipitation
    real(r8) :: speed(size(qr)), left, step, inflow, outflow
    integer :: k, nlev

    nlev = size(qr)
    precipitation = 0.0_r8
    left = dt
    do while (left > 0.0_r8)
      step = left
      do k = 1, nlev
        speed(k) = 0.0_r8
        if (qr(k) > q_small) then
          speed(k) = 36.34_r8*(0.001_r8*rho(k)*qr(k))**0.1364_r8*sqrt(rho(nlev)/rho(k))
          step = min(step, courant*dz(k)/speed(k))
        end if
      end do

      inflow = 0.0_r8
      do k = 1, nlev
        outflow = rho(k)*qr(k)*speed(k)
        qr(k) = qr(k) + step*(inflow - outflow)/(rho(k)*dz(k))
        inflow = outflow
      end do
      precipitation = precipitation + inflow*step/dt
      left = left - step
    end do
  end subroutine sediment

  ! Evaporation of rain in unsaturated air (s-1). The fit wants g cm-3 and hPa.
  elemental real(r8) function evaporation_rate(rho, p, qv, qs, qr)
    real(r8), intent(in) :: rho, p, qv, qs, qr
    real(r8) :: content, ventilation

    content = 0.001_r8*rho*qr
    ventilation = 1.6_r8 + 124.9_r8*content**0.2046_r8
    evaporation_rate = (1.0_r8 - qv/qs)*ventilation*content**0.525_r8 &
                       /(0.001_r8*rho*(5.4e5_r8 + 2.55e6_r8/(0.01_r8*p*qs)))
  end function evaporation_rate

end module warm_cloud
