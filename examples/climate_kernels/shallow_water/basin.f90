! A beta-plane channel: periodic from west to east, with walls to the south and north.
module basin
  use kinds, only: r8
  implicit none

  type :: channel
    integer :: nx = 0, ny = 0
    real(r8) :: dx = 0.0_r8, dy = 0.0_r8      ! m
    real(r8), allocatable :: coriolis(:)      ! on the northern edge of each row, from row 0 (s-1)
    real(r8), allocatable :: bottom(:, :)     ! height of the ground (m)
  end type channel

  type(channel) :: grid

  real(r8), parameter :: pi = 4.0_r8*atan(1.0_r8)
  real(r8), parameter :: rotation = 7.292e-5_r8   ! of the Earth (s-1)
  real(r8), parameter :: radius = 6.371e6_r8      ! m

contains

  ! Lay out a channel centred on a latitude (degrees), with a round mountain in its middle.
  subroutine shallow_water_init(nx, ny, spacing, latitude, mountain)
    integer, intent(in) :: nx, ny
    real(r8), intent(in) :: spacing    ! of the grid (m)
    real(r8), intent(in) :: latitude
    real(r8), intent(in) :: mountain   ! its height (m)
    real(r8) :: phi
    integer :: i, j

    grid%nx = nx
    grid%ny = ny
    grid%dx = spacing
    grid%dy = spacing
    if (allocated(grid%bottom)) deallocate (grid%coriolis, grid%bottom)
    allocate (grid%coriolis(0:ny), grid%bottom(nx, ny))

    phi = latitude*pi/180.0_r8
    do j = 0, ny
      grid%coriolis(j) = 2.0_r8*rotation*(sin(phi) + cos(phi)*(j - 0.5_r8*ny)*spacing/radius)
    end do
    do j = 1, ny
      do i = 1, nx
        grid%bottom(i, j) = mountain*exp(-((i - 0.5_r8*nx)**2 + (j - 0.5_r8*ny)**2)/(0.15_r8*ny)**2)
      end do
    end do
  end subroutine shallow_water_init

end module basin
