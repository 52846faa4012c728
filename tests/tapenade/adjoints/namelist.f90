! A namelist sets some of the variables that were computed or used before it, and leaves the others.
module m
  implicit none
  type t
    real(8) :: a = 1, b(2) = 2
    integer :: k = 1
  end type
  type(t) :: cfg, many(2)
  real(8), allocatable :: w(:), unused(:)
  character(8) :: mode = 'a'
  logical :: flag = .false.
  integer :: idx(3) = 1
contains
  subroutine apply(name, y)
    character(*) :: name
    real(8) :: y(12)
    if (name == 'a') then
      y = sin(y)
    else
      y = y*cos(y)
    end if
  end subroutine
end module
subroutine probe(n, x, y)
  use m
  implicit none
  integer, intent(in) :: n
  real(8), intent(in) :: x(n)
  real(8), intent(out) :: y(n)
  character(200) :: text
  complex(8) :: z
  real :: single
  integer :: i, ios
  namelist /g/ cfg, many, w, mode, flag, idx, z, single, unused
  text = "&g cfg%b(2)=3, cfg%k=2, many(2)%a=0.5, w(1)=2, mode='b', flag=T, idx(2)=5, z=(1,2) /"
  if (.not. allocated(w)) allocate(w(0:2))
  mode = 'a'; flag = .false.; idx = 1; single = 2; cfg%k = 1
  cfg%a = x(1); cfg%b = x(2:3); many%a = x(4); w = x(5:7); z = x(8)
  y = x
  do i = 1, 2
    call apply(mode, y)
    y = y + x(cfg%k)*cfg%a*cfg%b(2)*x(idx(2)) + many(1)%a*many(2)%a*w(0)*w(1) + real(z*z)*single
    if (flag) y = y*0.1d0*x(9)
    read(text, nml=g, iostat=ios)
  end do
end
