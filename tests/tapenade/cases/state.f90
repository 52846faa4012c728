! Hidden state that checkpointed calls overwrite: SAVE, private variables, and COMMON cut in two ways.
module memory
  implicit none
  private
  public :: filter, forget
  real(8) :: last
  logical :: fresh
contains
  subroutine forget()
    last = 1
    fresh = .true.
  end subroutine forget
  subroutine filter(v)
    real(8), intent(inout) :: v
    real(8), save :: total
    if (fresh) total = 0
    fresh = .false.
    total = total*0.5d0 + v*last
    last = sin(v*last) + 1
    v = v*total
  end subroutine filter
end module memory

subroutine stir(v)
  real(8) :: v, head(3), rest(3), gain, both(2)
  integer :: calls
  common /work/ head, rest, gain, calls
  equivalence(both(1), head(3))
  calls = calls + 1
  rest(1) = cos(rest(1)*v) + head(2)/9
  gain = sin(gain*both(2))
  v = v + both(1)*gain
end subroutine stir

subroutine outer(a, b)
  use memory
  real(8) :: a, b
  b = a
  call filter(b)
  call stir(b)
  b = b*b/9
end subroutine outer

subroutine probe(n, x, y)
  use memory
  implicit none
  integer, intent(in) :: n
  real(8), intent(in) :: x(n)
  real(8), intent(out) :: y(n)
  real(8) :: grid(0:5), gain
  integer :: calls, i
  common /work/ grid, gain, calls
  grid = x(1:6)
  gain = x(7)
  calls = 0
  call forget()
  do i = 1, n
    call outer(x(i), y(i))
    y(i) = y(i)*grid(3) + calls*gain
  end do
end subroutine probe
