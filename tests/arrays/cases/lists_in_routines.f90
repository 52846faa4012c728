! Lists that routines grow, give back or hold in a record.
module bags
  implicit none
  type bag
    real(8), allocatable :: items(:)
    integer :: added = 0
  contains
    procedure :: put, weight
  end type bag
contains
  subroutine append(list, v)
    real(8), allocatable, intent(inout) :: list(:)
    real(8), intent(in) :: v
    real(8), allocatable :: longer(:)
    integer :: m
    if (.not. allocated(list)) then
      list = [v]
      return
    end if
    m = size(list)
    allocate (longer(m + 1))
    longer(:m) = list
    longer(m + 1) = v
    call move_alloc(longer, list)
  end subroutine append
  function above(v, limit) result(kept)
    real(8), intent(in) :: v(:), limit
    real(8), allocatable :: kept(:)
    kept = pack(v, v > limit)
  end function above
  subroutine places(v, found)
    real(8), intent(in) :: v(:)
    integer, allocatable, intent(out) :: found(:)
    integer :: i, m
    allocate (found(count(v < -0.2d0)))
    m = 0
    do i = 1, size(v)
      if (v(i) >= -0.2d0) cycle
      m = m + 1
      found(m) = i
    end do
  end subroutine places
  subroutine put(this, v)
    class(bag), intent(inout) :: this
    real(8), intent(in) :: v
    call append(this%items, v)
    this%added = this%added + 1
  end subroutine put
  real(8) function weight(this)
    class(bag), intent(in) :: this
    weight = 0
    if (allocated(this%items)) weight = sum(this%items**2)/this%added
  end function weight
end module bags
subroutine probe(n, x, y)
  use bags
  implicit none
  integer, intent(in) :: n
  real(8), intent(in) :: x(n)
  real(8), intent(out) :: y(n)
  real(8), allocatable :: list(:)
  integer, allocatable :: cold(:)
  type(bag) :: b
  integer :: i
  y = x + sum(above(x, 0.7d0)**2)
  do i = 1, n
    if (x(i) > 0.3d0) call append(list, sin(x(i)))
    if (x(i) < 1.1d0) call b%put(x(i))
  end do
  if (allocated(list)) y(:size(list)) = y(:size(list)) + list
  call places(x, cold)
  y(cold) = y(cold)*b%weight()
end subroutine probe
! slow: yes
