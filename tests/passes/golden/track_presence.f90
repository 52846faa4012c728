! An optional allocatable gets a flag, since absent and unallocated look the same in Python.
module m
contains
  subroutine s(a)
    real, allocatable :: a(:)
    call fill(a)
    call fill()
  end
  subroutine fill(a)
    real, allocatable, optional :: a(:)
    if (present(a)) a = [1.0]
  end
end
! ----
!  subroutine m.s(a)
!    real, allocatable :: a(:)
!-   call fill(a)
!-   call fill()
!+   call fill(a, .true.)
!+   call fill(, .false.)
!  end subroutine
!- subroutine m.fill(a)
!+ subroutine m.fill(a, a_given)
!    real, optional, allocatable :: a(:)
!-   if (present(a)) a = [1.0]
!+   logical, intent(in) :: a_given
!+   if (a_given) a = [1.0]
!  end subroutine
