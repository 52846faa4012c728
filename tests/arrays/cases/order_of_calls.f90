! Functions that change what their own statement uses. gfortran has this order with and without optimisation.
! slow: yes
module counting
  implicit none
  integer :: turn = 0
contains
  integer function next()
    turn = mod(turn, 3) + 1
    next = turn
  end function

  real(8) function grown(a)
    real(8) :: a
    a = a/2 + 1
    grown = a + 0.25d0
  end function

  function spaced(a)
    real(8) :: a, spaced(3)
    a = a + 1
    spaced = [a, 2*a, 3*a]
  end function

  real(8) function weighed(a, b)
    real(8), value :: a, b
    weighed = 7*a + b
  end function
end module counting

subroutine probe(n, x, y)
  use counting
  implicit none
  integer, intent(in) :: n
  real(8), intent(in) :: x(n)
  real(8), intent(out) :: y(n)
  real(8) :: q(3, 3), w(3), s
  integer :: j
  q = reshape(x(:9), [3, 3])
  w = x(10:)
  s = x(1)
  y = 0
  y(1) = q(next(), next()) + q(next(), turn)
  q(next(), next()) = s
  y(2) = sum(q(1, :)*w) + weighed(grown(s), s)
  y(3) = sum(w(turn:next()))
  do j = turn, next() + 1
    y(4) = y(4) + j
  end do
  w(next()) = (grown(s) + next())
  y(5) = sum(w) - grown(w(2)) + sign(w(2), grown(w(2)))
  y(6) = (s*s)**sin(grown(s)) + dim(s, grown(s)/4)
  y(7:9) = spaced(s) + [grown(s), s, grown(s)]
  y(10) = merge(s - grown(s), grown(s)*s, grown(s) > 2)
  y(11) = aimag(cmplx(grown(s), 3*grown(s), 8))
  y(12) = s + turn
end subroutine probe
