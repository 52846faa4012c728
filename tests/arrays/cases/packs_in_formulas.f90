! A PACK whose length the data chooses stands in subscripts, formulas and tests.
! slow: yes
subroutine probe(n, x, y)
  real(8) x(n), y(n)
  real(8), allocatable :: list(:)
  integer order(n)
  order = [(n + 1 - i, i=1, n)]
  y = unpack(sqrt(pack(x, x > 0)), x > 0, 1d0)
  y(pack(order, y > 1)) = -2*pack(y, y > 1)
  list = [x(pack(order, x > 1)), pack(x, x < -1)]
  y(:size(list)) = y(:size(list)) + list
  do while (any(pack(y, y > 0) > 1))
    y = y/2
  end do
  do i = 1, n
    y(i) = y(i) + dot_product(pack(x, x < x(i) - 0.1d0), pack(i*x, x < x(i) - 0.1d0))
  end do
end
