! A calendar without leap years.
module calendar
  use settings, only: wp, steps_per_day
  implicit none
  integer, parameter :: month_lengths(12) = [31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31]

  type date
    integer :: year = 1, month = 1, day = 1, step = 0
  end type
  type(date) :: now

contains

  subroutine tick()
    now%step = mod(now%step + 1, steps_per_day)
    if (now%step > 0) return
    now%day = now%day + 1
    if (now%day <= month_lengths(now%month)) return
    now = date(now%year + now%month/12, mod(now%month, 12) + 1, 1, 0)
  end subroutine

  logical function new_month()
    new_month = now%day == 1 .and. now%step == 0
  end function

  ! Since the start of the year.
  real(wp) function days_gone()
    days_gone = sum(month_lengths(:now%month - 1)) + now%day - 1 + real(now%step, wp)/steps_per_day
  end function

end module
