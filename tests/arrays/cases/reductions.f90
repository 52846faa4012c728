! Sums, extremes and flags gathered by loops, under conditions and into arrays.
subroutine probe(n, x, y)
  implicit none
  integer, intent(in) :: n
  real(8), intent(in) :: x(n)
  real(8), intent(out) :: y(n)
  real(8) :: s, p, top, rows(3)
  real(4) :: rough
  integer :: i, j, hits
  logical :: found, fine
  s = 1; p = 1; top = -9; rows = 0; hits = 0; found = .false.; fine = .true.; rough = 1e3
  do i = 1, n
    if (x(i) > 0) then
      s = s - sqrt(x(i)) + 2
      p = p*x(i)
      hits = hits + 1
      rows(2) = rows(2) + 1
    end if
    top = max(top, x(i)*0.5d0)
    found = found .or. x(i) > 2.6d0
    fine = fine .and. x(i) > -2.6d0
  end do
  do i = 1, n
    rough = rough + real(i, 4)/7
    rows = rows + x(i)
  end do
  do i = 1, n
    y(i) = 0
    do j = 1, i
      if (x(j) < x(i)) y(i) = y(i) + x(j)**2
    end do
  end do
  y = y + s + p + top + hits + merge(1, 0, found) + merge(2, 0, fine) + rough + rows(2)
end subroutine probe
