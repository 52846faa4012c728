! A READ from a string sets variables that JAX traces. What the text leaves out keeps its value.
subroutine probe(n, x, y)
  implicit none
  integer, intent(in) :: n
  real(8), intent(in) :: x(n)
  real(8), intent(out) :: y(n)
  real(8) :: a, b, c(3), d
  logical :: up, down
  character(40) :: lines(2)
  namelist /given/ a, b, c, up, down
  a = x(1)
  b = x(2)
  c = x(3:5)
  d = x(6)
  up = x(1) > 1
  down = .not. up
  lines = [character(40) :: '&given a = 0, c(2) = 1,', 'up = .true. /']
  read (lines, nml=given)
  y = (a + 2)*x + b + merge(1, 0, up) + merge(2, 0, down)
  y(1:3) = y(1:3)*c
  lines(1) = '4, 5, , 7'
  read (lines(1), *) d, c
  y(4:6) = y(4:6)*c + d
end subroutine probe
