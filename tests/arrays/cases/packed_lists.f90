! Stores through lists of the active columns. Some lists repeat a column, and then the trips stay in order.
subroutine distinct(n, x, y)
  implicit none
  integer, intent(in) :: n
  real(8), intent(in) :: x(n)
  real(8), intent(inout) :: y(n)
  integer :: list(n), count, i, j, k
  real(8) :: drag(n, 3)
  drag = 1
  if (x(1) > 0) then
    count = 0
    do i = 1, n
      list(i) = 0
      if (x(i) > 0) then
        count = count + 1
        list(count) = i
      end if
    end do
    if (count == 0) return
  else
    count = 0
    do i = n, 1, -1
      if (x(i) > 1) cycle
      count = count + 1
      list(count) = i
    end do
  end if
  do k = 1, 3
    do i = 1, count
      j = list(i)
      drag(j, k) = y(j)*i + k
      y(list(i)) = sin(drag(j, k)) + x(j)
    end do
  end do
  y = y + drag(:, 2)
end subroutine distinct

subroutine repeated(n, x, y)
  implicit none
  integer, intent(in) :: n
  real(8), intent(in) :: x(n)
  real(8), intent(inout) :: y(n)
  integer :: list(2*n), count, i, j, k
  count = 0
  do i = 1, n
    do k = 1, 2
      count = count + 1
      list(count) = i
    end do
  end do
  do i = 1, count
    y(list(i)) = y(list(i))/2 + i
  end do
  count = 0
  do k = 1, 2
    do i = 1, n
      if (x(i) < 0) cycle
      count = count + 1
      list(count) = i
    end do
  end do
  do i = 1, count
    y(list(i)) = y(list(i))/2 + i
  end do
  count = 0
  do i = 1, n
    count = count + 1
    list(count) = i
  end do
  do i = 1, count
    j = list(i)
    if (x(i) > 0) j = 1
    y(j) = y(j)/2 + i
  end do
  do i = 1, count
    y(list(i)) = y(n + 1 - i)/2 + i
  end do
  if (x(2) < 9) list(2) = 1
  do i = 1, count
    y(list(i)) = y(list(i))/2 + i
  end do
  count = 0
  do i = 1, n
    count = count + 1
    list(count) = i
    list(i) = 3
  end do
  do i = 1, count
    y(list(i)) = y(list(i))/2 + i
  end do
end subroutine repeated

subroutine probe(n, x, y)
  implicit none
  integer, intent(in) :: n
  real(8), intent(in) :: x(n)
  real(8), intent(out) :: y(n)
  y = x
  call repeated(n, x, y)
  call distinct(n, x, y)
  call distinct(n, -x, y)
end subroutine probe
