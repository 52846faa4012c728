! `a` is always replaced, and `b` only for some values of `x`.
subroutine s(x)
  real :: x(9)
  do i = 1, 9
    call t(x(i), a, b)
    x(i) = a + b
  end do
contains
  subroutine t(x, a, b)
    real, optional :: a, b
    if (present(a)) a = x
    if (present(b) .and. x > 0) b = x
  end subroutine
end
! ----
!  subroutine s(x)
!    real :: x(9)
!    integer :: i
!    real :: a
!    real :: b
!    loop: do i = 1, 9
!+     a = 0.0
!      call t(x(i), a, b)
!      x(i) = a + b
!    end do
!  end subroutine
