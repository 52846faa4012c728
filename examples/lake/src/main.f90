! Three lakes through ten summer days, in steps of an hour.
program main
  use lake, only: init, step
  implicit none
  real(8) :: water(3) = 285, sun(3)
  integer :: hour

  call init(5d0)
  do hour = 1, 240
    sun = max(0d0, 700*sin(hour*acos(-1d0)/12))
    call step(3, 3600d0, sun, [283d0, 290d0, 297d0], [2d0, 5d0, 8d0], water)
  end do
  print '(a, 3f8.2)', 'water:', water
end program main
