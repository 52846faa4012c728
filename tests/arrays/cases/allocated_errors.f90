! An error is a string that is allocated at some points. A scalar that a callee may allocate shows in the caller.
module vetting
  implicit none
contains
  subroutine vet(v, error)
    real(8), intent(inout) :: v
    character(:), allocatable, intent(out) :: error
    if (v > 2) then
      error = 'too high'
      return
    end if
    if (v < -2) allocate (character(3) :: error)
    v = v*v
  end subroutine
  subroutine offer(i, w)
    integer, intent(in) :: i
    real(8), allocatable, intent(out) :: w
    if (mod(i, 3) == 0) w = i
  end subroutine
end module

subroutine probe(n, x, y)
  use vetting
  implicit none
  integer, intent(in) :: n
  real(8), intent(in) :: x(n)
  real(8), intent(out) :: y(n)
  character(:), allocatable :: error, first
  real(8), allocatable :: w
  integer :: i
  y = x
  do i = 1, n
    call vet(y(i), error)
    if (allocated(error)) y(i) = len(error)
  end do
  do i = 1, n
    if (abs(x(i)) > 1 .and. .not. allocated(first)) call vet(y(i), first)
    if (allocated(first)) then
      y(i) = y(i) + len(first)
      if (x(i) < 0) deallocate (first)
    end if
  end do
  do i = 1, n
    call offer(i, w)
    if (allocated(w)) y(i) = y(i) + 1
  end do
end subroutine
