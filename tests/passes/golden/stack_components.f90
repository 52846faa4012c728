! A loop over records finds their allocatable components in one array.
subroutine s(c, x)
  type column
    sequence
    real, allocatable :: t(:)
  end type
  type(column) :: c(9)
  real :: x(9)
  do i = 1, 9
    x(i) = sum(c(i)%t)
  end do
end
! ----
!  subroutine s(c, x, c.t)
!    type column
!      real, allocatable, foreign_bounds :: t(:)
!    end type
!    type(column) :: c(9)
!    real :: x(9)
!    class(*), foreign_bounds :: c.t(9)
!    integer :: i
!    real, allocatable :: t_(:)
!+   integer, allocatable :: t_lengths_(:)
!+   real, allocatable :: t_stacked_(:, :)
!+   integer :: longest_
!+   integer :: record_
!+   real, allocatable :: t_2(:)
!+   integer :: record_2
!+   real, allocatable :: t_3(:)
!+   longest_ = 1
!+   allocate (t_lengths_(9))
!+   t_lengths_(:) = -1
!+   do record_ = 1, 9
!+     move c.t(record_) to t_2
!+     if (allocated(t_2)) then
!+       t_lengths_(record_) = size(t_2, 1)
!+       longest_ = max(longest_, size(t_2, 1))
!+     end if
!+   end do
!+   allocate (t_stacked_(longest_, 9))
!+   do record_2 = 1, 9
!+     move c.t(record_2) to t_3
!+     if (allocated(t_3)) t_stacked_(1:size(t_3, 1), record_2) = t_3
!+   end do
!    loop: do i = 1, 9
!      block
!-       move c.t(i) to t_
!-       x(i) = sum(t_)
!-       move t_ to c.t(i)
!+       x(i) = sum(t_stacked_(1:t_lengths_(i), i))
!      end block
!    end do
!  end subroutine
