! A table that a loop makes on first use is made before it.
subroutine s(x)
  real :: x(9)
  real, allocatable, save :: table(:)
  do i = 1, 9
    if (.not. allocated(table)) table = [1., 2.]
    x(i) = x(i)*table(2)
  end do
end
