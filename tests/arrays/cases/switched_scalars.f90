! Scalars that only some settings of a switch assign, and some that really pass between trips or leave the loop.
subroutine scheme(n, option, x, y)
  implicit none
  integer, intent(in) :: n, option
  real(8), intent(in) :: x(n)
  real(8), intent(inout) :: y(n)
  real(8) :: e, kept, summed, handed
  integer :: i, pass
  e = 0.5d0; kept = 2; summed = 1; handed = 3
  do pass = 1, 2
    do i = 1, n
      if (x(i) > -1) then
        if (option == 1) then
          e = x(i)
        else if (option == 2) then
          e = x(i)**2
        end if
        if (x(i) > 2.2d0) cycle
        y(i) = y(i) + e
      end if
    end do
  end do
  do i = 1, n
    if (option == 1) kept = x(i)
    y(i) = y(i) + kept
  end do
  y(1) = y(1) + kept
  do i = 1, n
    if (option == 2) summed = summed + x(i)
    y(i) = y(i) + summed
  end do
  do i = 1, n
    if (option == 1) handed = x(i)
    y(i) = y(i) + handed
  end do
  do i = 1, n
    if (option == 2) handed = -x(i)
    y(i) = y(i)*0.5d0 + handed
  end do
end subroutine scheme

subroutine probe(n, x, y)
  implicit none
  integer, intent(in) :: n
  real(8), intent(in) :: x(n)
  real(8), intent(out) :: y(n)
  integer :: option
  y = 0
  do option = 0, 2
    call scheme(n, option, x, y)
  end do
end subroutine probe
