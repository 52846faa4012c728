! The plant functional types, and the traits of each.
module plant_types
  use kinds, only: r8
  implicit none

  integer, parameter :: npft = 3   ! needleleaf tree, broadleaf tree, grass

  type :: plant_traits
    real(r8) :: vcmax25      ! carboxylation capacity at 25 C (umol m-2 s-1)
    real(r8) :: slope        ! of the Ball-Berry relation
    real(r8) :: leaf_width   ! m
    real(r8) :: albedo
  end type plant_traits

  type(plant_traits) :: traits(npft)
  real(r8) :: co2 = 0.0_r8   ! in the air (umol mol-1)

contains

  ! Fill the table of traits, and set the concentration of carbon dioxide.
  subroutine canopy_init(co2_ppm)
    real(r8), intent(in) :: co2_ppm

    co2 = co2_ppm
    traits(1) = plant_traits(51.0_r8, 6.0_r8, 0.01_r8, 0.10_r8)
    traits(2) = plant_traits(58.0_r8, 9.0_r8, 0.05_r8, 0.15_r8)
    traits(3) = plant_traits(78.0_r8, 9.0_r8, 0.02_r8, 0.20_r8)
  end subroutine canopy_init

end module plant_types
