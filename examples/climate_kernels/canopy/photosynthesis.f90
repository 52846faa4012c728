! C3 photosynthesis (Farquhar, von Caemmerer and Berry 1980), coupled to Ball-Berry stomata.
module photosynthesis
  use kinds, only: r8
  use constants, only: t_freeze
  use plant_types, only: plant_traits, co2
  implicit none
  private
  public :: leaf_exchange

  real(r8), parameter :: oxygen = 209.0_r8         ! mmol mol-1
  real(r8), parameter :: g_min = 0.01_r8           ! conductance of closed stomata (mol m-2 s-1)
  real(r8), parameter :: quantum_yield = 0.08_r8   ! mol of CO2 for a mol of photons

contains

  ! Net assimilation and stomatal conductance of a leaf.
  pure subroutine leaf_exchange(plant, t_leaf, photons, humidity, assimilation, conductance)
    type(plant_traits), intent(in) :: plant
    real(r8), intent(in) :: t_leaf          ! K
    real(r8), intent(in) :: photons         ! absorbed (umol m-2 s-1)
    real(r8), intent(in) :: humidity        ! relative, at the leaf
    real(r8), intent(out) :: assimilation   ! umol m-2 s-1
    real(r8), intent(out) :: conductance    ! to water vapour (mol m-2 s-1)
    real(r8) :: vcmax, compensation, michaelis, inner, by_enzyme, by_light

    vcmax = plant%vcmax25*q10(2.0_r8)/(1.0_r8 + exp(0.3_r8*(t_leaf - 313.0_r8)))
    compensation = 42.75_r8*q10(1.6_r8)
    michaelis = 404.9_r8*q10(2.1_r8)*(1.0_r8 + oxygen/(278.4_r8*q10(1.2_r8)))

    ! Open Ball-Berry stomata hold the inner concentration at a share of the outer one
    inner = max(compensation, co2*(1.0_r8 - 1.6_r8/(plant%slope*humidity)))
    by_enzyme = vcmax*(inner - compensation)/(inner + michaelis)
    by_light = quantum_yield*photons*(inner - compensation)/(inner + 2.0_r8*compensation)

    assimilation = min(by_enzyme, by_light) - 0.015_r8*vcmax
    conductance = g_min + plant%slope*max(0.0_r8, assimilation)*humidity/co2

  contains

    ! How much faster than at 25 C a rate is that grows by `factor` every ten degrees.
    pure real(r8) function q10(factor)
      real(r8), intent(in) :: factor

      q10 = factor**(0.1_r8*(t_leaf - t_freeze - 25.0_r8))
    end function q10

  end subroutine leaf_exchange

end module photosynthesis
