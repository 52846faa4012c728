! The constants of the warm-rain scheme.
module cloud_parameters
  use kinds, only: r8
  implicit none

  real(r8) :: autoconversion_rate = 1.0e-3_r8   ! s-1
  real(r8) :: accretion_rate = 2.2_r8           ! s-1
  real(r8) :: cloud_threshold = 1.0e-3_r8       ! cloud water that starts to rain (kg kg-1)
  logical :: rain_evaporates = .true.

contains

  ! Clouds over the sea have fewer, larger drops, and rain sooner.
  subroutine microphysics_init(maritime, evaporation)
    logical, intent(in) :: maritime, evaporation

    cloud_threshold = merge(0.5e-3_r8, 1.0e-3_r8, maritime)
    rain_evaporates = evaporation
  end subroutine microphysics_init

end module cloud_parameters
