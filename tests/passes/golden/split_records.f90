! Each component that is used becomes a variable, with the axes of its array, and is passed on its own.
module m
  type :: cell
    real :: heat(2), unused
  end type
contains
  subroutine s(cells)
    type(cell) :: cells(4)
    cells(1)%heat(2) = 0
    call warm(cells(3))
  end
  subroutine warm(c)
    type(cell) :: c
    c%heat = c%heat + 1
  end
end
! ----
!- subroutine m.s(cells)
!+ subroutine m.s(cells, cells.heat)
!    type(cell) :: cells(4)
!-   cells(1)%heat(2) = 0.0
!-   call warm(cells(3))
!+   real :: cells.heat(2, 4)
!+   cells.heat(2, 1) = 0.0
!+   call warm(cells(3), cells.heat(:, 3))
!  end subroutine
!- subroutine m.warm(c)
!+ subroutine m.warm(c, c.heat)
!    type(cell) :: c
!-   c%heat = c%heat + 1.0
!+   real :: c.heat(2)
!+   c.heat = c.heat + 1.0
!  end subroutine
