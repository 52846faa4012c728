! Defined assignments and operators free and allocate the component of a record, in a loop.
module m
  implicit none
  private
  public :: state, assignment(=), operator(+), operator(*)
  type state
    real(8), allocatable :: t(:)
    integer :: count = 0
  end type
  interface assignment(=)
    module procedure copy, fill
  end interface
  interface operator(+)
    module procedure add
  end interface
  interface operator(*)
    module procedure times
  end interface
contains
  subroutine copy(l, r)
    type(state), intent(inout) :: l
    type(state), intent(in) :: r
    if (allocated(l%t)) deallocate(l%t)
    if (.not. allocated(r%t)) return
    allocate(l%t(size(r%t)))
    l%t(:) = r%t
    l%count = r%count + 1
  end subroutine
  subroutine fill(l, r)
    type(state), intent(out) :: l
    real(8), intent(in) :: r(:)
    allocate(l%t(size(r)))
    l%t = r
  end subroutine
  function add(a, b) result(c)
    type(state), intent(in) :: a, b
    type(state) :: c
    c = a%t + sin(b%t)
  end function
  function times(a, b) result(c)
    real(8), intent(in) :: a
    type(state), intent(in) :: b
    type(state) :: c
    c = a*b%t
  end function
end module
subroutine probe(n, x, y)
  use m
  implicit none
  integer, intent(in) :: n
  real(8), intent(in) :: x(n)
  real(8), intent(out) :: y(n)
  type(state) :: p, q
  integer :: i
  p = x
  q = p
  do i = 1, 3
    q = q + x(i)*p
    p = 0.5d0*q
  end do
  y = q%t*q%count
end
