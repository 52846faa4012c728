! The energy balance of a layered canopy: each layer's leaves take the temperature that closes it.
module canopy_energy
  use kinds, only: r8
  use constants, only: cp_air, l_vapour, r_dry, stefan
  use photosynthesis, only: leaf_exchange
  use plant_types, only: plant_traits, traits
  use saturation, only: saturation_humidity
  implicit none
  private
  public :: canopy_step

  type :: air_state
    real(r8) :: t, q, p, wind
  end type air_state

  type :: leaf_fluxes
    real(r8) :: sensible = 0.0_r8, latent = 0.0_r8, assimilation = 0.0_r8
  end type leaf_fluxes

  integer, parameter :: max_iterations = 40
  real(r8), parameter :: tolerance = 1.0e-9_r8      ! K
  real(r8), parameter :: extinction = 0.5_r8        ! of light and wind, for each unit of leaf area
  real(r8), parameter :: emissivity = 0.97_r8
  real(r8), parameter :: photons_per_joule = 2.3_r8   ! umol of visible light in a joule of sunlight
  real(r8), parameter :: molar_mass = 0.02897_r8    ! of air (kg mol-1)

contains

  ! Leaf temperatures, and the canopy's exchange of heat, water and carbon with the air.
  subroutine canopy_step(ncol, nlev, pft, leaf_area, shortwave, t_air, q_air, p_air, wind, &
                         t_leaf, sensible, latent, assimilation)
    integer, intent(in) :: ncol, nlev
    integer, intent(in) :: pft(ncol)                 ! plant type; 0 is bare ground
    real(r8), intent(in) :: leaf_area(ncol, nlev)    ! of each layer, from the top (m2 m-2)
    real(r8), intent(in) :: shortwave(ncol)          ! W m-2
    real(r8), intent(in) :: t_air(ncol), q_air(ncol), p_air(ncol), wind(ncol)   ! K, kg kg-1, Pa, m s-1
    real(r8), intent(out) :: t_leaf(ncol, nlev)      ! K
    real(r8), intent(out) :: sensible(ncol), latent(ncol)   ! W m-2
    real(r8), intent(out) :: assimilation(ncol)      ! umol m-2 s-1
    type(air_state) :: air
    type(leaf_fluxes) :: leaf
    real(r8) :: light, passed, absorbed
    integer :: i, k

    do i = 1, ncol
      t_leaf(i, :) = t_air(i)
      sensible(i) = 0.0_r8
      latent(i) = 0.0_r8
      assimilation(i) = 0.0_r8
      if (pft(i) == 0) cycle

      air = air_state(t_air(i), q_air(i), p_air(i), wind(i))
      light = (1.0_r8 - traits(pft(i))%albedo)*shortwave(i)
      do k = 1, nlev
        if (leaf_area(i, k) <= 0.0_r8) exit
        passed = exp(-extinction*leaf_area(i, k))
        absorbed = light*(1.0_r8 - passed)/leaf_area(i, k)
        call balance_leaf(traits(pft(i)), air, absorbed, t_leaf(i, k), leaf)
        sensible(i) = sensible(i) + leaf_area(i, k)*leaf%sensible
        latent(i) = latent(i) + leaf_area(i, k)*leaf%latent
        assimilation(i) = assimilation(i) + leaf_area(i, k)*leaf%assimilation
        light = light*passed
        air%wind = air%wind*passed
      end do
    end do
  end subroutine canopy_step

  ! Newton's method for the leaf temperature, with the stomata lagging one iteration behind.
  pure subroutine balance_leaf(plant, air, absorbed, t, leaf)
    type(plant_traits), intent(in) :: plant
    type(air_state), intent(in) :: air
    real(r8), intent(in) :: absorbed   ! sunlight (W m-2 of leaf)
    real(r8), intent(inout) :: t       ! first guess, then the solution (K)
    type(leaf_fluxes), intent(out) :: leaf
    real(r8) :: boundary, stomata, vapour, qs, dqsdt, emitted, step
    integer :: iteration

    ! Conductances are in kg m-2 s-1
    boundary = air%p/(r_dry*air%t)*0.01_r8*sqrt(max(air%wind, 0.1_r8)/plant%leaf_width)
    do iteration = 1, max_iterations
      call saturation_humidity(t, air%p, qs, dqsdt)
      call leaf_exchange(plant, t, photons_per_joule*absorbed, min(1.0_r8, max(0.3_r8, air%q/qs)), &
                         leaf%assimilation, stomata)
      vapour = 1.0_r8/(1.0_r8/boundary + 1.0_r8/(molar_mass*stomata))
      leaf%sensible = 2.0_r8*cp_air*boundary*(t - air%t)
      leaf%latent = l_vapour*vapour*(qs - air%q)
      emitted = 2.0_r8*emissivity*stefan*(t**4 - air%t**4)
      step = (absorbed - emitted - leaf%sensible - leaf%latent) &
             /(8.0_r8*emissivity*stefan*t**3 + 2.0_r8*cp_air*boundary + l_vapour*vapour*dqsdt)
      t = t + step
      if (abs(step) < tolerance) exit
    end do
  end subroutine balance_leaf

end module canopy_energy
