! The loop has no trips either way.
subroutine s(n, w)
  real :: w(0:n)
  do i = lbound(w, 1), ubound(w, 1)
    w(i) = ubound(w, 1)
  end do
end
! ----
!  subroutine s(n, w)
!    integer :: n
!    real :: w(0:n)
!    integer :: i
!    do i = lbound(w, 1), ubound(w, 1)
!-     w(i) = ubound(w, 1)
!+     w(i) = merge(ubound(w, 1), 0, size(w, 1) > 0)
!    end do
!  end subroutine
