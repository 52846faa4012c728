! Checks with messages, scratch allocated under conditions, and optional arguments, at each point.
module helpers
  implicit none
contains
  subroutine fail(text)
    character(*), intent(in) :: text
    print *, trim(text)
    stop 3
  end subroutine fail
  subroutine column(v, r, weight, flux)
    real(8), intent(in) :: v
    real(8), intent(out) :: r
    real(8), intent(in), optional :: weight
    real(8), intent(out), optional :: flux(2)
    real(8), allocatable :: work(:)
    character(40) :: text
    r = v
    if (v > 100) then
      write (text, '(a, f8.2)') 'too warm: ', v
      call fail(text)
    end if
    if (v > 0) then
      allocate (work(3))
      work = [v, 2*v, 3d0]
      r = product(work)
      deallocate (work)
    end if
    if (present(weight) .and. v < 1) r = r*weight
    if (.not. present(flux)) return
    flux = [r, v]
  end subroutine column
end module helpers
subroutine probe(n, x, y)
  use helpers
  implicit none
  integer, intent(in) :: n
  real(8), intent(in) :: x(n)
  real(8), intent(out) :: y(n)
  real(8) :: r, f(2)
  integer :: i
  do i = 1, n
    call column(x(i), y(i))
    if (x(i) < 2) then
      call column(-x(i), r, x(1), f)
      y(i) = y(i) + r + f(2)
    end if
  end do
end subroutine probe
! slow: yes
