! Allocatable lists whose length is counted from the data.
subroutine probe(n, x, y)
  implicit none
  integer, intent(in) :: n
  real(8), intent(in) :: x(n)
  real(8), intent(out) :: y(n)
  real(8), allocatable :: wet(:), twice(:), work(:, :)
  integer, allocatable :: which(:)
  integer :: i, m
  wet = pack(x, x > 0.2d0)
  twice = 2*wet + 1
  wet = wet*wet
  which = pack([(i, i=1, n)], x > 0.2d0)
  y = size(wet)
  y(which) = y(which) + twice + wet
  m = 0
  do i = 1, n
    if (x(i) < 0) m = m + 1
  end do
  allocate (work(2, m))
  work = x(2)
  do i = 1, m
    work(1, i) = x(i)
  end do
  wet = pack(wet, wet > 2)
  y = y + sum(work) + sum(wet) + sum(pack(x, x < -1))
end subroutine probe
