! Unallocated, disassociated and absent actual arguments, of plain and elemental procedures and intrinsics.
module m
  implicit none
  type t
    real(8), allocatable :: a(:), b(:), s
  end type
  real(8), allocatable :: gain
contains
  subroutine add(y, a, s)
    real(8), intent(inout) :: y(:)
    real(8), intent(in), optional :: a(size(y)), s
    if (present(a)) y = y + sin(a)
    if (present(s)) y = y*s
    y = 0.5d0*y
  end subroutine
  elemental real(8) function f(x, a)
    real(8), intent(in) :: x
    real(8), intent(in), optional :: a
    f = cos(x)
    if (present(a)) f = f*a
  end function
  elemental subroutine two(x, a, b)
    real(8), intent(inout) :: x
    real(8), intent(in), optional :: a
    real(8), intent(out), optional :: b
    if (present(a)) x = x + a
    if (present(b)) b = x*x
  end subroutine
  subroutine outer(y, a, b, mask, floor)
    real(8), intent(inout) :: y(:)
    real(8), intent(in), optional :: a(:), floor
    real(8), intent(out), optional :: b(:)
    logical, optional :: mask(:)
    call two(y, a, b)
    y = y + f(y, a)
    where (y > 0) y = y + f(y, a)
    if (sum(f(y, a)) > 0) y = 0.5d0*y
    y = 0.5d0*max(y, -2d0) + 0.01d0*sum(y, mask=mask)
  end subroutine
  subroutine maybe(y, a)
    real(8), intent(inout) :: y(:)
    real(8), allocatable, optional :: a(:)
    if (present(a)) call add(y, a)
  end subroutine
  subroutine relay(y, a)
    real(8), intent(inout) :: y(:)
    real(8), intent(in), optional :: a(:)
    call outer(y, a)
    call add(y, a)
  end subroutine
end module
subroutine probe(n, x, y)
  use m
  implicit none
  integer, intent(in) :: n
  real(8), intent(in) :: x(n)
  real(8), intent(out) :: y(n)
  type(t) :: s
  real(8), allocatable :: never(:), some(:), one
  real(8), target :: w(n)
  real(8), pointer :: p(:), q(:), r
  real(8) :: b(n)
  y = x; w = x*x
  allocate(s%a(n)); s%a = 2*x
  nullify(p, q, r)
  if (x(2) > 0) q => w
  if (x(1) > 0) then
    allocate(some(n)); some = x(3)*x
    allocate(one); one = x(4)
  end if
  call add(y, s%a, s%s)
  call add(y, s%b, gain)
  call add(y, p)
  call add(y, q, one)
  y = y + f(x, some) + f(y, never) + f(x, q) + f(x, s%b)
  call two(y, some)
  call outer(y)
  call outer(y, x, b, x > 0, x(5))
  call outer(y, some)
  call outer(y, q)
  call maybe(y)
  call relay(y)
  call relay(y, s%b)
  call relay(y, q)
  call outer(y, s%b)
  if (allocated(some)) deallocate(some)
  call relay(y, some)
  y = y + b
end
