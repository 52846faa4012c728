! A work array whose size the data decides, in a routine that counts that far through an argument of fixed size.
subroutine smooth(layers, most, a, b)
  implicit none
  integer, intent(in) :: layers, most
  real(8), intent(in) :: a(most)
  real(8), intent(inout) :: b(most)
  real(8) :: work(layers), edge(0:layers)
  integer :: k
  work = 1
  edge = 2
  do k = 2, layers
    work(k) = work(k - 1)*0.5d0 + a(k - 1)
    edge(k) = a(k)
  end do
  do k = layers - 1, 1, -1
    b(k) = b(k) + work(k + 1)*b(k + 1)
  end do
  b(most) = b(most) + sum(work) + size(work) + sum(edge*edge)
end subroutine smooth

subroutine probe(n, x, y)
  implicit none
  integer, intent(in) :: n
  real(8), intent(in) :: x(n)
  real(8), intent(out) :: y(n)
  integer :: i
  y = x
  call smooth(count(x > -9), n, x, y)
  call smooth(count(x > 9), n, x, y)
  do i = 1, n - 3, 4
    call smooth(count(x(i:i + 3) > 0.1d0), 4, x(i:i + 3), y(i:i + 3))
  end do
end subroutine probe
! slow: yes
