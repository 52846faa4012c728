! Arrays that are used beyond their declarations, in the ways that gfortran follows.
module grid_sizes
  implicit none
  integer :: nx = 3, ny = 4, points
contains
  subroutine top(m, levels, a, w)
    integer, intent(in) :: m, levels
    real(8), intent(in) :: a(m)
    real(8), intent(inout) :: w(m, 1)
    w(:, 1) = w(:, 1) + sum(a)/size(a) + ubound(a, 1)
    call middle(m, levels, a, w)
  end subroutine top

  subroutine middle(m, levels, a, w)
    integer, intent(in) :: m, levels
    real(8), intent(in) :: a(m)
    real(8), intent(inout) :: w(m, levels - 1)
    integer :: i
    call bottom(m*levels, a, w)
    do i = 1, m
      w(i, levels) = w(i, levels) - a(i + m)
    end do
  end subroutine middle

  subroutine bottom(count, a, w)
    integer, intent(in) :: count
    real(8), intent(in) :: a(count)
    real(8), intent(inout) :: w(count)
    w = w + 2*a
  end subroutine bottom

  subroutine from_element(m, c, total)
    integer, intent(in) :: m
    real(8), intent(in) :: c(2)
    real(8), intent(inout) :: total
    integer :: k
    do k = 1, m
      total = 0.5d0*total + c(k)
    end do
  end subroutine from_element

  subroutine declared_too_long(m, v)
    integer, intent(in) :: m
    real(8), intent(inout) :: v(100000)
    v(1:m) = -v(1:m)
  end subroutine declared_too_long

  subroutine uses_the_start(m, used, v)
    integer, intent(in) :: m, used
    real(8), intent(inout) :: v(m)
    v(1:used) = v(1:used) + 1
  end subroutine uses_the_start

  subroutine in_one_loop(im, jm, length, a)
    integer, intent(in) :: im, jm, length
    real(8), intent(inout) :: a(im, jm)
    integer :: i
    do i = 2, length
      a(i, 1) = a(i, 1) + 0.5d0*a(i - 1, 1)
    end do
    a(im, jm) = 2*a(im, jm)
  end subroutine in_one_loop
end module grid_sizes

subroutine probe(n, x, y)
  use grid_sizes
  implicit none
  integer, intent(in) :: n
  real(8), intent(in) :: x(n)
  real(8), intent(out) :: y(n)
  real(8) :: field(nx, ny), w(nx, ny), cube(0:1, 2, 3), thirds(n/3, 3), fixed(6, 2)
  integer :: i, k
  points = nx*ny
  field = reshape(x, [nx, ny])
  w = 1
  call top(nx, ny, field, w)
  call in_one_loop(nx, ny, nx*ny, w)
  do i = 1, points
    w(i, 1) = w(i, 1) + field(i, 1)
  end do
  call bottom(nx*ny, field(:, 1), w(:, 1))
  do i = 0, 11
    cube(i, 1, 1) = x(i + 1)**2
  end do
  do i = 1, 6
    cube(1, i, 1) = cube(1, i, 1) + i
  end do
  do i = 1, size(w)
    w(i, 1) = 0.5d0*w(i, 1)
  end do
  do i = 1, n
    thirds(i, 1) = x(i)
    fixed(i, 1) = 2*x(i)
  end do
  w = w + reshape(fixed, [3, 4]) + thirds(2, 3)
  y = reshape(w, [n]) + reshape(cube, [n])
  call from_element(7, x(3), y(1))
  call declared_too_long(5, y)
  call uses_the_start(n, 3, y(9))
  do k = 1, 11
    call uses_the_start(5, 2, y(k))
  end do
  call uses_the_start(5, 1, y(8 + int(abs(x(1)))))
end subroutine probe
! slow: yes
