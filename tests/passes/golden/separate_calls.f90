! A function that changes its argument gets a call of its own; a pure one stays.
subroutine s(x, k)
  x = half(x) + next(k)
end
function half(x)
  half = x/2
end
function next(k)
  k = k + 1
  next = k
end
! ----
!  subroutine s(x, k)
!    real :: x
!    integer :: k
!-   x = half(x) + next(k)
!+   integer :: next_
!+   call next(k, next_)
!+   x = half(x) + next_
!  end subroutine
