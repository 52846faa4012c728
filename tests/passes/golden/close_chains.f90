! Of two real tests, both may fail.
subroutine s(k, x, y)
  if (k == 14) then
    y = 1
  else if (k /= 14) then
    y = 2
  end if
  if (x > 0) then
    y = 3
  else if (x <= 0) then
    y = 4
  end if
end
! ----
!  subroutine s(k, x, y)
!    integer :: k
!    real :: x
!    real :: y
!    if (k == 14) then
!      y = 1.0
!-   else if (k /= 14) then
!+   else
!      y = 2.0
!    end if
!    if (x > 0.0) then
!      y = 3.0
!    else if (x <= 0.0) then
!      y = 4.0
!    end if
!  end subroutine
