module lake
  use kinds, only: wp
  use surface, only: surface_flux
  implicit none
  private
  public :: lake_init, lake_step, budget

  type budget
    real(wp) :: total = 0
    real(wp), allocatable :: by_point(:)
  end type budget

  real(wp), allocatable :: mixing(:)   ! at the interfaces, from 0

contains

  subroutine lake_init(nlev)
    integer, intent(in) :: nlev
    integer :: k
    allocate (mixing(0:nlev))
    do k = 0, nlev
      mixing(k) = 0.2_wp/(1 + k)
    end do
  end subroutine lake_init

  subroutine lake_step(n, nlev, wind, t, heat, sun)
    integer, intent(in) :: n, nlev
    real(wp), intent(in) :: wind(n)
    real(wp), intent(inout) :: t(n, nlev)
    type(budget), intent(inout) :: heat
    real(wp), intent(in), optional :: sun
    real(wp), save :: clock = 0
    real(wp) :: capacity, flux
    integer :: i, k
    common /water/ capacity

    clock = clock + 1
    do i = 1, n
      call surface_flux(t(i, 1), wind(i), flux)
      if (present(sun)) flux = flux + sun*sin(clock)
      t(i, 1) = t(i, 1) + flux/capacity
      heat%by_point(i) = heat%by_point(i) + flux
      heat%total = heat%total + flux
      do k = 2, nlev
        t(i, k) = t(i, k) + mixing(k - 2)*(t(i, k - 1) - t(i, k))
      end do
    end do
  end subroutine lake_step

end module lake
