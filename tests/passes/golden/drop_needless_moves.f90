! Only the component that was changed goes back into its box.
subroutine s(x)
  type :: row
    real, allocatable :: v(:)
  end type
  type(row), save :: rows(2)
  rows(1)%v(1) = rows(2)%v(1) + x
end
! ----
!  subroutine s(x)
!    type row
!      real, allocatable, foreign_bounds :: v(:)
!    end type
!    real :: x
!    type(row), saved :: rows(2)
!    real, allocatable :: v_(:)
!    real, allocatable :: v_2(:)
!-   block
!-     move rows.v(1) to v_
!-     move rows.v(2) to v_2
!-     v_(1) = v_2(1) + x
!-     move v_2 to rows.v(2)
!-     move v_ to rows.v(1)
!-   end block
!+   move rows.v(1) to v_
!+   move rows.v(2) to v_2
!+   v_(1) = v_2(1) + x
!+   move v_ to rows.v(1)
!  end subroutine
