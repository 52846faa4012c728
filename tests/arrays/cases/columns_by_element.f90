! A column is passed as its first element, to dummies that are declared in all the ways that old code has.
! slow: yes
subroutine assumed(m, t, d)
  real(8) t(*), d(*)
  do k = 2, m
    d(k) = d(k - 1)/2 + t(k)
  end do
end
subroutine short(m, t, d)
  real(8) t(1), d(1)
  call sized(m, t, d)
end
subroutine sized(m, t, d)
  real(8) t(m), d(m)
  d = d + t*t/8
end
subroutine chunk(points, m, surface, t, d)
  integer points
  real(8) surface(points), t(points, m), d(points, m)
  do k = 1, m
    d(:, k) = d(:, k) + surface*t(:, k)
  end do
  surface = surface + 1
end
subroutine ahead(m, d)
  real(8) d(*)
  do k = 1, m
    d(k + 1) = d(k + 1) + d(k)/4
  end do
end
real(8) function curve(s, p)
  real(8) s, p(*), slope
  curve = p(1) + s*slope(p)
end
real(8) function slope(p)
  real(8) p(*)
  slope = p(3) - p(2)/2
end
subroutine grid(ld, m, more, n, s, t, d)
  real(8) s(n), t(ld, n), d(ld, n), curve
  levels = ld
  do i = 1, n
    call assumed(m, t(1, i), d(1, i))
    call short(levels, t(1, i), d(1, i))
    call sized(m - 1, t(2, i), d(2, i))
    call chunk(1, levels, s(i), t(1, i), d(1, i))
    if (curve(1d0, t(1, i)) > 2) s(i) = curve(s(i), d(2, i))
  end do
  ! These run on into the next column.
  do i = 1, n - 1
    call ahead(ld, d(1, i))
    d(1, i) = curve(s(i), d(3, i))/8
  end do
  do i = 1, n - 1
    call sized(more, t(1, i), d(1, i))
  end do
  do i = 1, n - 1
    call short(ld, t(2, i), d(2, i))
  end do
end
subroutine probe(n, x, y)
  real(8) x(n), y(n), t(4, n), d(4, n)
  t = spread(x, 1, 4) + spread([1, 2, 3, 4], 2, n)
  d = 1
  y = x
  call grid(4, 3, 6, n, y, t, d)
  y = y + matmul([1d0, 2d0, 3d0, 4d0], d)
end
