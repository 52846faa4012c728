! Lists and ranges of cases; a selector that is not a variable is evaluated once.
subroutine s(k, x)
  select case (k + 1)
  case (1, 3)
    x = 1
  case (5:7, 9:)
    x = 2
  case default
    x = 0
  end select
end
! ----
!  subroutine s(k, x)
!    integer :: k
!    real :: x
!-   select case (k + 1)
!-   case (1, 3)
!+   integer :: case_
!+   case_ = k + 1
!+   if (case_ == 1 .or. case_ == 3) then
!      x = 1.0
!-   case (5:7, 9:)
!+   else if (case_ >= 5 .and. case_ <= 7 .or. case_ >= 9) then
!      x = 2.0
!-   case default
!+   else
!      x = 0.0
!-   end select
!+   end if
!  end subroutine
