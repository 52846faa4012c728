program main
  use climate, only: start, step, finish
  use settings, only: days, steps_per_day
  implicit none
  integer :: i
  call start()
  do i = 1, days*steps_per_day
    call step()
  end do
  call finish()
end program
