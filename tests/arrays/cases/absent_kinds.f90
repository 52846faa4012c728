! Unallocated, disassociated and absent actual arguments count as absent, whatever the dummy's shape.
module absent_kinds
  implicit none
  type :: column
    real(8), allocatable :: dust(:), factor
    real(8), pointer :: ash(:) => null()
  end type column
  real(8), pointer :: smoke(:) => null()
contains
  subroutine add(m, t, more)
    integer, intent(in) :: m
    real(8), intent(inout) :: t(m)
    real(8), intent(in), optional :: more(m)
    t = t + 1
    if (present(more)) t = t + more
  end subroutine add

  real(8) function scaled(t, by)
    real(8), intent(in) :: t
    real(8), intent(in), optional :: by
    scaled = 0.5d0*t
    if (present(by)) scaled = by*t
  end function scaled

  elemental real(8) function shifted(t, by)
    real(8), intent(in) :: t
    real(8), intent(in), optional :: by
    shifted = t - 1
    if (present(by)) shifted = t + by
  end function shifted

  elemental subroutine halve(t, by, slope)
    real(8), intent(inout) :: t
    real(8), intent(in), optional :: by
    real(8), intent(out), optional :: slope
    t = 0.5d0*t
    if (present(by)) t = t + by
    if (present(slope)) slope = t
  end subroutine halve

  subroutine hand_on(t, by, slope)
    real(8), intent(inout) :: t(:)
    real(8), intent(in), optional :: by(:)
    real(8), intent(out), optional :: slope(:)
    call halve(by=by, t=t, slope=slope)
    t = shifted(t, by)
    call add(size(t), t, by)
  end subroutine hand_on
end module absent_kinds

subroutine probe(n, x, y)
  use absent_kinds
  implicit none
  integer, intent(in) :: n
  real(8), intent(in) :: x(n)
  real(8), intent(out) :: y(n)
  type(column) :: air
  real(8), target :: w(n)
  real(8), pointer :: p(:)
  real(8), allocatable :: late(:), gone(:), one
  integer :: i
  y = x
  w = sin(x)
  call add(n, y, air%dust)
  call add(n, y, air%ash)
  call add(n, y, smoke)
  y(1) = scaled(y(1), air%factor)
  p => null()
  if (x(2) > 0) p => w
  call add(n, y, p)
  if (x(4) > 0) then
    allocate (one)
    one = 3
  end if
  if (scaled(y(2), one) > 1) y(2) = scaled(y(3), one)
  if (x(1) < 0) late = 2*x
  if (x(3) < 0) air%dust = 3*x
  call add(n, y, air%dust)
  call hand_on(y, late)
  call halve(y, late)
  allocate (gone(n))
  gone = 7
  if (x(5) > 0) deallocate (gone)
  call hand_on(y, gone, w)
  call hand_on(y, slope=w)
  y = y + w
  do i = 1, n
    call point(x(i), y(i))
  end do
contains
  subroutine point(a, b)
    real(8), intent(in) :: a
    real(8), intent(inout) :: b
    real(8), allocatable :: by
    if (a > 0) by = a
    b = scaled(b, by)
  end subroutine point
end subroutine probe
! slow: yes
