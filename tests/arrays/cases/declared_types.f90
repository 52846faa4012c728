! What is not allocated or associated has its declared type.
! slow: yes
subroutine probe(n, x, y)
  implicit none
  type plain
    real(8) :: v = 1
  end type
  type, extends(plain) :: rich
    real(8) :: w = 2
  end type
  integer, intent(in) :: n
  real(8), intent(in) :: x(n)
  real(8), intent(out) :: y(n)
  class(plain), allocatable :: a, b, never
  class(rich), allocatable :: c
  class(plain), pointer :: p
  type(plain) :: one
  type(rich), target :: other
  logical :: same(n)
  allocate (rich :: a)
  allocate (plain :: b)
  nullify (p)
  same(:4) = [same_type_as(a, b), same_type_as(never, b), same_type_as(a, other), same_type_as(p, one)]
  deallocate (a)
  p => other
  same(5:8) = [same_type_as(a, b), same_type_as(a, other), same_type_as(a, one), same_type_as(a, never)]
  same(9:) = [same_type_as(c, other), same_type_as(c, a), same_type_as(p, other), same_type_as(p, c)]
  y = merge(x, 2*x, same)
end subroutine probe
