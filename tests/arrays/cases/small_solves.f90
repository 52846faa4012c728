! A pivoting solve at each level of each column, and sub-steps whose number differs by column.
subroutine probe(n, x, y)
  implicit none
  integer, intent(in) :: n
  real(8), intent(in) :: x(n)
  real(8), intent(out) :: y(n)
  real(8) :: a(3, 4), row(4), v, dt, left
  integer :: i, k, p, q, best, steps
  do i = 1, n
    v = x(i)
    do k = 1, 7
      a = reshape([v, 1d0, 0.3d0, 2d0, -v, 0.1d0, 0.5d0, 0.2d0*k, 4d0, 1d0, 2d0, v], [3, 4])
      do p = 1, 3
        best = p - 1 + maxloc(abs(a(p:, p)), 1)
        row = a(best, :)
        a(best, :) = a(p, :)
        a(p, :) = row/row(p)
        do q = 1, 3
          if (q /= p) a(q, :) = a(q, :) - a(q, p)*a(p, :)
        end do
      end do
      v = 0.5d0*v + 0.1d0*a(1, 4)
    end do
    steps = 1 + int(2*abs(x(i)) + 0.25d0)
    dt = 1d0/steps
    do k = 1, steps
      v = v - dt*0.3d0*sin(v)
    end do
    left = 1
    do
      dt = min(left, 0.3d0/(1 + abs(v)))
      v = v + dt*cos(v)
      left = left - dt
      if (left < 1d-9) exit
    end do
    y(i) = v
  end do
end subroutine probe
! slow: yes
