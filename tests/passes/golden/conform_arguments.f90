! An element that starts a column is a section; another shape is a view.
subroutine s(a)
  real :: a(4, 3)
  call fill(4, a(1, 2))
  call fill(12, a)
end
subroutine fill(n, v)
  real :: v(n)
  v = 0
end
! ----
!  subroutine s(a)
!    real :: a(4, 3)
!-   call fill(4, a(1, 2))
!-   call fill(12, a)
!+   call fill(4, a(1:4, 2))
!+   call fill(12, view(a, offset=0, shape=[12]))
!  end subroutine
