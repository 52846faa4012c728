! Work arrays that switches leave unset. A column may read what no column writes, but not what only another does.
! slow: yes
module optics
  implicit none
  real(8) :: table(3) = 0
  character(8) :: version = ' '
contains
  subroutine prepare(scheme, levels, used, t, depth)
    integer, intent(in) :: scheme, levels
    integer, intent(out) :: used
    real(8), intent(in) :: t
    real(8), intent(inout) :: depth(4)
    integer :: k
    used = levels
    if (scheme < 0) return
    do k = 1, used
      version = 'one'
      table(k) = k*t
      if (scheme == 1) depth(k) = t + k
    end do
  end subroutine

  ! gfortran leaves its arguments as they are.
  subroutine by_day(t, w, s)
    real(8), intent(in) :: t
    real(8), intent(out) :: w(4), s
    if (t < 0) return
    w = t
    s = 2*t
  end subroutine

  function last_day(x) result(w)
    real(8), intent(in) :: x(:)
    real(8) :: w(4), s
    integer :: i
    do i = 1, size(x)
      if (x(i) > 0) call by_day(x(i), w, s)
    end do
  end function
end module optics

subroutine columns(n, scheme, levels, x, y)
  use optics
  implicit none
  integer, intent(in) :: n, scheme, levels
  real(8), intent(in) :: x(n)
  real(8), intent(inout) :: y(n)
  real(8) :: depth(4), w(4), s
  integer :: i, k, used
  depth = 0.5d0
  w = 0.25d0
  do i = 1, n
    call prepare(scheme, levels, used, x(i), depth)
    if (scheme == 2) then
      do k = 1, used
        w(k) = x(i)
        if (w(k) > 0) w(k) = w(k)*depth(k)
      end do
    else if (scheme == 1) then
      w(2:3) = x(i)**2
    end if
    y(i) = y(i) + sum(w*depth) + sum(table)
  end do
  y(1) = y(1) + w(2) + len_trim(version)
  do i = 1, n
    do k = 1, 4
      if (scheme == 2) w(k) = x(i)*k
      y(i) = y(i) + w(k)
    end do
  end do
  ! The others take values from the column before.
  do i = 1, n
    call prepare(scheme, merge(1, 3, x(i) > 0), used, x(i), depth)
    y(i) = y(i) + depth(2)
  end do
  do i = 1, n
    call prepare(merge(-1, 1, x(i) > 0), levels, used, x(i), depth)
    y(i) = y(i) + depth(1)
  end do
  do i = 1, n
    do k = 1, 3
      if (scheme == 2) w(k) = x(i)*k
      y(i) = y(i) + w(k + 1)
    end do
  end do
  do i = 1, n
    do k = 1, 3
      if (k*x(i) > 2) exit
      if (scheme == 2) w(k) = x(i)
    end do
    y(i) = y(i) + w(3)
  end do
  s = 1
  do i = 1, n
    call by_day(x(i), w, s)
    y(i) = y(i) + w(1) + s
  end do
  y(2) = y(2) + sum(last_day(x))
end subroutine columns

subroutine probe(n, x, y)
  implicit none
  integer, intent(in) :: n
  real(8), intent(in) :: x(n)
  real(8), intent(out) :: y(n)
  integer :: scheme
  y = 0
  do scheme = -1, 2
    call columns(n, scheme, 2, x, y)
  end do
end subroutine probe
