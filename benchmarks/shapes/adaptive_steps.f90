! Relaxation with a step that each column chooses again and again, in a DO WHILE.
subroutine kernel(ncol, nlev, t, q, p, dtdt, dqdt)
  implicit none
  integer, intent(in) :: ncol, nlev
  real(8), intent(in) :: t(ncol, nlev), q(ncol, nlev), p(ncol, nlev)
  real(8), intent(out) :: dtdt(ncol, nlev), dqdt(ncol, nlev)
  real(8), parameter :: dt = 900
  real(8) :: temperature(nlev), cooling(nlev), time, step
  integer :: i, k
  do i = 1, ncol
    temperature = t(i, :)
    time = 0
    do while (time < dt)
      do k = 1, nlev
        cooling(k) = 1d-12*temperature(k)**4*(1 - exp(-40*q(i, k)*p(i, k)/temperature(k)**1.1d0))
      end do
      step = min(dt - time, 1.5d0/maxval(cooling))
      temperature = temperature - step*cooling
      time = time + step
    end do
    dtdt(i, :) = (temperature - t(i, :))/dt
    dqdt(i, :) = 1d-4*dtdt(i, :)
  end do
end subroutine kernel
