! A long run of constant assignments becomes one; a short run stays.
subroutine s(a, b)
  real :: a(8), b(2)
  a(1) = 1; a(2) = 2; a(3) = 4; a(4) = 8; a(5) = 16; a(6) = 32; a(7) = 64; a(8) = 128
  b(1) = 1; b(2) = 2
end
! ----
!  subroutine s(a, b)
!    real :: a(8)
!    real :: b(2)
!-   a(1) = 1.0
!-   a(2) = 2.0
!-   a(3) = 4.0
!-   a(4) = 8.0
!-   a(5) = 16.0
!-   a(6) = 32.0
!-   a(7) = 64.0
!-   a(8) = 128.0
!+   a(1:8) = [1.0, 2.0, 4.0, 8.0, 16.0, 32.0, 64.0, 128.0]
!    b(1) = 1.0
!    b(2) = 2.0
!  end subroutine
