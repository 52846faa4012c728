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
