! A list of columns that one routine packs and others use.
! slow: yes
subroutine choose(n, x, limit, count, list)
  integer n, count, list(n)
  real(8) x(n), limit
  count = 0
  do i = 1, n
    if (x(i) > limit) then
      count = count + 1
      list(count) = i
    end if
  end do
end
subroutine repeat_first(n, x, count, list)
  integer n, count, list(n)
  real(8) x(n)
  call choose(n, x, -1d0, count, list)
  if (count < 2) return
  list(2) = list(1)
end
subroutine damp(n, count, list, x, y)
  integer n, count, list(count)
  real(8) x(n), y(n)
  do j = 1, count
    y(list(j)) = y(list(j))/2 + x(j)
  end do
end
subroutine grow(n, count, list, y)
  integer n, count, list(*)
  real(8) y(n)
  do j = 1, count
    y(list(j)) = y(list(j))**2/4 + 1
  end do
end
subroutine probe(n, x, y)
  real(8) x(n), y(n)
  integer count, list(n)
  y = x
  call choose(n, x, -0.7d0, count, list)
  call damp(n, count, list, x, y)
  call grow(n, count, list, y)
  call repeat_first(n, x, count, list)
  call grow(n, count, list, y)
end
