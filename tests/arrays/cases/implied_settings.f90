! Scalars that are set under a wider condition than they are read, or through OPTIONAL dummies.
module surface
  implicit none
  real(8) :: level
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
    integer :: i, base, top
    do i = 1, n
      call guess(x(i), star, rough)
      rough = virtual(rough)
      if (wet .or. x(i) > 0) t = rough
      if (x(i) > 0) y(i) = y(i) + t
      if (wet .and. star < 0) y(i) = y(i) - t
      if ((x(i) < 1 .or. wet) .or. star > 0.1d0) u = star
      if (wet .or. x(i) < 1) y(i) = y(i) + u
    end do
    do i = 1, n
      if (x(i) > 0 .and. wet) then
        base = 1
      else if (x(i) > 0 .and. .not. wet) then
        base = i/2
      else if (.not. x(i) > 0 .and. wet) then
        base = 7
      end if
      if ((x(i) > 0 .or. wet) .and. (i >= base .and. i < 11)) y(i) = 2*y(i)
    end do
    if (wet) top = 5
    do i = 1, n
      if (wet .and. x(i) < top) y(i) = 3*y(i)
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
    do i = 1, n
      if (x(i) > 0 .and. wet) then
        t = 1
      else if (.not. x(i) > 0 .and. .not. wet) then
        t = 2
      end if
      if ((x(i) > 0 .or. wet) .and. x(i) < t) y(i) = 2*y(i)
    end do
    do i = 1, n
      level = x(i)
      if (high()) t = x(i)
      level = -level
      if (high()) y(i) = y(i) + t
    end do
  end subroutine tied
  logical function high()
    high = level > 0
  end function high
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
