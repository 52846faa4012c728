! Arrays of records, nested records and allocatable components, in loops and calls.
module helpers
  implicit none
  type :: pair
    real(8) :: a = 1, b(2) = [2d0, 3d0]
  end type pair
  type :: cell
    type(pair) :: p
    real(8), allocatable :: layers(:)
    integer :: count = 0
  end type cell
  type(cell), allocatable :: cells(:)
contains
  subroutine bump(p, v, extra)
    type(pair), intent(inout) :: p
    real(8), intent(in) :: v
    type(pair), intent(inout), optional :: extra
    integer :: k
    do k = 1, 9
      if (v > 0) p%a = p%a*0.9d0 + v*p%b(2)
      if (present(extra)) extra%a = extra%a + p%a
    end do
    p%b(1) = p%a
  end subroutine bump
  function doubled(p) result(q)
    type(pair), intent(in) :: p
    type(pair) :: q
    q = pair(2*p%a, p%b + p%a)
  end function doubled
  subroutine drain(c)
    type(cell), intent(inout) :: c
    c%layers = c%layers*0.5d0 + c%p%a
    c%count = c%count + size(c%layers)
  end subroutine drain
end module helpers
subroutine setup()
  use helpers
  integer :: i
  allocate (cells(12))
  do i = 1, 12
    allocate (cells(i)%layers(1 + mod(i, 3)), source=1d0*i)
  end do
end subroutine setup
subroutine probe(n, x, y)
  use helpers
  implicit none
  integer, intent(in) :: n
  real(8), intent(in) :: x(n)
  real(8), intent(out) :: y(n)
  type(pair) :: own, other
  integer :: i
  do i = 1, n
    call bump(cells(i)%p, x(i))
  end do
  do i = 1, n
    own = doubled(cells(i)%p)
    other%a = 0
    if (x(i) < 1) call bump(own, -x(i), other)
    y(i) = own%a + own%b(1) + other%a
  end do
  do i = 1, n
    if (x(i) > -1) call drain(cells(i))
    y(i) = y(i) + sum(cells(i)%layers) + cells(i)%count
  end do
  y = y + cells%p%a
end subroutine probe
! slow: yes
