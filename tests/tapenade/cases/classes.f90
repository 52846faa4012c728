! Several dynamic types, one of them chosen by the data; inherited and overridden bindings.
module base
  implicit none
  type, abstract :: scheme
    real(8) :: gain = 2
  contains
    procedure(rate_of), deferred :: rate
    procedure :: tune
  end type scheme
  type :: slot
    class(scheme), allocatable :: held
  end type slot
  abstract interface
    real(8) function rate_of(this, v)
      import :: scheme
      class(scheme), intent(in) :: this
      real(8), intent(in) :: v
    end function rate_of
  end interface
contains
  subroutine tune(this, by)
    class(scheme), intent(inout) :: this
    real(8), intent(in) :: by
    this%gain = this%gain*by
  end subroutine tune
end module base

module schemes
  use base
  implicit none
  type, extends(scheme) :: linear
    real(8) :: bias = 3
  contains
    procedure :: rate => linear_rate
  end type linear
  type, extends(scheme) :: cubic
    real(8) :: bias = 0.5d0
  contains
    procedure :: rate => cubic_rate
  end type cubic
  type, extends(cubic) :: quintic
  contains
    procedure :: rate => quintic_rate
  end type quintic
contains
  real(8) function linear_rate(this, v)
    class(linear), intent(in) :: this
    real(8), intent(in) :: v
    linear_rate = this%gain*v + this%bias
  end function linear_rate
  real(8) function cubic_rate(this, v)
    class(cubic), intent(in) :: this
    real(8), intent(in) :: v
    cubic_rate = this%gain*v**3 + this%bias
  end function cubic_rate
  real(8) function quintic_rate(this, v)
    class(quintic), intent(in) :: this
    real(8), intent(in) :: v
    quintic_rate = v**2*this%cubic%rate(v)
  end function quintic_rate
  real(8) function twice(s, v)
    class(scheme), intent(in) :: s
    real(8), intent(in) :: v
    twice = s%rate(s%rate(v)/9)
  end function twice
end module schemes

subroutine probe(n, x, y)
  use schemes
  implicit none
  integer, intent(in) :: n
  real(8), intent(in) :: x(n)
  real(8), intent(out) :: y(n)
  type(slot) :: slots(2)
  class(scheme), allocatable :: chosen
  type(quintic) :: fixed
  integer :: i
  if (x(1) > 0) then
    allocate (cubic :: chosen)
  else
    allocate (chosen, source=linear(x(2), x(3)))
  end if
  allocate (linear :: slots(1)%held)
  allocate (slots(2)%held, source=quintic(x(4), 0.25d0))
  fixed%gain = x(5)
  call chosen%tune(x(6))
  do i = 1, n
    y(i) = chosen%rate(x(i)) + slots(1 + mod(i, 2))%held%rate(x(i)/2) + twice(fixed, x(i)/3)
  end do
  select type (chosen)
  class is (cubic)
    y = y*chosen%bias
  type is (linear)
    y = y + chosen%bias**2
  end select
end subroutine probe
