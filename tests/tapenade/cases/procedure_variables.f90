! Dummy procedures with several actual ones, internal ones among them, and procedure pointers.
module curves
  implicit none
  abstract interface
    real(8) function curve(t)
      real(8), intent(in) :: t
    end function curve
  end interface
  type :: rule
    procedure(curve), pointer, nopass :: f => null()
  end type rule
contains
  real(8) function bell(t)
    real(8), intent(in) :: t
    bell = exp(-t*t)
  end function bell
  real(8) function wave(t)
    real(8), intent(in) :: t
    wave = sin(t)
  end function wave
  real(8) function mean(f, b)
    procedure(curve) :: f
    real(8), intent(in) :: b
    mean = (f(b/3) + f(b))/2
  end function mean
  real(8) function other(a)
    real(8), intent(in) :: a
    other = mean(scaled, 2*a)
  contains
    real(8) function scaled(t)
      real(8), intent(in) :: t
      scaled = a*t*t
    end function scaled
  end function other
end module curves

subroutine probe(n, x, y)
  use curves
  implicit none
  integer, intent(in) :: n
  real(8), intent(in) :: x(n)
  real(8), intent(out) :: y(n)
  procedure(curve), pointer :: chosen => null()
  type(rule) :: r
  real(8) :: slope
  integer :: i
  slope = x(1)
  r%f => wave
  do i = 1, n
    nullify (chosen)
    if (x(i) > 0.3d0) chosen => bell
    if (.not. associated(chosen)) chosen => r%f
    y(i) = chosen(x(i)) + mean(bell, x(i)) + mean(line, x(i))*mean(chosen, x(2)) + other(x(i))
    if (associated(chosen, bell)) y(i) = y(i)*r%f(y(i))
  end do
contains
  real(8) function line(t)
    real(8), intent(in) :: t
    line = slope*t
  end function line
end subroutine probe
