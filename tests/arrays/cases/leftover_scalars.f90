! Scalars that keep the value of the last trip that set them, or the one from before the loop if none did.
module latest
  implicit none
  real(8) :: peak = -7
contains
  subroutine scan_points(first, n, limit, option, x, y, place)
    integer, intent(in) :: first, n, option
    real(8), intent(in) :: limit, x(first:n)
    real(8), intent(inout) :: y(first:n)
    integer, intent(inout) :: place
    real(8) :: e, z
    logical :: steep
    integer :: i
    e = 0.25d0; z = 3; steep = .true.
    do i = first, n
      if (x(i) < -2.5d0) cycle
      if (x(i) > limit) then
        z = -0d0
        if (x(i) > limit + 1) z = x(i)**2
        steep = z > 2
        y(i) = y(i) + z
      else if (x(i) > limit - 0.3d0) then
        place = i
        peak = sin(x(i))
      end if
    end do
    y = y + sign(z + 1, z) + merge(1, 2, steep) + peak + place
    do i = first, n
      if (x(i) < limit) then
        if (option == 1) then
          e = x(i)
          e = max(e, 0d0)
        else if (option == 2) then
          e = x(i)**3
        end if
        y(i) = y(i) + e
      end if
    end do
    y = y + e
    ! Each of these passes a value to a later trip.
    do i = first, n
      if (x(i) > 0) then
        if (option == 1) e = x(i)
      else
        if (option == 2) e = -x(i)
      end if
      y(i) = y(i) + e
    end do
    do i = first, n
      y(i) = y(i) + e
      if (option == 1) e = x(i)
    end do
    do i = first, n
      if (option == 1) e = x(i)
      y(i) = y(i) + e
      if (x(i) > 0) e = 2*x(i)
    end do
  end subroutine scan_points
end module latest

subroutine probe(n, x, y)
  use latest
  implicit none
  integer, intent(in) :: n
  real(8), intent(in) :: x(n)
  real(8), intent(out) :: y(n)
  real(8) :: column(4), found
  integer :: option, place, i, k
  y = 0; place = -3; peak = -7
  do option = 0, 2
    call scan_points(1, n, 9d0, option, x, y, place)
    call scan_points(-2, n - 3, option - 0.7d0, option, x, y, place)
    call scan_points(1, 0, 0d0, option, x, y, place)
    if (x(1) > option - 1) call scan_points(1, n, -9d0, option, x, y, place)
  end do
  do i = 1, n
    column = [(cos(k*x(i)), k=1, 4)]
    found = 5
    do k = 1, 4
      if (column(k) > 0.5d0) found = column(k)
    end do
    y(i) = y(i) + found
  end do
end subroutine probe
! slow: yes
