! What snow is like: its conductivity, its albedo, and how fast it settles.
module snow_properties
  use kinds, only: r8
  use constants, only: gravity, t_freeze
  implicit none

  real(r8) :: holding_capacity = 0.033_r8   ! share of the pore volume that keeps its liquid
  real(r8) :: viscosity0 = 3.7e7_r8         ! at the melting point and zero density (Pa s)
  real(r8) :: albedo_cold = 0.85_r8, albedo_melting = 0.6_r8
  real(r8) :: exchange = 0.0_r8             ! bulk transfer coefficient for heat, set by snow_init

contains

  ! Set the neutral transfer coefficient from the height of the forcing and the roughness length (m).
  subroutine snow_init(height, roughness)
    use constants, only: karman
    real(r8), intent(in) :: height, roughness

    if (height <= roughness) error stop 'snow_init: the forcing must be above the roughness length'
    exchange = (karman/log(height/roughness))**2
  end subroutine snow_init

  ! Thermal conductivity (W m-1 K-1), after Yen (1981).
  elemental real(r8) function thermal_conductivity(density)
    real(r8), intent(in) :: density

    thermal_conductivity = 2.22_r8*(density/1000.0_r8)**1.88_r8
  end function thermal_conductivity

  ! Snow darkens within two degrees of melting.
  elemental real(r8) function snow_albedo(t)
    real(r8), intent(in) :: t

    if (t < t_freeze - 2.0_r8) then
      snow_albedo = albedo_cold
    else
      snow_albedo = albedo_melting + 0.5_r8*(albedo_cold - albedo_melting)*max(0.0_r8, t_freeze - t)
    end if
  end function snow_albedo

  ! Relative rate of compaction (s-1) under an overburden (kg m-2), after Anderson (1976).
  elemental real(r8) function compaction_rate(t, density, overburden)
    real(r8), intent(in) :: t, density, overburden
    real(r8) :: cold, viscosity, metamorphism

    cold = t_freeze - t
    viscosity = viscosity0*exp(0.081_r8*cold + 0.018_r8*density)
    metamorphism = 2.8e-6_r8*exp(-0.042_r8*cold - 0.046_r8*max(0.0_r8, density - 150.0_r8))
    compaction_rate = gravity*overburden/viscosity + metamorphism
  end function compaction_rate

end module snow_properties
