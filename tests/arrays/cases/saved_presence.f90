! A flag with an initial value is saved, and here it says whether an optional argument may be used.
module scaling
  implicit none
contains
  real(8) function scaled(x, factor)
    real(8), intent(in) :: x
    real(8), intent(in), optional :: factor
    logical :: given = .false.
    if (present(factor)) given = .true.
    scaled = x
    if (given) scaled = x*factor
  end function scaled
end module scaling

subroutine probe(n, x, y)
  use scaling
  implicit none
  integer, intent(in) :: n
  real(8), intent(in) :: x(n)
  real(8), intent(out) :: y(n)
  integer :: i
  do i = 1, n
    y(i) = scaled(x(i))**2
  end do
end subroutine probe
