! A section is written out, a subscript that changes is held, and an expression is evaluated first.
subroutine s(a, i, j)
  real :: a(0:9, 5)
  associate (column => a(2:, j), cell => a(i, 1), twice => 2*a(0, 1))
    i = i + 1
    column(1) = cell + twice
  end associate
end
! ----
!  subroutine s(a, i, j)
!    real :: a(0:9, 5)
!    integer :: i
!    integer :: j
!-   associate (column => a(2:, j), cell => a(i, 1), twice => 2.0*a(0, 1))
!-     i = i + 1
!-     column(1) = cell + twice
!-   end associate
!+   integer :: at_
!+   real :: twice_
!+   at_ = i
!+   twice_ = (2.0*a(0, 1))
!+   i = i + 1
!+   a(2, j) = a(at_, 1) + twice_
!  end subroutine
