! Scalars that are set under a wider condition than they are read, or through OPTIONAL dummies.
module surface
  implicit none
contains
  subroutine guess(x, star, rough, rare)
    real(8), intent(in) :: x
    real(8), intent(out) :: star
    real(8), optional :: rough, rare
    star = 0.04d0*x
    if (present(rough)) rough = exp(star)
    if (present(rare)) then
      if (x > 1) rare = x
    end if
  end subroutine guess
  real(8) function virtual(t, layer)
    real(8), intent(in) :: t
    real(8), intent(in), optional :: layer
    logical :: given = .false.
    if (present(layer)) given = .true.
    virtual = merge(3*t, t, given)
  end function virtual
  subroutine apart(n, x, y, wet)
    integer, intent(in) :: n
    real(8), intent(in) :: x(n)
    real(8), intent(inout) :: y(n)
    logical, intent(in) :: wet
    real(8) :: star, rough, t, u
    integer :: i
    do i = 1, n
      call guess(x(i), star, rough)
      if (wet .or. x(i) > 0) t = virtual(rough)
      if (x(i) > 0) y(i) = y(i) + t
      if (wet .and. star < 0) y(i) = y(i) - t
      if ((x(i) < 1 .or. wet) .or. star > 0.1d0) u = star
      if (wet .or. x(i) < 1) y(i) = y(i) + u
    end do
  end subroutine apart
  subroutine tied(n, x, y, wet)
    integer, intent(in) :: n
    real(8), intent(in) :: x(n)
    real(8), intent(inout) :: y(n)
    logical, intent(in) :: wet
    real(8) :: star, rare, t, s
    integer :: i
    rare = 5; t = 7
    do i = 1, n
      call guess(x(i), star, rare=rare)
      y(i) = y(i) + rare
    end do
    do i = 1, n
      if (x(i) > 0) t = x(i)
      if (x(i) > 0 .or. wet) y(i) = y(i) + t
    end do
    do i = 1, n
      s = x(i)
      if (s > 0 .or. .not. wet) t = 2*s
      s = -s
      if (s > 0) y(i) = y(i) + t
    end do
    do i = 1, n
      y(i) = y(i) + virtual(x(i))
      y(i) = y(i) + virtual(x(i), t)
    end do
  end subroutine tied
end module surface
subroutine probe(n, x, y)
  use surface
  implicit none
  integer, intent(in) :: n
  real(8), intent(in) :: x(n)
  real(8), intent(out) :: y(n)
  y = 0
  call apart(n, x, y, .false.)
  call tied(n, x, y, .true.)
  call apart(n, x, y, .true.)
end subroutine probe
