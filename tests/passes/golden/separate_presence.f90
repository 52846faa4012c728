! The second operand is evaluated only if the argument is there.
subroutine s(x, on)
  real, optional :: x
  logical :: on
  on = present(x) .and. x > 0
end
! ----
!  subroutine s(x, on)
!    real, optional :: x
!    logical :: on
!-   on = present(x) .and. x > 0.0
!+   logical :: both_
!+   both_ = present(x)
!+   if (both_) both_ = x > 0.0
!+   on = both_
!  end subroutine
