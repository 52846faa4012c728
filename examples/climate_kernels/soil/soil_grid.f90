! The soil's layers, which thicken with depth, and the roots in them.
module soil_grid
  use kinds, only: r8
  implicit none

  integer :: nlev = 0
  real(r8), allocatable :: dz(:)              ! layer thickness (m)
  real(r8), allocatable :: z(:)               ! depth of the layer's middle (m)
  real(r8), allocatable :: root_fraction(:)   ! share of the roots in the layer

  real(r8), parameter :: depth = 2.0_r8        ! of the whole column (m)
  real(r8), parameter :: root_depth = 0.4_r8   ! e-folding depth of root density (m)

contains

  ! Lay out the grid. Call it once, before soil_step.
  subroutine soil_init(nlayers)
    integer, intent(in) :: nlayers
    real(r8) :: edge(0:nlayers)
    integer :: k

    if (nlayers < 2) error stop 'soil_init: at least two layers are needed'
    nlev = nlayers
    if (allocated(dz)) deallocate (dz, z, root_fraction)
    allocate (dz(nlev), z(nlev), root_fraction(nlev))

    do k = 0, nlev
      edge(k) = depth*(exp(2.0_r8*k/nlev) - 1.0_r8)/(exp(2.0_r8) - 1.0_r8)
    end do
    dz = edge(1:nlev) - edge(0:nlev - 1)
    z = edge(0:nlev - 1) + 0.5_r8*dz
    root_fraction = dz*exp(-z/root_depth)
    root_fraction = root_fraction/sum(root_fraction)
  end subroutine soil_init

end module soil_grid
