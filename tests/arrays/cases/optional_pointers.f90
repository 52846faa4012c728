! Many saved pointers, aimed at an argument if a switch is on, go to as many optional dummies.
module diagnostics
  implicit none
contains
  subroutine work(t, a, b, c, d, e, f, g, h, i, j)
    real(8), intent(inout) :: t(:)
    real(8), intent(inout), optional, dimension(:) :: a, b, c, d, e, f, g, h, i, j
    t = t*cos(t)
    if (present(a)) a = a + t(:2)
    if (present(e)) e = e*t(3:4) + b
    if (present(j)) j = 0
  end subroutine work
  subroutine run(t, more, wanted)
    real(8), intent(inout) :: t(:)
    real(8), intent(inout), target :: more(:, :)
    logical, intent(in) :: wanted
    real(8), pointer, dimension(:) :: a => null(), b => null(), c => null(), d => null(), e => null()
    real(8), pointer, dimension(:) :: f => null(), g => null(), h => null(), i => null(), j => null()
    if (wanted) then
      a => more(:, 1); b => more(:, 2); c => more(:, 3); d => more(:, 4); e => more(:, 5); f => more(:, 6)
      g => more(:, 6); h => more(:, 6); i => more(:, 6)
    end if
    call work(t, a, b, c, d, e, f, g, h, i, j)
    nullify (a, b, c, d, e, f, g, h, i, j)
  end subroutine run
end module diagnostics
subroutine probe(n, x, y)
  use diagnostics
  implicit none
  integer, intent(in) :: n
  real(8), intent(in) :: x(n)
  real(8), intent(out) :: y(n)
  real(8), target :: more(2, 6)
  more = reshape(x, [2, 6])
  y = x
  call run(y, more, .true.)
  call run(y, more, .false.)
  y = y + reshape(more, [n])
end subroutine probe
