! Columns that hand on only a few numbers, which a short loop can make first.
! slow: yes
module sun
  implicit none
  real(8) :: phase = 0.1d0
contains
  subroutine column(t, rate, flux, cycle, calls)
    real(8), intent(in) :: t, rate
    real(8), intent(out) :: flux
    real(8), intent(inout), optional :: cycle(:)
    integer, intent(inout), optional :: calls
    real(8), parameter :: steps(2) = [0.5d0, 0.25d0]
    real(8) :: weight
    integer :: k
    if (present(calls)) calls = calls + 1
    phase = phase + steps(2)*rate
    flux = 0
    if (present(cycle)) then
      weight = rate/4
      if (cycle(1) /= 1) cycle(1) = cycle(1) + weight*(1 - cycle(1))
      flux = cycle(1) + cycle(2)
    end if
    if (t > 2) return
    do k = 1, 4
      weight = sin(flux + phase)
      flux = flux + t*weight
    end do
    if (present(calls)) flux = flux + calls
  end subroutine

  subroutine grid(first, last, x, y, cycle, calls)
    integer, intent(in) :: first, last
    real(8), intent(in) :: x(:)
    real(8), intent(inout) :: y(:)
    real(8), intent(inout), optional :: cycle(:)
    integer, intent(inout), optional :: calls
    real(8) :: flux, distance
    integer :: i
    distance = 0
    do i = first, last
      if (i > 1) distance = distance + x(i - 1)
      call column(x(i), x(1) + distance/8, flux, cycle, calls)
      y(i) = y(i) + flux*distance
    end do
    do i = first, last
      call column(x(i), distance/8, flux)
      distance = flux/4
      y(i) = y(i) + flux
    end do
  end subroutine
end module sun

subroutine probe(n, x, y)
  use sun
  implicit none
  integer, intent(in) :: n
  real(8), intent(in) :: x(n)
  real(8), intent(out) :: y(n)
  real(8) :: cycle(2)
  integer :: calls
  y = 0
  cycle = x(2:3)
  calls = 0
  call grid(1, n, x, y, cycle, calls)
  call grid(3, n - 1, x, y)
  call grid(3, 2, x, y, cycle)
  y(1) = y(1) + cycle(1) + calls + phase
end subroutine probe
