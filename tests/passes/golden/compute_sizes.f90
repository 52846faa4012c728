! A size that a function of a record gives is worked out by a statement.
module m
  type t
    integer :: k
  end type
contains
  pure integer function slots(r)
    type(t), intent(in) :: r
    slots = r%k
  end
end
subroutine s(r, y)
  use m
  type(t) :: r
  real :: w(slots(r))
  w = 1
  y = sum(w)
end
! ----
!  subroutine s(r, y)
!    type(t) :: r
!    real :: y
!-   real :: w(slots(r))
!+   real, allocatable :: w(:)
!+   allocate (w(slots(r)))
!    w = 1.0
!    y = sum(w)
!  end subroutine
