! A sweep up each column that stops at the top of the mixed layer, which is then mixed.
subroutine kernel(ncol, nlev, t, q, p, dtdt, dqdt)
  implicit none
  integer, intent(in) :: ncol, nlev
  real(8), intent(in) :: t(ncol, nlev), q(ncol, nlev), p(ncol, nlev)
  real(8), intent(out) :: dtdt(ncol, nlev), dqdt(ncol, nlev)
  real(8) :: surface, theta, heat, water
  integer :: i, k, top
  dtdt = 0
  dqdt = 0
  do i = 1, ncol
    surface = t(i, nlev)*(1d5/p(i, nlev))**0.286d0*(1 + 0.61d0*q(i, nlev))
    top = 1
    do k = nlev - 1, 1, -1
      theta = t(i, k)*(1d5/p(i, k))**0.286d0*(1 + 0.61d0*q(i, k))
      if (theta > surface + 8) then
        top = k + 1
        exit
      end if
    end do
    heat = sum(t(i, top:nlev))/(nlev - top + 1)
    water = sum(q(i, top:nlev))/(nlev - top + 1)
    do k = top, nlev
      dtdt(i, k) = (heat - t(i, k))/3600
      dqdt(i, k) = (water - q(i, k))/3600
    end do
  end do
end subroutine kernel
