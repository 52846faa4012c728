! READ sets its own counts and subscripts, or fails and sets nothing.
subroutine probe(n, x, y)
  implicit none
  integer, intent(in) :: n
  real(8), intent(in) :: x(n)
  real(8), intent(out) :: y(n)
  character(60) :: text
  real(8) :: b(6), r
  integer :: i, k, idx(6), ios, seed(8)
  text = '3 0.5 1.5 2.5 4 5 6'
  k = 1; b = x(1:6); idx = 2; ios = 1
  y = x*b(1)*b(3)*b(5)*x(k)*x(idx(2))*x(ios)
  read(text, *, iostat=ios) k, (b(i), i=1,k), (idx(i), i=1,k)
  y = y*b(2)*x(k)*x(idx(2)) + b(5)*x(ios+2)
  text = 'bad'
  read(text, *, iostat=ios) b(5), b(6)
  y = y*b(5)*b(6)
  seed = 1
  call random_seed(put=seed)
  do i = 1, n
    call random_number(r)
    call random_number(b)
    y(i) = y(i)*r*b(2)
  end do
end
