! Sections, work arrays, results and lists whose lengths the data chooses.
module pieces
  implicit none
contains
  real(8) function trapezoid(a, b)
    real(8), intent(in) :: a(:), b(size(a))
    associate (l => size(a))
      trapezoid = sum((b(2:l) + b(1:l - 1))*(a(2:l) - a(1:l - 1)))/2
    end associate
  end function trapezoid
  function steps(a) result(d)
    real(8), intent(in) :: a(0:)
    real(8) :: d(size(a) - 1)
    d = a(1:) - a(:ubound(a, 1) - 1)
  end function steps
  subroutine smooth(a, weights)
    real(8), intent(inout) :: a(:, :)
    real(8), intent(in), optional :: weights(:)
    real(8) :: old(size(a, 1), size(a, 2))
    old = a
    a = 0.5d0*(old + cshift(old, 1))
    if (present(weights)) a(:, 1) = a(:, 1)*weights + maxval(steps([0d0, 1d0, 3d0]))
  end subroutine smooth
  subroutine cloud(k, kd, t, r)
    integer, intent(in) :: k, kd
    real(8) :: t(k), r, hol(kd:k)
    integer :: l
    hol = 2*t(kd:k)
    do l = kd + 1, k
      hol(l) = hol(l) + hol(l - 1)/2
    end do
    r = r + hol(k) + lbound(hol, 1)
  end subroutine cloud
  subroutine packed(m, w)
    integer, intent(in) :: m
    real(8), intent(inout) :: w(m, 3)
    w(:, 2) = w(:, 1)*w(:, 3) + m
  end subroutine packed
  real(8) function series(terms, v)
    integer, intent(in) :: terms
    real(8), intent(in) :: v
    real(8) :: powers(terms)
    integer :: k
    do k = 1, terms
      powers(k) = (v/4)**k
    end do
    series = sum(powers)
  end function series
end module pieces
subroutine probe(n, x, y)
  use pieces
  implicit none
  integer, intent(in) :: n
  real(8), intent(in) :: x(n)
  real(8), intent(out) :: y(n)
  real(8) :: z(6), f(6), grid(6, 2)
  real(8), allocatable :: w(:, :), list(:), longer(:)
  integer :: i, k, m, npt, ipt(n)
  do i = 1, n
    m = 0
    do k = 1, 6
      if (k*abs(x(i)) > 4.1d0) exit
      m = m + 1
      z(m) = k*x(i)
      f(m) = x(i)**k
    end do
    y(i) = series(m + 1, x(i))
    if (m > 1) y(i) = y(i) + trapezoid(z(m:1:-1), f(m:1:-1)) + sum(steps(f(:m))**2)
    grid = reshape(x, [6, 2])
    call smooth(grid(7 - m:, :), 2*z(:m))
    call smooth(grid(:m, 2:2))
    y(i) = y(i) + grid(6, 1) + grid(1, 2)
    call cloud(n, min(n, 1 + int(abs(x(i))*3.1d0)), x, y(i))
  end do
  npt = 0
  do i = 1, n
    if (x(i) > 0.6d0) then
      npt = npt + 1
      ipt(npt) = i
      if (allocated(list)) then
        allocate (longer(size(list) + 1))
        longer(:size(list)) = list
        longer(size(longer)) = x(i)
        call move_alloc(longer, list)
      else
        list = [x(i), 1d0]
      end if
    end if
  end do
  if (npt == 0) return
  allocate (w(npt, 2:4))
  do k = 2, 4
    w(:, k) = k*x(ipt(:npt))**2
  end do
  call packed(npt, w)
  list = list(2:)
  y(ipt(:npt)) = y(ipt(:npt)) + w(:, 3) + list
end subroutine probe
! slow: yes
