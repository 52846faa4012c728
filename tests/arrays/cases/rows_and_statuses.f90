! Columns that lie one after another in a long array, and a loop that ends at the first column with a bad status.
! slow: yes
! smooth: no
subroutine column(t, w, flux, status)
  real(8), intent(in) :: t
  real(8), intent(inout) :: w(3)
  real(8), intent(out) :: flux
  integer, intent(out) :: status
  status = merge(7, 0, t > 2.4d0)
  if (status /= 0) return
  do k = 2, 3
    w(k) = w(k - 1)/2 + t
  end do
  flux = w(3)
end
subroutine rows(n, m, x, w)
  real(8) x(n), w(m*n + 1)
  do i = 1, n
    do k = 2, m
      j = (i - 1)*m + k
      w(j) = w(j - 1)/2 + x(i)
    end do
  end do
  ! These two reach into the next row.
  do i = 1, n
    do k = 1, m
      w((i - 1)*m + k + 1) = w((i - 1)*m + k)/2 + x(i)
    end do
  end do
  do i = 1, n
    do k = 1, 2
      w(3*i - 3 + k) = w(3*i - 3 + k) + 1
    end do
    do k = 3, 4
      w(3*i - 3 + k) = w(3*i - 3 + k)*x(i)
    end do
  end do
end
subroutine checked(n, x, w, y, status)
  real(8) x(n), w(3, n), y(n), flux
  integer status
  status = 0
  do i = 1, n
    call column(x(i), w(:, i), flux, status)
    if (status /= 0) return
    y(i) = flux
  end do
end
subroutine probe(n, x, y)
  real(8) x(n), y(n), w(3*n + 1)
  integer status
  w = 1
  y = 0
  call rows(n, 3, x, w)
  call checked(n - 14, x, w, y, status)
  call checked(n, x, w, y, status)
  y = y + w(2::3) + w(3::3)*w(4::3) + status
end
