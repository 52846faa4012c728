! A name that the source gives is kept.
subroutine s(x)
  outer: do i = 1, 3
    do while (x < i)
      x = 2*x
      if (x == 0) exit outer
    end do
  end do outer
end
! ----
!  subroutine s(x)
!    real :: x
!    integer :: i
!    outer: do i = 1, 3
!-     do while (x < i)
!+     loop: do while (x < i)
!        x = 2.0*x
!        if (x == 0.0) exit outer
!      end do
!    end do
!  end subroutine
