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
!+   real :: grow_
!+   value_ = 3.0*t
!+   grow_ = grow(t)
!+   y = value_ + grow_
!  end subroutine
