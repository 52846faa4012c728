! Internal procedures and procedure pointers as arguments, and a list with bounds from zero.
module helpers
  implicit none
  real(8), allocatable :: edges(:)
  abstract interface
    real(8) function curve(t)
      real(8), intent(in) :: t
    end function curve
  end interface
contains
  real(8) function mean(f, a)
    procedure(curve) :: f
    real(8), intent(in) :: a
    mean = (f(a + edges(0)) + f(a + edges(2)))/2
  end function mean
  real(8) function wave(t)
    real(8), intent(in) :: t
    wave = sin(t)
  end function wave
  real(8) function scaled(a, factor)
    real(8), intent(in) :: a, factor
    scaled = mean(line, a)
  contains
    real(8) function line(t)
      real(8), intent(in) :: t
      line = factor*t
    end function line
  end function scaled
end module helpers
subroutine setup()
  use helpers
  allocate (edges(0:2))
  edges = [0.1d0, 0.2d0, 0.4d0]
end subroutine setup
subroutine probe(n, x, y)
  use helpers
  implicit none
  integer, intent(in) :: n
  real(8), intent(in) :: x(n)
  real(8), intent(out) :: y(n)
  procedure(curve), pointer :: chosen
  integer :: i
  chosen => wave
  do i = 1, n
    y(i) = mean(chosen, x(i)) + scaled(x(i), x(1))
  end do
end subroutine probe
