! Five species that turn into each other and fall: a small dense LU solve inside the level loop, over all columns.
subroutine kernel(ncol, nlev, t, q, p, dtdt, dqdt)
  implicit none
  integer, intent(in) :: ncol, nlev
  real(8), intent(in) :: t(ncol, nlev), q(ncol, nlev), p(ncol, nlev)
  real(8), intent(out) :: dtdt(ncol, nlev), dqdt(ncol, nlev)
  integer, parameter :: ns = 5
  real(8) :: a(ncol, ns, ns), amount(ncol, ns), flux(ncol, ns), rate(ncol), speed(ns)
  integer :: i, k, l, m, n
  speed = [0d0, 0.05d0, 0.1d0, 0.6d0, 0.3d0]
  flux = 0
  do k = 1, nlev
    do i = 1, ncol
      rate(i) = 0.1d0*exp(0.03d0*(t(i, k) - 273.15d0))
    end do
    do m = 1, ns
      do n = 1, ns
        do i = 1, ncol
          if (m == n) then
            a(i, n, m) = 1 + speed(m) + ns*rate(i)
          else
            a(i, n, m) = -rate(i)*p(i, k)/(1d5*(m + n))
          end if
        end do
      end do
      do i = 1, ncol
        amount(i, m) = q(i, k)/m + flux(i, m)
      end do
    end do
    do n = 1, ns - 1
      do m = n + 1, ns
        a(:, m, n) = a(:, m, n)/a(:, n, n)
        do l = n + 1, ns
          do i = 1, ncol
            a(i, m, l) = a(i, m, l) - a(i, m, n)*a(i, n, l)
          end do
        end do
      end do
    end do
    do n = 2, ns
      do m = 1, n - 1
        amount(:, n) = amount(:, n) - a(:, n, m)*amount(:, m)
      end do
    end do
    do n = ns, 1, -1
      do m = n + 1, ns
        amount(:, n) = amount(:, n) - a(:, n, m)*amount(:, m)
      end do
      amount(:, n) = amount(:, n)/a(:, n, n)
    end do
    do m = 1, ns
      flux(:, m) = speed(m)*amount(:, m)
    end do
    dqdt(:, k) = amount(:, 1) - q(:, k)
    dtdt(:, k) = 2.5d3*(amount(:, 2) + amount(:, 4)) + 2.8d3*(amount(:, 3) + amount(:, 5))
  end do
end subroutine kernel
