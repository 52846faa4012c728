! MOLD gives the type alone, and SOURCE the values too. Siblings have fields of one name.
module leaves
  implicit none
  type leaf
    real(8) :: area = 1
  end type leaf
  type, extends(leaf) :: broad
    real(8) :: width = 2, age = 3
  end type broad
  type, extends(leaf) :: needle
    real(8) :: width = 2
    integer :: age = 5
  end type needle
contains
  real(8) function worth(one)
    class(leaf), intent(in) :: one
    worth = one%area
    select type (one)
    type is (broad)
      worth = worth*one%width + one%age
    type is (needle)
      worth = worth/one%width + one%age
    end select
  end function worth
end module leaves
subroutine probe(n, x, y)
  use leaves
  implicit none
  integer, intent(in) :: n
  real(8), intent(in) :: x(n)
  real(8), intent(out) :: y(n)
  class(leaf), allocatable :: a, b, c, d
  allocate (a, source=broad(x(1), x(2), x(3)))
  allocate (b, mold=a)
  allocate (c, source=a)
  allocate (d, mold=needle(x(4), x(5), 7))
  y = x
  y(:4) = [worth(a), worth(b), worth(c), worth(d)]
end subroutine probe
