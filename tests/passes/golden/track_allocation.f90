! An array that only some points allocate counts as absent at the others.
module m
contains
  subroutine s(x)
    real, allocatable :: w(:)
    if (x > 0) w = [x]
    call add(x, w)
  end
  subroutine add(x, w)
    real, optional :: w(:)
    if (present(w)) x = x + w(1)
  end
end
! ----
!  subroutine m.s(x)
!    real :: x
!    real, allocatable :: w(:)
!-   if (x > 0.0) w = [x]
!-   call add(x, w)
!+   logical :: w_allocated_
!+   w_allocated_ = .false.
!+   if (x > 0.0) then
!+     w = [x]
!+     w_allocated_ = .true.
!+   end if
!+   if (w_allocated_) then
!+     call add(x, w(:))
!+   else
!+     call add(x, )
!+   end if
!  end subroutine
