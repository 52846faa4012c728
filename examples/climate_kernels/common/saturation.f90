! Saturation over liquid water, by Bolton's (1980) fit.
module saturation
  use kinds, only: r8
  use constants, only: epsilo, t_freeze
  implicit none
  private
  public :: saturation_humidity

  real(r8), parameter :: e0 = 611.2_r8, a = 17.67_r8, b = 243.5_r8

contains

  ! Saturation specific humidity, and its slope with temperature.
  elemental subroutine saturation_humidity(t, p, qs, dqsdt)
    real(r8), intent(in) :: t        ! temperature (K)
    real(r8), intent(in) :: p        ! pressure (Pa)
    real(r8), intent(out) :: qs      ! kg kg-1
    real(r8), intent(out) :: dqsdt   ! kg kg-1 K-1
    real(r8) :: celsius, es, dry

    celsius = t - t_freeze
    es = e0*exp(a*celsius/(celsius + b))
    dry = p - (1.0_r8 - epsilo)*es
    qs = epsilo*es/dry
    dqsdt = qs*(p/dry)*a*b/(celsius + b)**2
  end subroutine saturation_humidity

end module saturation
