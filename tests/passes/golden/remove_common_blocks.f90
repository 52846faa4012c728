! One variable holds the block, and another shape of it or an EQUIVALENCE is written in its terms.
subroutine s(x)
  common /c/ a(4)
  equivalence (a(2), second)
  second = x
  call inner(x)
end
subroutine inner(x)
  common /c/ b(2, 2)
  x = b(1, 2)
end
! ----
!+ module /common/
!+   real, common :: b(2, 2)
!+ end module
!  subroutine s(x)
!    real :: x
!-   real :: second
!-   common /c/ a
!-   equivalence (a(2), second)
!-   second = x
!+   b(mod(1, 2) + 1, (1)/(2) + 1) = x
!    call inner(x)
!  end subroutine
!  subroutine inner(x)
!    real :: x
!-   common /c/ b
!    x = b(1, 2)
!  end subroutine
