! A time loop, for binomial checkpointing, with directives of the user's own.
module stepping
  implicit none
  real(8) :: heat
contains
  subroutine advance(n, flux, t)
    integer, intent(in) :: n
    real(8), intent(in) :: flux(n)
    real(8), intent(inout) :: t(n)
    t = t - 0.05d0*flux*cos(t)
    heat = cos(heat*t(1))
  end subroutine advance
end module stepping

subroutine probe(n, x, y)
  use stepping
  implicit none
  integer, intent(in) :: n
  real(8), intent(in) :: x(n)
  real(8), intent(out) :: y(n)
  real(8) :: flux(n)
  integer :: step, i
  y = x
  heat = 0
  time: do step = 3, 3*n + 1, 2
    flux = sin(y)*step/n
    !$AD NOCHECKPOINT
    call advance(n, flux, y)
    y = y + 0.01d0*cshift(y, 1)*heat
  end do time
  do i = 2, n
    flux(i) = cos(y(i - 1))
    y(i) = y(i)*flux(i)
  end do
  do i = 1, n
    flux(i) = exp(y(i)/9)
    y(i) = y(i)*flux(i)
  end do
end subroutine probe
