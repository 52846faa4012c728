! Recurrences that read ahead of and behind the level that they write, nested and with strides.
subroutine probe(n, x, y)
  implicit none
  integer, intent(in) :: n
  real(8), intent(in) :: x(n)
  real(8), intent(out) :: y(n)
  real(8) :: a(n, 0:9), b(3, 8, n), carry(n)
  integer :: i, j, k
  do k = 0, 9
    a(:, k) = x + k
  end do
  do k = 2, 8
    a(:, k) = 0.3d0*a(:, k - 2) + 0.2d0*a(:, k + 1) - 0.1d0*a(:, k - 1)*a(:, 9)
  end do
  do k = 7, 1, -2
    a(:, k) = a(:, k) + 0.1d0*a(:, k + 2) + a(:, k - 1)
  end do
  b = 1
  do i = 1, n
    do k = 2, 8
      do j = 2, 3
        b(j, k, i) = 0.5d0*b(j - 1, k, i) + x(i)*0.2d0*b(j, k - 1, i)
      end do
      if (b(3, k, i) > 1.2d0) exit
    end do
    carry(i) = k
  end do
  do k = 1, 8
    do i = 2, n
      carry(i) = carry(i)*0.5d0 + 0.1d0*carry(i - 1) + b(3, k, i)
    end do
  end do
  y = sum(a, 2) + carry
end subroutine probe
! slow: yes
