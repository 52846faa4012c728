! A proved subscript stays, a check moves out of its loop, and a real that only goes into arithmetic reads as NaN.
subroutine s(n, m, k, a, b)
  real :: a(n), b(m)
  do i = 1, n
    b(i) = a(i) + a(i + 1)
  end do
  k = n/m
end
! ----
!  subroutine s(n, m, k, a, b)
!    integer :: n
!    integer :: m
!    integer :: k
!    real :: a(n)
!    real :: b(m)
!    integer :: i
!+   if (n > 0 .and. n > m) error stop 'a subscript of b is out of range'
!    loop: do i = 1, n
!-     b(i) = a(i) + a(i + 1)
!+     b(i) = a(i) + or_nan(a(i + 1))
!    end do
!+   if (m == 0) error stop 'an integer is divided by zero'
!    k = n/m
!  end subroutine
