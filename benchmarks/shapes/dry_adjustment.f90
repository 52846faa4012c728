! Sweeps over each column's pairs of layers, repeated until one changes nothing.
subroutine kernel(ncol, nlev, t, q, p, dtdt, dqdt)
  implicit none
  integer, intent(in) :: ncol, nlev
  real(8), intent(in) :: t(ncol, nlev), q(ncol, nlev), p(ncol, nlev)
  real(8), intent(out) :: dtdt(ncol, nlev), dqdt(ncol, nlev)
  real(8) :: theta(nlev), water(nlev), exner(nlev)
  logical :: stable
  integer :: i, k, sweep
  do i = 1, ncol
    exner = (p(i, :)/1d5)**0.286d0
    theta = t(i, :)/exner
    water = q(i, :)
    do sweep = 1, 15
      stable = .true.
      do k = 1, nlev - 1
        if (theta(k) < theta(k + 1) - 0.2d0) then
          theta(k) = 0.5d0*(theta(k) + theta(k + 1))
          theta(k + 1) = theta(k)
          water(k) = 0.5d0*(water(k) + water(k + 1))
          water(k + 1) = water(k)
          stable = .false.
        end if
      end do
      if (stable) exit
    end do
    dtdt(i, :) = theta*exner - t(i, :)
    dqdt(i, :) = water - q(i, :)
  end do
end subroutine kernel
