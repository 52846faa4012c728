! The bounds of an empty axis are 1 and 0, and a failed ALLOCATE changes none.
module tracers
  implicit none
  type bag
    real(8), allocatable :: q(:, :)
  end type bag
contains
  integer function ends(w)
    real(8), intent(in) :: w(-2:)
    ends = 10*lbound(w, 1) + ubound(w, 1)
  end function ends
  subroutine count(m, y)
    integer, intent(in) :: m
    real(8), intent(inout) :: y(6)
    real(8), target :: w(0:m - 1)
    real(8), allocatable :: b(:)
    real(8), pointer :: p(:)
    type(bag) :: held
    integer :: i, status
    w = 1
    allocate (b(3:m + 2), held%q(0:1, 5:m + 4))
    allocate (b(5:6), stat=status)
    p => w
    y(1) = 10*lbound(w, 1) + ubound(w, 1) + 100*ends(w)
    y(2) = 10*lbound(b, 1) + ubound(b, 1)
    y(3:4) = 10*lbound(held%q) + ubound(held%q)
    y(5) = 10*lbound(p, 1) + ubound(p, 1, kind=8)
    do i = 0, ubound(w, 1)
      y(6) = y(6) + 1
    end do
    do i = lbound(b, 1), ubound(b, 1)
      y(6) = y(6) + i
    end do
  end subroutine count
end module tracers
subroutine probe(n, x, y)
  use tracers
  implicit none
  integer, intent(in) :: n
  real(8), intent(in) :: x(n)
  real(8), intent(out) :: y(n)
  y = x
  call count(n - 12, y(1:6))
  call count(n/4, y(7:12))
end subroutine probe
