! Array statements on the members of CLASS arguments.
module m
  implicit none
  type :: base
    real(8), allocatable :: t(:), e(:)
    real(8) :: k = 2, fix(4) = 1
  contains
    procedure :: step
    procedure :: total
  end type
  type, extends(base) :: child
    real(8), allocatable :: w(:, :)
  contains
    procedure :: step => step2
  end type
contains
  elemental real(8) function scaled(self, v)
    class(base), intent(in) :: self
    real(8), intent(in) :: v
    scaled = self%k*sin(v)
  end function
  subroutine step(self, s)
    class(base), intent(inout) :: self
    real(8), intent(in) :: s
    self%e = s*self%t*self%k + self%t(1)
    self%t(2:) = self%t(:3) + self%total()*0.01d0
    where (self%t > 1) self%e = self%e - self%t
    self%fix = scaled(self, self%t)
    self%t = scaled(self, self%e) + sum(self%fix)
  end subroutine
  subroutine step2(self, s)
    class(child), intent(inout) :: self
    real(8), intent(in) :: s
    self%w(:, 1) = self%t*s
    self%w(:, 2) = self%w(:, 1) + self%e
    call self%base%step(s)
    self%t = self%t + sum(self%w, 2)
  end subroutine
  real(8) function total(self)
    class(base), intent(in) :: self
    total = sum(self%e*self%t)
  end function
end module
subroutine probe(n, x, y)
  use m
  implicit none
  integer, intent(in) :: n
  real(8), intent(in) :: x(n)
  real(8), intent(out) :: y(n)
  class(base), allocatable :: a
  type(child) :: c
  allocate(a)
  allocate(a%t(4), a%e(4), c%t(4), c%e(4), c%w(4, 2))
  a%t = x(1:4); a%e = a%t*2
  c%t = x(5:8); c%e = 1
  call a%step(x(9)); call c%step(x(10))
  y(1:4) = a%t; y(5:8) = c%t; y(9:12) = a%e*c%total()
end
