! Columns that keep a budget and a worst case, and a routine whose work arrays lie in a module.
module work
  implicit none
  real(8) :: flux(0:4) = 1, rate(5) = 2, last = 3
  real(8), allocatable :: spare(:), never(:)
  integer :: top = 0
contains
  subroutine column(levels, t, rain)
    integer, intent(in) :: levels
    real(8), intent(in) :: t
    real(8), intent(out) :: rain
    integer :: k
    flux(0) = 0
    top = 0
    spare(:levels) = t
    if (levels > 9) never(1) = t
    do k = 1, levels
      rate(k) = sin(k*t)
      flux(k) = flux(k - 1) + rate(k)
      if (rate(k) > 0.9d0) then
        top = k
        last = t
      end if
    end do
    rain = flux(levels) + rate(1) + rate(5)
  end subroutine
end module work

subroutine probe(n, x, y)
  use work
  implicit none
  integer, intent(in) :: n
  real(8), intent(in) :: x(n)
  real(8), intent(out) :: y(n)
  real(8) :: rain, total, most
  integer :: i, place
  y = 0
  total = 0
  most = 0
  place = 0
  if (.not. allocated(spare)) allocate (spare(4), source=1d0)
  do i = 1, n
    if (x(i) < -1) cycle
    call column(3, x(i), rain)
    y(i) = rain
    total = total + rain
    if (x(i) > 0) total = total/2 - x(i)
    if (rain > most) then
      most = rain
      place = i
    end if
  end do
  y(1) = y(1) + sum(spare) + total + most + place + sum(flux) + sum(rate**2) + top + last
  do i = 2, count(x > -2.2d0)
    call column(2, x(i)/2, rain)
    y(i) = y(i) + rain
  end do
  y(2) = y(2) + sum(flux) + sum(rate**2) + top + last
  ! Here the total goes into the next column.
  do i = 1, n
    call column(2, x(i) + total/8, rain)
    total = total/2 + rain
  end do
  y(3) = y(3) + total
end subroutine probe
