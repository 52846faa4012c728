! Scalars that only an inner DO WHILE sets. In the first three loops every point enters it, or none does.
subroutine scheme(n, most, x, y)
  implicit none
  integer, intent(in) :: n, most
  real(8), intent(in) :: x(n)
  real(8), intent(inout) :: y(n)
  real(8) :: root, error, f, g, h, low, high, middle
  integer :: i, trips
  logical :: done
  f = 0.25d0; g = 3; h = 5; middle = 7
  do i = 1, n
    root = 1; error = 1; trips = 0
    do while (error > 1d-3 .and. trips < most)
      f = root*root - x(i)**2 - 1
      root = root - f/(2*root); error = abs(f); trips = trips + 1
    end do
    y(i) = y(i) + root + f
  end do
  y(1) = y(1) + f
  do i = 1, n
    if (x(i) < -2) cycle
    root = 1; done = most == 0
    do while (.not. done)
      g = root*root - x(i)**2 - 1
      root = root - g/(2*root); done = abs(g) < 1d-2
    end do
    y(i) = y(i) + g
  end do
  do i = 1, n
    low = 0; high = most
    do while (high - low > 0.3d0)
      middle = (low + high)/2
      if (middle > nint(x(i))) then; high = middle; else; low = middle; end if
    end do
    y(i) = y(i) + middle*x(i)
  end do
  do i = 1, n
    error = 1
    if (x(i) > 0) error = 0
    do while (error > 0.1d0)
      h = x(i)*error
      error = error/2
    end do
    y(i) = y(i) + h
  end do
  do i = 1, n
    error = 1
    do trips = 1, 2
      do while (error > 0.1d0)
        h = x(i)*error
        error = error/2
      end do
      y(i) = y(i) + h
      error = x(i)
    end do
  end do
  do i = 1, n
    error = 1
    do while (error > 0.1d0)
      error = error/2
      if (x(i) > error) cycle
      f = x(i)*error
    end do
    y(i) = y(i) + f
  end do
end subroutine scheme

subroutine probe(n, x, y)
  implicit none
  integer, intent(in) :: n
  real(8), intent(in) :: x(n)
  real(8), intent(out) :: y(n)
  y = 0
  call scheme(n, 0, x, y)
  call scheme(n, 4, x, y)
end subroutine probe
! slow: yes
