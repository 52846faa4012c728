! RRTMG shortwave radiation, with a cloud in half of the columns.
! sources: climt/climt/_lib/rrtmg_sw parkind.f90 parrrsw.f90 rrsw_*.f90 rrtmg_sw_setcoef.f90 rrtmg_sw_init.f90
! sources: climt/climt/_lib/rrtmg_sw rrtmg_sw_k_g.f90 rrtmg_sw_cldprop.f90 rrtmg_sw_reftra.f90 rrtmg_sw_vrtqdr.f90
! sources: climt/climt/_lib/rrtmg_sw rrtmg_sw_taumol.f90 rrtmg_sw_spcvrt.f90 rrtmg_sw_rad.nomcica.f90
! tolerance: 1e-9
! smooth: no
subroutine setup()
  use rrsw_con
  use rrtmg_sw_init, only: rrtmg_sw_ini
  pi = acos(-1d0)
  grav = 9.8066d0
  avogad = 6.02214199d23
  secdy = 864d2
  call rrtmg_sw_ini(1004.64d0)
end subroutine setup

subroutine probe(n, x, y)
  use rrtmg_sw_rad_nomcica
  implicit none
  integer, intent(in) :: n
  real(8), intent(in) :: x(n)
  real(8), intent(out) :: y(n)
  real(8), dimension(n, 30) :: p, t, vapour, ozone, one, cloud, heating, heating_clear
  real(8), dimension(n, 31) :: p_edge, t_edge, up, down, up_clear, down_clear
  real(8) :: albedo(n), optics(14, n, 30), aerosol(n, 30, 14), kinds(n, 30, 6), activity(2)
  integer :: k, overlap, with_aerosol
  p_edge = spread([(1000 - 33.3d0*k, k=0, 30)], 1, n)
  p = (p_edge(:, 2:) + p_edge(:, :30))/2
  t = max(216d0, 288*(p/1d3)**0.19d0) + 3*spread(x, 2, 30)
  t_edge = max(216d0, 288*(p_edge/1d3)**0.19d0) + 3*spread(x, 2, 31)
  vapour = max(4d-6, 0.012d0*(p/1d3)**3.5d0)
  ozone = 3d-8 + 5d-6*exp(-p/40)
  one = 1
  cloud = 0
  cloud(:, 8:10) = spread(merge(1d0, 0d0, x > 0), 2, 3)
  albedo = 0.2d0
  optics = 0
  aerosol = 0
  kinds = 0
  activity = 1
  overlap = 2
  with_aerosol = 0
  call rrtmg_sw(n, 30, overlap, with_aerosol, p, p_edge, t, t_edge, t_edge(:, 1), vapour, ozone, 4d-4*one, &
                1.8d-6*one, 3d-7*one, 0.209d0*one, albedo, albedo, albedo, albedo, 0.5d0 + 0.1d0*x, 1d0, 0, 1361d0, &
                0, 2, 1, 1, cloud, optics, optics, optics, optics, 0*one, 20*cloud, 25*one, 10*one, aerosol, aerosol, &
                aerosol, kinds, up, down, heating, up_clear, down_clear, heating_clear, indsolvar=activity, &
                solcycfrac=0d0)
  y = up(:, 31) + down(:, 1) + sum(heating, dim=2)
end subroutine probe
