! A table that a loop makes on first use is made before it.
subroutine s(x)
  real :: x(9)
  real, allocatable, save :: table(:)
  do i = 1, 9
    if (.not. allocated(table)) table = [1., 2.]
    x(i) = x(i)*table(2)
  end do
end
! ----
!  subroutine s(x)
!    real :: x(9)
!    real, allocatable, saved, foreign_bounds :: table(:)
!    integer :: i
!+   call s~on_first_use_table1()
!    loop: do i = 1, 9
!-     if (.not. allocated(table)) table = [1.0, 2.0]
!      x(i) = x(i)*table(2)
!    end do
!  end subroutine
!+ subroutine s~on_first_use_table1()
!+   real, allocatable, saved, foreign_bounds :: table(:)
!+   if (.not. allocated(table)) then
!+     if (allocated(table)) then
!+       deallocate (table)
!+     end if
!+     table = [1.0, 2.0]
!+   end if
!+ end subroutine
