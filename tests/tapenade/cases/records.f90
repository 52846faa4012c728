! Records with allocatable components, arrays of records, and functions that return them.
module grids
  implicit none
  type :: point
    real(8) :: u = 0.5d0, v = 2
  end type point
  type :: grid
    integer :: n
    real(8), allocatable :: t(:), q(:)
    type(point) :: origin
  end type grid
  interface operator(*)
    module procedure times
  end interface
contains
  subroutine start(g, v)
    type(grid), intent(out) :: g
    real(8), intent(in) :: v(:)
    g%n = size(v)
    allocate (g%t(g%n))
    g%t = v
    g%q = v**2/4
  end subroutine start
  elemental type(point) function made(u, v)
    real(8), intent(in) :: u, v
    made%u = u*made%u
    made%v = v
  end function made
  type(point) function times(a, b)
    type(point), intent(in) :: a, b
    times = point(a%u*b%v/3, a%v + b%u)
  end function times
  function ends(g)
    type(grid), intent(in) :: g
    real(8) :: ends(2)
    ends = [g%t(1)**2, g%q(g%n)*g%origin%v]
  end function ends
  subroutine damp(t, by)
    real(8), intent(inout) :: t(:)
    real(8), value :: by
    by = 1 + by**2
    t = t/by
  end subroutine damp
end module grids

subroutine probe(n, x, y)
  use grids
  implicit none
  integer, intent(in) :: n
  real(8), intent(in) :: x(n)
  real(8), intent(out) :: y(n)
  type(grid) :: g, h
  type(point) :: p(n)
  integer :: step
  call start(g, x)
  p = made(x, 2*x)
  do step = 1, 3
    h = g
    g%t(2:) = g%t(2:) + h%t(:n - 1)*g%q(2:)/9
    g%q = g%q*cos(g%t) + g%origin%u
    where (g%t > 0.3d0) g%q = g%q*g%t/3
    g%origin = g%origin*p(step)
    p(step + 1:step + 2) = p(step:step + 1)
    call damp(g%t, g%q(1))
  end do
  p%v = p%v*p(n:1:-1)%u
  y = g%t + g%q + h%q*p%v + sum(ends(g))
end subroutine probe
