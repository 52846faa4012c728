! Overlapping parts of one array as arguments: a change under one name shows under the other.
module overlapping
  implicit none
  real(8) :: store(0:11)
contains
  subroutine scale_by(m, v, factor)
    integer :: m, i
    real(8) :: v(m), factor
    do i = 1, m
      v(i) = v(i)*factor + 1
    end do
  end subroutine scale_by

  subroutine smooth(from, to)
    real(8) :: from(0:, :), to(:, :)
    integer :: i, k
    do k = 1, size(to, 2)
      do i = 1, ubound(to, 1)
        to(i, k) = to(i, k) + 0.5d0*from(i - 1, k)
      end do
    end do
  end subroutine smooth

  subroutine advance(old, new)
    real(8) :: old(3), new(3)
    new = 2*old
    new = new + old(1)
  end subroutine advance

  subroutine bump(a, b)
    real(8) :: a, b
    a = a + 1
    b = b + a
  end subroutine bump

  subroutine interleaved(m, re, im)
    integer :: m, i
    real(8) :: re(*), im(*)
    do i = 1, 2*m, 2
      re(i) = re(i) + im(i)
      im(i) = re(i) - im(i)
    end do
  end subroutine interleaved

  subroutine from_store(v)
    real(8) :: v(4)
    v(1) = 3
    v(2) = store(4) + sum(v)
  end subroutine from_store

  subroutine hands_on(m, a, b)
    integer :: m
    real(8) :: a(m), b(m)
    call adds(m, a, b)
  end subroutine hands_on

  subroutine adds(m, a, b)
    integer :: m, i
    real(8) :: a(m), b(m)
    do i = 1, m
      b(i) = b(i) + 0.5d0*a(i)
    end do
  end subroutine adds
end module overlapping

subroutine probe(n, x, y)
  use overlapping
  implicit none
  integer, intent(in) :: n
  real(8), intent(in) :: x(n)
  real(8), intent(out) :: y(n)
  real(8) :: w(3, 4)
  integer :: j, k
  w = reshape(x, [3, 4])
  do k = 1, 4
    call scale_by(3, w(:, k), w(1, k))
  end do
  call smooth(w(1:2, :), w(2:3, :))
  j = 1 + int(abs(x(1)))
  do k = 1, 4
    call advance(w(:, j), w(:, k))
    call bump(w(1, k), w(1, j))
  end do
  store = reshape(w, [n])
  call from_store(store(4))
  y = store
  call interleaved(6, y(1), y(2))
  call hands_on(n - 2, y, y(3))
  call adds(2, y(1), y(j + 2))
end subroutine probe
! slow: yes
