! What a function changes is read before it runs, where gfortran does so.
subroutine s(t, y)
  y = 3*t + grow(t)
end
function grow(t)
  t = t + 1
  grow = t
end
! ----
!  subroutine s(t, y)
!    real :: t
!    real :: y
!-   y = 3.0*t + grow(t)
!+   real :: value_
!+   value_ = t
!+   y = 3.0*value_ + grow(t)
!  end subroutine
