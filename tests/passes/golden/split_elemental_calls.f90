! An absent array has no elements to loop over.
module m
contains
  subroutine s(a, b)
    real :: a(3)
    real, optional :: b(3)
    call add(a, b)
  end
  elemental subroutine add(x, y)
    real, intent(inout) :: x
    real, intent(in), optional :: y
    if (present(y)) x = x + y
  end
end
! ----
!  subroutine m.s(a, b)
!    real :: a(3)
!    real, optional :: b(3)
!-   call add(a, b)
!+   if (present(b)) then
!+     call add(a, b)
!+   else
!+     call add(a, )
!+   end if
!  end subroutine
