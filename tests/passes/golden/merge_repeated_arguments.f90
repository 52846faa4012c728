! The copy of the callee has one name for what is one variable.
subroutine s(x)
  call twice(x, x)
end
subroutine twice(a, b)
  a = a + 1
  a = a + b
end
! ----
!  subroutine s(x)
!    real :: x
!-   call twice(x, x)
!+   call twice~0(x, x)
!  end subroutine
!+ subroutine twice~0(a, b)
!+   real :: a
!+   real :: b
!+   a = a + 1.0
!+   a = a + a
!+ end subroutine
