! A bisection stores its residual, whose zero gives the derivative.
subroutine s(c, x)
  real :: low
  low = 0; high = 9
  do i = 1, 40
    x = (low + high)/2
    if (x*x > c) then
      high = x
    else
      low = x
    end if
  end do
end
! ----
!  subroutine s(c, x)
!    real :: c
!    real :: x
!    real :: low
!    real :: high
!    integer :: i
!+   real :: residual_
!    low = 0.0
!    high = 9.0
!+   residual_ = 0.0
!    loop: do i = 1, 40
!      x = (low + high)/2.0
!+     residual_ = x*x - c
!      if (x*x > c) then
!        high = x
!      else
!        low = x
!      end if
!    end do
!+   residual_ = residual_
!  end subroutine
