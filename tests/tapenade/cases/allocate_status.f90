! ALLOCATE with STAT= leaves an array that is allocated as it is, and gives a status. So do the objects after it.
module kept
  real(8), allocatable :: table(:)
end module
subroutine probe(n, x, y)
  use kept
  implicit none
  integer, intent(in) :: n
  real(8), intent(in) :: x(n)
  real(8), intent(out) :: y(n)
  real(8), allocatable :: a(:), b(:), c(:), work(:)
  integer :: i, status
  allocate (table(2), stat=status)
  table = 3
  allocate (a(n), stat=status)
  a = x**2
  allocate (a(n), b(n), source=x, stat=status)
  y = a*table(1) + min(status, 7) + merge(1, 0, allocated(b))
  do i = 1, 3
    allocate (c(n), stat=status)
    if (status == 0) c = x
    c = c*x
    allocate (work(i), stat=status)
    work = x(1:i)
    y(i) = y(i) + sum(work**2) + status
    deallocate (work)
  end do
  y = y + c
end subroutine probe
