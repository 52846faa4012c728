program main
  use kinds, only: wp
  use lake
  use surface, only: set_drag
  implicit none
  integer, parameter :: n = 5, nlev = 4
  real(wp) :: t(n, nlev), wind(n), capacity
  type(budget) :: heat
  integer :: i, step
  common /water/ capacity

  capacity = 42
  call lake_init(nlev)
  allocate (heat%by_point(n), source=0.0_wp)
  t = reshape([(290 - 0.5_wp*i, i=1, n*nlev)], shape(t))
  do step = 1, 12
    call set_drag(1e-3_wp*(2 + step))
    wind = [(i + 0.1_wp*step, i=1, n)]
    if (mod(step, 2) == 0) then
      call lake_step(n, nlev, wind, t, heat, sun=3.0_wp)
    else
      call lake_step(n, nlev, wind, t, heat)
    end if
  end do
  print '(2es24.16)', sum(t), heat%total
end program main
