! What the namelist sets.
module settings
  implicit none
  integer, parameter :: wp = kind(1d0)
  real(wp), parameter :: pi = acos(-1.0_wp)

  integer :: days = 365                 ! length of the run
  integer :: steps_per_day = 4
  real(wp) :: solar = 1361              ! solar constant [W m-2]
  real(wp) :: emission = 210            ! outgoing long wave at 0 degrees C [W m-2]
  real(wp) :: feedback = 2              ! its rise with temperature [W m-2 K-1]
  real(wp) :: diffusivity = 0.55_wp     ! of heat, on the unit sphere [W m-2 K-1]
  character(80) :: surface_file = 'surface.nc', history_file = 'history.nc'

contains

  subroutine read_settings()
    integer :: unit
    namelist /planet/ days, steps_per_day, solar, emission, feedback, diffusivity, surface_file, history_file
    open (newunit=unit, file='planet.nml', status='old', action='read')
    read (unit, nml=planet)
    close (unit)
  end subroutine

end module
