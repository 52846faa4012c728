! Each column is a record with layers of its own number, and its tables are made on first use.
module soil
  implicit none
  type column
    real(8), allocatable :: heat(:), spare(:)
    real(8) :: cover = 0.5d0
  end type column
  type(column) :: columns(12)
  real(8), allocatable :: table(:)
  real(8) :: slopes(20), scale = 1
  logical :: ready = .false., first = .true.
contains
  subroutine fill()
    integer :: i
    if (.not. ready) then
      allocate (table(50))
      do i = 1, 50
        table(i) = scale*sqrt(dble(i))
      end do
      ready = .true.
    end if
  end subroutine fill
  real(8) function curve(t)
    real(8), intent(in) :: t
    integer :: k
    if (.not. ready) call fill()
    if (first) then
      do k = 1, 20
        slopes(k) = 0.1d0*k
      end do
      first = .false.
    end if
    k = min(20, 1 + int(abs(t)*3.1d0))
    curve = table(k) + slopes(k)*t
  end function curve
  subroutine mix(c)
    type(column), intent(inout) :: c
    real(8) :: old(size(c%heat))
    old = c%heat
    c%heat(:) = c%cover*old + (1 - c%cover)*sum(old)/size(old)
  end subroutine mix
  subroutine warm(c, flux)
    type(column), intent(inout) :: c
    real(8), intent(in) :: flux
    integer :: k
    if (flux > 0) c%heat(0) = c%heat(0) + curve(flux)
    do k = 1, ubound(c%heat, 1)
      c%heat(k) = 0.7d0*c%heat(k) + 0.3d0*c%heat(k - 1)
    end do
    call mix(c)
  end subroutine warm
end module soil
subroutine setup()
  use soil
  implicit none
  integer :: i
  scale = 0.25d0
  do i = 1, 12
    allocate (columns(i)%heat(0:mod(i, 4)))
    columns(i)%heat = i
    if (i > 9) columns(i)%spare = [1d0, 2d0]
  end do
end subroutine setup
subroutine probe(n, x, y)
  use soil
  implicit none
  integer, intent(in) :: n
  real(8), intent(in) :: x(n)
  real(8), intent(out) :: y(n)
  integer :: i
  do i = 1, n
    call warm(columns(i), x(i))
    y(i) = sum(columns(i)%heat**2)
    if (allocated(columns(i)%spare)) y(i) = y(i) + columns(i)%spare(2)
  end do
  i = 1 + count(x > 0.1d0)/2
  y(1) = y(1) + sum(columns(i)%heat)
end subroutine probe
! slow: yes
