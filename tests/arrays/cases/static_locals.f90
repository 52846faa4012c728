! Locals of more than 64 KiB keep their values between calls, and start as zeros.
subroutine history(step, value, mean)
  implicit none
  integer :: step
  real(8) :: value, mean
  type :: table
    real(8) :: entries(9000)
    integer :: count
  end type table
  real(8) :: past(0:8999)
  type(table) :: seen
  past(step) = value
  call note()
  mean = (past(step) + past(step - 1))/2 + seen%entries(max(seen%count - 2, 1))
contains
  subroutine note()
    seen%count = seen%count + 1
    seen%entries(seen%count) = value
  end subroutine note
end subroutine history

subroutine fill(factor)
  implicit none
  real(8) :: factor, at, found, curve(10000)
  integer :: i
  do i = 1, 10000
    curve(i) = factor*i
  end do
  return
entry look_up(at, found)
  found = curve(1 + int(abs(at)))
end subroutine fill

subroutine probe(n, x, y)
  implicit none
  integer, intent(in) :: n
  real(8), intent(in) :: x(n)
  real(8), intent(out) :: y(n)
  real(8) :: found
  integer :: i
  call fill(x(1))
  do i = 1, n
    call history(i, x(i), y(i))
    call look_up(x(i), found)
    y(i) = y(i) + found
  end do
end subroutine probe
