! No analysis shows that each trip sets w(1) and w(2). A NaN from the second would show by itself.
subroutine s(n, a, b)
  real :: a(n), b(n), w(2)
  do i = 1, n
    call fill(a(i), w)
    b(i) = w(2)
    a(i) = max(w(1), 0.0)
  end do
end
subroutine fill(t, w)
  real, intent(out) :: w(2)
  if (t > 0) w = t
end
! ----
!  subroutine s(n, a, b)
!    integer :: n
!    real :: a(n)
!    real :: b(n)
!    real :: w(2)
!    integer :: i
!-   w = transfer(2143289344_4, 1.0_4) ! not set yet
!+   w = _no_value(0.0) ! not set yet
!    loop: do i = 1, n
!      call fill(a(i), w)
!      b(i) = w(2)
!+     if (_has_no_value(w(1))) error stop 'w is used, but this trip of the loop has not set it. Set it in every trip, or pass --zero-locals to keep the value from the trip before'
!      a(i) = max(w(1), 0.0)
!    end do
!  end subroutine
