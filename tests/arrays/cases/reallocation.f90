! Arrays that grow and shrink from their own elements, absent against unallocated, and counters of implied DOs.
module helpers
  implicit none
  type :: item
    real(8) :: v = 1
  end type item
  integer :: calls = 0
contains
  function made() result(list)
    type(item) :: list(2)
    calls = calls + 1
    list%v = calls
  end function made
  subroutine ensure(a, code)
    real(8), allocatable, optional :: a(:)
    integer, intent(out) :: code
    code = 0
    if (present(a)) code = merge(2, 1, allocated(a))
  end subroutine ensure
end module helpers
subroutine probe(n, x, y)
  use helpers
  implicit none
  integer, intent(in) :: n
  real(8), intent(in) :: x(n)
  real(8), intent(out) :: y(n)
  type(item), allocatable :: list(:)
  real(8), allocatable :: spare(:)
  integer, allocatable :: bits(:)
  character(20) :: text
  integer :: i, first, second
  allocate (list, source=made())
  list = [list, item(x(1)), list(1)]
  list = list(4:2:-1)
  call ensure(spare, first)
  call ensure(code=second)
  bits = transfer([1.0, 2.0], bits)
  allocate (spare(n:n - 3))
  write (text, '(3i3)') (i, i=1, 3)
  y = x*list(2)%v + size(list) + list(1)%v + 10*first + second + bits(2)/2**23 + lbound(spare, 1) + i
end subroutine probe
