! A box that is the same on every trip is opened once.
subroutine s(k)
  type :: row
    real, allocatable :: v(:)
  end type
  type(row), save :: rows(2)
  do i = 1, 3
    rows(k)%v(i) = i
  end do
end
! ----
!  subroutine s(k)
!    type row
!      real, allocatable, foreign_bounds :: v(:)
!    end type
!    integer :: k
!    type(row), saved :: rows(2)
!    integer :: i
!    real, allocatable :: v_(:)
!+   move rows.v(k) to v_
!    loop: do i = 1, 3
!-     move rows.v(k) to v_
!      v_(i) = i
!-     move v_ to rows.v(k)
!    end do
!+   move v_ to rows.v(k)
!  end subroutine
