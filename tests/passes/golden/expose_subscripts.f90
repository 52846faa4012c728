! The subscript shows how it moves with the loop.
subroutine s(a, b)
  real :: a(9), b(9)
  do i = 1, 8
    next = i + 1
    a(next) = b(i)
  end do
end
! ----
!  subroutine s(a, b)
!    real :: a(9)
!    real :: b(9)
!    integer :: i
!    integer :: next
!    loop: do i = 1, 8
!      next = i + 1
!-     a(next) = b(i)
!+     a(i + 1) = b(i)
!    end do
!  end subroutine
