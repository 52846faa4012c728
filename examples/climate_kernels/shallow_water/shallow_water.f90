! The shallow-water equations on a C grid, in Sadourny's (1975) enstrophy-conserving form.
! h(i, j) is at the middle of a cell, u(i, j) on its eastern edge, and v(i, j) on its northern edge.
module shallow_water
  use kinds, only: r8
  use constants, only: gravity
  use basin, only: grid
  implicit none
  private
  public :: shallow_water_step

contains

  ! One third-order Runge-Kutta step (Wicker and Skamarock 2002).
  subroutine shallow_water_step(dt, h, u, v, courant)
    real(r8), intent(in) :: dt                        ! time step (s)
    real(r8), intent(inout) :: h(grid%nx, grid%ny)    ! depth of the fluid (m)
    real(r8), intent(inout) :: u(grid%nx, grid%ny), v(grid%nx, grid%ny)   ! m s-1
    real(r8), intent(out) :: courant                  ! of the fastest wave
    real(r8), dimension(grid%nx, grid%ny) :: h0, u0, v0, dhdt, dudt, dvdt
    integer :: stage

    h0 = h
    u0 = u
    v0 = v
    do stage = 3, 1, -1
      call tendencies(grid%nx, grid%ny, h, u, v, dhdt, dudt, dvdt)
      h = h0 + dt/stage*dhdt
      u = u0 + dt/stage*dudt
      v = v0 + dt/stage*dvdt
    end do
    courant = maxval(sqrt(gravity*h) + max(abs(u), abs(v)))*dt/min(grid%dx, grid%dy)
  end subroutine shallow_water_step

  subroutine tendencies(nx, ny, h, u, v, dhdt, dudt, dvdt)
    integer, intent(in) :: nx, ny
    real(r8), dimension(nx, ny), intent(in) :: h, u, v
    real(r8), dimension(nx, ny), intent(out) :: dhdt, dudt, dvdt
    real(r8) :: flux_x(nx, ny), bernoulli(nx, ny), flux_y(nx, 0:ny), pv(nx, 0:ny), v_south, v_north
    integer :: i, j, east, west, north, south

    ! Mass fluxes through the edges, and potential vorticity at the corners. The walls are free-slip.
    do j = 0, ny
      south = max(j, 1)
      north = min(j + 1, ny)
      do i = 1, nx
        east = modulo(i, nx) + 1
        pv(i, j) = grid%coriolis(j)
        flux_y(i, j) = 0.0_r8
        if (j > 0 .and. j < ny) then
          pv(i, j) = pv(i, j) + (v(east, j) - v(i, j))/grid%dx - (u(i, north) - u(i, j))/grid%dy
          flux_y(i, j) = 0.5_r8*(h(i, j) + h(i, north))*v(i, j)
        end if
        pv(i, j) = 4.0_r8*pv(i, j)/(h(i, south) + h(east, south) + h(i, north) + h(east, north))
      end do
    end do

    do j = 1, ny
      do i = 1, nx
        east = modulo(i, nx) + 1
        west = modulo(i - 2, nx) + 1
        v_south = 0.0_r8
        v_north = 0.0_r8
        if (j > 1) v_south = v(i, j - 1)
        if (j < ny) v_north = v(i, j)
        flux_x(i, j) = 0.5_r8*(h(i, j) + h(east, j))*u(i, j)
        bernoulli(i, j) = gravity*(h(i, j) + grid%bottom(i, j)) &
                          + 0.25_r8*(u(west, j)**2 + u(i, j)**2 + v_south**2 + v_north**2)
      end do
    end do

    do j = 1, ny
      do i = 1, nx
        east = modulo(i, nx) + 1
        west = modulo(i - 2, nx) + 1
        dhdt(i, j) = -(flux_x(i, j) - flux_x(west, j))/grid%dx - (flux_y(i, j) - flux_y(i, j - 1))/grid%dy
        dudt(i, j) = 0.125_r8*(pv(i, j) + pv(i, j - 1)) &
                     *(flux_y(i, j) + flux_y(east, j) + flux_y(i, j - 1) + flux_y(east, j - 1)) &
                     - (bernoulli(east, j) - bernoulli(i, j))/grid%dx
        if (j < ny) then
          dvdt(i, j) = -0.125_r8*(pv(i, j) + pv(west, j)) &
                       *(flux_x(i, j) + flux_x(west, j) + flux_x(i, j + 1) + flux_x(west, j + 1)) &
                       - (bernoulli(i, j + 1) - bernoulli(i, j))/grid%dy
        else
          dvdt(i, j) = 0.0_r8
        end if
      end do
    end do
  end subroutine tendencies

end module shallow_water
