! The first call keeps to its column. The second goes one element further.
subroutine s(m, n, a)
  real :: a(m, n)
  do i = 1, n - 1
    call fill(m, a(1, i))
    call fill(m + 1, a(1, i))
  end do
end
subroutine fill(n, v)
  real :: v(*)
  v(:n) = 0
end
! ----
!  subroutine s(m, n, a)
!    integer :: m
!    integer :: n
!    real :: a(m, n)
!    integer :: i
!    loop: do i = 1, n - 1
!-     call fill(m, a(1, i))
!-     call fill(m + 1, a(1, i))
!+     call fill(m, a(:, i))
!+     call fill(m + 1, view(a, offset=(i - 1)*m, shape=[min(max(m + 1, 0), m*n)]))
!    end do
!  end subroutine
