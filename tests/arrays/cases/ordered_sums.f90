! Large terms cancel, so any other order of the sums leaves other digits. Whole powers and decades are truncated.
! smooth: no
subroutine probe(n, x, y)
  implicit none
  integer, intent(in) :: n
  real(8), intent(in) :: x(n)
  real(8), intent(out) :: y(n)
  real(8) :: w(n, 70), t, rows(n), big, decade(n)
  complex(8) :: z
  integer :: i, k
  big = 1d15*(4 + x(1))
  do k = 1, 70
    w(:, k) = x*k/7
  end do
  w(2, 3) = big
  w(2, 41) = -big
  w(5, 41) = big
  w(9, 41) = -big
  y = sum(w, 2) + sum(w(:, 30:45), 2, w(:, 30:45) /= 0)
  y(1) = sum(w) + dot_product(w(2, :), w(2, :)*0 + 0.3d0) + sum(sum(w(:, 41:41), 1))
  t = big
  do k = 1, 70
    if (k /= 3) t = t + w(2, k)
  end do
  y(3) = t
  t = 0
  do k = 70, 1, -1
    t = t + w(2, k)
  end do
  y(4) = t
  t = 0
  do i = 1, n
    do k = 1, 70
      t = t + w(i, k)
    end do
  end do
  y(6) = t
  t = 0
  do i = 1, n
    t = t + big + x(i)
    t = t - big
  end do
  y(7) = t
  rows = big
  z = big
  do k = 1, 70
    rows = rows + x*k
    z = z - cmplx(x(1)*k, k, 8)
  end do
  y(5) = sum(rows - big) + real(z - big)
  y(9) = sign(1d0, sum(-abs(x)*0))
  do i = 1, n
    decade(i) = 10d0**real(i + nint(x(i)) + 3, 8)
  end do
  y(8) = sum(int(log10(decade)) + int(log(decade)/log(10d0)) + int(decade**0.25d0) + int(log10(real(decade))))
  y(11) = count(10**(-anint(x*0 + 5)) == 1d-5) + sum(int((anint(9*x + 40)**3)**(1/3d0)))
  y(10) = sum(int(log(2**anint(x + 20))/log(2d0))) + int(log10(decade(3))) + sum(int(anint(x + 9)**3d0))
end subroutine probe
! slow: yes
