! Falling rain: each column takes as many sub-steps as its fastest drops need.
subroutine kernel(ncol, nlev, t, q, p, dtdt, dqdt)
  implicit none
  integer, intent(in) :: ncol, nlev
  real(8), intent(in) :: t(ncol, nlev), q(ncol, nlev), p(ncol, nlev)
  real(8), intent(out) :: dtdt(ncol, nlev), dqdt(ncol, nlev)
  real(8), parameter :: dt = 120
  real(8) :: rain(nlev), speed(nlev), rho(nlev), dz(nlev), flux(0:nlev), courant
  integer :: i, k, step, steps
  do i = 1, ncol
    courant = 0
    do k = 1, nlev
      rho(k) = p(i, k)/(287*t(i, k))
      dz(k) = 1350/(9.81d0*rho(k))
      rain(k) = 0.05d0*q(i, k)
      speed(k) = 14*(rho(k)*rain(k))**0.1346d0*sqrt(1.2d0/rho(k))
      courant = max(courant, speed(k)*dt/dz(k))
    end do
    steps = int(courant) + 1
    do step = 1, steps
      flux(0) = 0
      do k = 1, nlev
        flux(k) = rho(k)*rain(k)*speed(k)
      end do
      do k = 1, nlev
        rain(k) = rain(k) + dt/steps*(flux(k - 1) - flux(k))/(rho(k)*dz(k))
      end do
    end do
    do k = 1, nlev
      dqdt(i, k) = (rain(k) - 0.05d0*q(i, k))/dt
      dtdt(i, k) = -2.5d3*dqdt(i, k)
    end do
  end do
end subroutine kernel
