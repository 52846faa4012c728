! The host's variables become arguments, with those that their bounds need.
subroutine s(n, a)
  real :: a(n)
  factor = 2
  call scale()
contains
  subroutine scale()
    a = factor*a
  end
end
! ----
!  subroutine s(n, a)
!    integer :: n
!    real :: a(n)
!    real :: factor
!    factor = 2.0
!-   call scale()
!+   call scale(a, factor, n)
!  end subroutine
!- subroutine s.scale()
!+ subroutine s.scale(a, factor, n)
!+   real :: a(n)
!+   real :: factor
!+   integer :: n
!    a = factor*a
!  end subroutine
