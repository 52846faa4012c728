! A loop that may end early, and whose count is a variable of the model.
module limits
  integer :: most = 15
end module
subroutine probe(n, x, y)
  use limits
  real(8) :: x(n), y(n)
  y = x
  do i = 1, n
    do k = 1, most
      y(i) = 0.7d0*y(i) + 0.1d0*sin(x(i))
      if (abs(y(i)) < 0.5d0) exit
    end do
  end do
end
