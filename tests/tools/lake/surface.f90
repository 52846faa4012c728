module surface
  use kinds, only: wp
  implicit none
  private
  public :: set_drag, surface_flux

  real(wp) :: drag = 1.2e-3_wp   ! the run changes it, so this value would replay wrongly
  character(8) :: scheme = 'none'

contains

  subroutine set_drag(value)
    real(wp), intent(in) :: value
    drag = value
    scheme = 'bulk'
  end subroutine set_drag

  pure function vapour_pressure(t) result(e)
    real(wp), intent(in) :: t
    real(wp) :: e
    e = 611.2_wp*exp(17.67_wp*(t - 273.15_wp)/(t - 29.65_wp))
  end function vapour_pressure

  subroutine surface_flux(t, wind, flux)
    real(wp), intent(in) :: t, wind
    real(wp), intent(out) :: flux
    flux = 0
    if (scheme /= 'bulk') return
    flux = -drag*wind*(vapour_pressure(t) - 900)
    if (t < 200) then
      flux = 0
    end if
  end subroutine surface_flux

end module surface
