! Code that no point takes uses absent arguments and empty arrays. Recursions that known values end run under masks.
module idle
  implicit none
  type pair
    real(8) :: a
  end type
contains
  subroutine vet(n, v, none, fine, more, p)
    integer, intent(in) :: n
    real(8), intent(inout) :: v(n), none(:)
    logical, intent(inout), optional :: fine
    real(8), intent(in), optional :: more(:)
    type(pair), intent(in), optional :: p
    integer :: i
    do i = 1, n
      if (v(i) > 9) then
        if (.not. present(fine)) error stop 1
        fine = .false.
      end if
    end do
    do i = 1, n
      if (v(i) > 8) v(i) = none(1) + none(size(none))
      if (v(i) > 7 .and. .not. present(more)) v(i) = more(i) + size(more) + p%a
    end do
    if (v(1) > 7) none(1) = 2
    do while (v(2) > 7)
      v(2) = v(2) - sum(more)
    end do
  end subroutine
  recursive function power(v, k) result(w)
    real(8), intent(in) :: v
    integer, intent(in) :: k
    real(8) :: w
    w = 1
    if (k > 0) w = v*power(v, k - 1)
  end function
  recursive subroutine twice(v, first)
    real(8), intent(inout) :: v
    logical, intent(in) :: first
    v = v/2 + 1
    if (first .and. v > 1.5d0) call twice(v, .false.)
  end subroutine
  function tile(v, k) result(t)
    real(8), intent(in) :: v(:)
    integer, intent(in) :: k
    real(8) :: t(size(v))
    if (v(1) > 1000) stop 2
    t(1) = 0
    t(2:) = sin(k*v(2:))
    t(1) = t(1) + t(2)
  end function
end module

subroutine probe(n, x, y)
  use idle
  implicit none
  integer, intent(in) :: n
  real(8), intent(in) :: x(n)
  real(8), intent(out) :: y(n)
  real(8) :: none(n - 12)
  real(8), allocatable :: found
  integer :: i
  y = x
  call vet(n, y, none)
  do i = 1, n
    if (x(i) > 0) y(i) = power(x(i), 3)
    if (x(i) > -1) call twice(y(i), .true.)
  end do
  do i = 1, n
    y = y/2 + tile(x, i)
    found = y(i)
  end do
  y(1) = y(1) + found
end subroutine
