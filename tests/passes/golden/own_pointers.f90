! A pointer that is only ever allocated is an allocatable, except that assignment never reshapes it.
module m
  real, pointer :: p(:) => null()
end
subroutine s(x)
  use m
  if (.not. associated(p)) allocate (p(3))
  p = x
end
! ----
!  module m
!-   real, pointer :: p(:)
!+   real, allocatable :: p(:)
!  end module
!  subroutine s(x)
!    real :: x
!-   if (.not. associated(p)) then
!+   if (.not. allocated(p)) then
!      allocate (p(3))
!    end if
!-   p = x
!+   p(:) = x
!  end subroutine
