! A callee reads module variables that its caller has used.
module m
  implicit none
  real(8) :: rate = 1
  integer :: k = 2
contains
  subroutine settings()
    namelist /g/ rate, k
    character(60) :: text
    text = '&g rate=2.5, k=3 /'
    read(text, nml=g)
  end subroutine
end module
subroutine probe(n, x, y)
  use m
  implicit none
  integer, intent(in) :: n
  real(8), intent(in) :: x(n)
  real(8), intent(out) :: y(n)
  rate = 1.5; k = 2
  y = rate*x*x(k)
  call settings()
  y = y*rate*x(k)
end
