! A routine that is given a record of a module's array, and uses that array too, finds the component there each time.
module m
  type t
    real, allocatable :: v(:)
  end type
  type(t), target :: all(3)
contains
  subroutine add(one)
    type(t), target :: one
    one%v(1) = 2
    one%v(2) = all(1)%v(1)
  end
end
subroutine s(k)
  use m
  call add(all(k))
end
! ----
!  subroutine s(k)
!    integer :: k
!    real, allocatable :: v_(:)
!    block
!-     move all.v(k) to v_
!-     call add(all(k), v_)
!-     move v_ to all.v(k)
!+     call add~boxes2(all(k), , k)
!    end block
!  end subroutine
!+ subroutine m.add~boxes2(one, one.v, record)
!+   type(t), target :: one
!+   real, allocatable, foreign_bounds :: one.v(:)
!+   integer, intent(in) :: record
!+   real, allocatable :: v_(:)
!+   real, allocatable :: v_2(:)
!+   block
!+     move all.v(record) to v_2
!+     v_2(1) = 2.0
!+     move v_2 to all.v(record)
!+   end block
!+   block
!+     move all.v(1) to v_
!+     block
!+       move all.v(record) to v_2
!+       v_2(2) = v_(1)
!+       move v_2 to all.v(record)
!+     end block
!+     move v_ to all.v(1)
!+   end block
!+ end subroutine
