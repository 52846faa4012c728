! Files, strings and printing inside the differentiated code.
subroutine scale_by_next(unit, v)
  integer :: unit
  real(8) :: v(12), factor
  read (unit, *) factor
  v = sin(v*factor)
end subroutine scale_by_next

subroutine probe(n, x, y)
  implicit none
  integer, intent(in) :: n
  real(8), intent(in) :: x(n)
  real(8), intent(out) :: y(n)
  character(len=:), allocatable :: scheme
  character(len=32) :: text
  real(8) :: gain, rate
  integer :: unit, status, i
  namelist /settings/ gain
  text = '&settings gain=1.5 /'
  read (text, nml=settings)
  open (newunit=unit, status='scratch', iostat=status)
  write (unit, '(2f8.3)') 0.25d0, 0.5d0
  write (unit, *) (0.1d0*i, i=1, 2)
  rewind (unit)
  scheme = 'Kess'//'ler'
  y = x*gain
  call scale_by_next(unit, y)
  y = y*x
  call scale_by_next(unit, y)
  close (unit)
  rate = x(1)
  select case (trim(scheme))
  case ('Kessler')
    rate = rate**2
  case default
    error stop 'unknown scheme '//scheme
  end select
  if (any(y > 1d9)) print 10, maxval(y), y*2
10 format('too large: ', 20es10.2)
  y = y*rate
end subroutine probe
