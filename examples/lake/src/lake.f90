! Well-mixed lakes, each under a thin skin that is in balance with the air.
module lake
  use timers, only: timer_start, timer_stop
  implicit none
  private
  public :: init, step

  real(8), parameter :: albedo = 0.08d0
  real(8), parameter :: sigma = 5.670374d-8   ! W m-2 K-4
  real(8), parameter :: conductance = 200     ! between the skin and the water (W m-2 K-1)
  real(8) :: exchange = 1.3d-3                ! bulk coefficient for heat and vapour
  real(8) :: capacity = 0                     ! J m-2 K-1

contains

  subroutine init(depth)
    real(8), intent(in) :: depth   ! m
    capacity = 4.18d6*depth
  end subroutine init

  subroutine step(n, dt, sun, air, wind, water)
    integer, intent(in) :: n
    real(8), intent(in) :: dt            ! s
    real(8), intent(in) :: sun(n)        ! W m-2
    real(8), intent(in) :: air(n)        ! K
    real(8), intent(in) :: wind(n)       ! m s-1
    real(8), intent(inout) :: water(n)   ! K
    real(8) :: low, high, skin
    integer :: i

    call timer_start()
    do i = 1, n
      skin = water(i)
      low = skin - 20
      high = skin + 20
      do while (high - low > 1d-11)
        skin = (low + high)/2
        if (heating(skin, sun(i), air(i), wind(i)) > conductance*(skin - water(i))) then
          low = skin
        else
          high = skin
        end if
      end do
      water(i) = water(i) + dt*conductance*(skin - water(i))/capacity
    end do
    call timer_stop('lake')
  end subroutine step

  ! The net flux from above (W m-2).
  pure real(8) function heating(skin, sun, air, wind)
    real(8), intent(in) :: skin, sun, air, wind
    real(8) :: turbulent
    turbulent = 1.2d0*exchange*wind*(1005*(skin - air) + 2.5d6*(humidity(skin) - 0.7d0*humidity(air)))
    heating = (1 - albedo)*sun + sigma*(0.8d0*air**4 - skin**4) - turbulent
  end function heating

  ! At saturation (kg kg-1).
  pure real(8) function humidity(t)
    real(8), intent(in) :: t
    humidity = 3.8d-3*exp(17.67d0*(t - 273.15d0)/(t - 29.65d0))
  end function humidity

end module lake
