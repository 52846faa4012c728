! One of each kind.
subroutine s(a, total)
  real :: a(9)
  map: do i = 1, 9
    t = 2*a(i)
    a(i) = t*t
  end do map
  sum: do i = 1, 9
    total = total + a(i)
  end do sum
  sweep: do i = 2, 9
    a(i) = a(i - 1)
  end do sweep
  search: do i = 1, 9
    if (a(i) < 0) exit
  end do search
  halve: do while (total > 1)
    total = total/2
  end do halve
end
! ----
!+ s map: map; private t
!+ s sum: reduction; + of total
!+ s sweep: recurrence; one trip writes a(i) and another reads a(i - 1)
!+ s search: search; it may be left early
!+ s halve: iteration; its number of trips is not known beforehand
