! Prints how long a part of the model took, if LAKE_TIMING is set.
module timers
  implicit none
  real, private :: started

contains

  subroutine timer_start()
    call cpu_time(started)
  end subroutine timer_start

  subroutine timer_stop(name)
    character(*), intent(in) :: name
    real :: now
    integer :: status
    call cpu_time(now)
    call get_environment_variable('LAKE_TIMING', status=status)
    if (status == 0) print *, name, now - started
  end subroutine timer_stop

end module timers
