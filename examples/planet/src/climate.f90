! A seasonal energy-balance model: sunshine, ice that reflects it, linear emission, and diffusion of heat.
! Rows are evenly spaced in the sine of latitude.
module climate
  use calendar, only: days_gone, new_month, tick
  use files
  use parallel
  use settings
  implicit none
  integer :: ny, nx
  real(wp), allocatable :: t(:, :)           ! surface temperature, with halos [degC]
  real(wp), allocatable :: capacity(:, :)    ! [J m-2 K-1]
  real(wp), allocatable :: sine(:)           ! of latitude
  real(wp) :: mean                           ! global mean temperature [degC]

contains

  subroutine start()
    real(wp), allocatable :: land(:, :)
    integer :: i, j
    call start_parallel()
    call read_settings()
    call read_surface(land)
    ny = size(land, 1)
    nx = size(land, 2)
    capacity = 1e7_wp*land + 2e8_wp*(1 - land)
    sine = [((2*j - 1)/real(ny, wp) - 1, j=1, ny)]
    allocate (t(ny, 0:nx + 1))
    do i = 0, nx + 1
      t(:, i) = 27 - 42*sine**2
    end do
    mean = global_mean(t(:, 1:nx))
    call open_output(ny, nx)
  end subroutine

  real(wp) function albedo(temperature)
    real(wp), intent(in) :: temperature      ! [degC]
    albedo = 0.45_wp - 0.16_wp*tanh((temperature + 10)/5)
  end function

  subroutine radiation(net)
    real(wp), intent(out) :: net(ny, nx)     ! absorbed less emitted [W m-2]
    real(wp) :: season, sun
    integer :: i, j
    season = cos(2*pi*(days_gone() + 10)/365)
    do i = 1, nx
      do j = 1, ny
        sun = solar/4*max(0.0_wp, 1.241_wp - 0.723_wp*sine(j)**2 - 0.796_wp*season*sine(j))
        net(j, i) = sun*(1 - albedo(t(j, i))) - emission - feedback*t(j, i)
      end do
    end do
  end subroutine

  subroutine step()
    real(wp) :: heating(ny, nx), flux(0:ny), zonal
    integer :: i, j
    call radiation(heating)
    call fill_halos(ny, nx, t)
    do i = 1, nx
      flux = 0
      do j = 1, ny - 1
        flux(j) = (1 - (2*j/real(ny, wp) - 1)**2)*(t(j + 1, i) - t(j, i))*ny/2
      end do
      do j = 1, ny
        zonal = (t(j, i - 1) - 2*t(j, i) + t(j, i + 1))*(nx*ranks/(2*pi))**2/(1 - sine(j)**2)
        heating(j, i) = heating(j, i) + diffusivity*(zonal + (flux(j) - flux(j - 1))*ny/2)
      end do
    end do
    t(:, 1:nx) = t(:, 1:nx) + 86400*heating/(steps_per_day*capacity)
    mean = global_mean(t(:, 1:nx))
    call tick()
    if (new_month()) call write_output(t(:, 1:nx), mean)
  end subroutine

  subroutine finish()
    call close_output()
    call finish_parallel()
  end subroutine

end module
