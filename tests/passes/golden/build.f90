! Slices, a gather, a roll, a sum over a lane, and axes that meet by name.
subroutine s(n, m, a, b, pick, total)
  real(8) :: a(n, m), b(m, n), total
  integer :: pick(n)
  do j = 1, m
    do i = 2, n
      a(i, j) = b(j, i - 1) + b(j, pick(i))
    end do
  end do
  do j = 1, m
    total = total + a(1, j)*b(mod(j, m) + 1, 1)
  end do
end
! ----
!+ function s(n: integer4, m: integer4, a: traced real8[dim2, dim1], b: traced real8[dim2, dim1], pick: traced integer4[dim1], total: traced real8)
!+   j: integer4[lane1] = np.arange(1, (m + 1), dtype=integer4)
!+   i: integer4[lane2] = np.arange(2, (n + 1), dtype=integer4)
!+   store a[:, 1:]: traced real8[lane2, lane1] = (b[:-1] + b[(pick[1:] - 1), np.arange(m)] or nan)
!+   j: integer4[lane1] = np.arange(1, (m + 1), dtype=integer4)
!+   total: traced real8 = ft.sum((a[:, 0] * xp.roll(b, -1, axis=1)[0]), start=total)
!+   return tuple(a, total)
