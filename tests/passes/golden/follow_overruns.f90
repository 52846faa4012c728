! A dummy of size 1 is of assumed size, and a subscript that runs over two axes is split.
subroutine s(m, n, a)
  real :: a(m, n)
  do i = 1, m*n
    a(i, 1) = i
  end do
  call clear(m, a)
end
subroutine clear(m, v)
  real :: v(1)
  v(m) = 0
end
! ----
!  subroutine s(m, n, a)
!    integer :: m
!    integer :: n
!    real :: a(m, n)
!    integer :: i
!-   loop: do i = 1, m*n
!-     a(i, 1) = i
!+   loop: do concurrent (i = 1:m*n)
!+     a(mod(i - 1, m) + 1, (i - 1)/(m) + 1) = i
!    end do
!    call clear(m, a)
!  end subroutine
!  subroutine clear(m, v)
!    integer :: m
!-   real :: v(1)
!+   real :: v(*)
!    v(m) = 0.0
!  end subroutine
