! The boundary data, the log and the monthly history.
module files
  use netcdf
  use calendar, only: now
  use parallel, only: rank, ranks, gather
  use settings, only: wp, surface_file, history_file
  implicit none
  integer, parameter :: log_unit = 20
  integer :: history, history_t, records = 0

contains

  subroutine check(status)
    integer, intent(in) :: status
    if (status == nf90_noerr) return
    print '(a)', trim(nf90_strerror(status))
    error stop 'netCDF failed'
  end subroutine

  ! This rank's wedge of the land fraction. The file sets the size of the grid.
  subroutine read_surface(land)
    real(wp), allocatable, intent(out) :: land(:, :)
    integer :: file, var, dims(2), ny, nx
    call check(nf90_open(surface_file, nf90_nowrite, file))
    call check(nf90_inq_varid(file, 'land', var))
    call check(nf90_inquire_variable(file, var, dimids=dims))
    call check(nf90_inquire_dimension(file, dims(1), len=ny))
    call check(nf90_inquire_dimension(file, dims(2), len=nx))
    if (mod(nx, ranks) /= 0) error stop 'the ranks must divide the longitudes'
    allocate (land(ny, nx/ranks))
    call check(nf90_get_var(file, var, land, start=[1, rank*nx/ranks + 1]))
    call check(nf90_close(file))
  end subroutine

  subroutine open_output(ny, nx)
    integer, intent(in) :: ny, nx
    integer :: dims(3)
    if (rank /= 0) return
    open (log_unit, file='planet.log', status='replace')
    call check(nf90_create(history_file, nf90_clobber, history))
    call check(nf90_def_dim(history, 'lat', ny, dims(1)))
    call check(nf90_def_dim(history, 'lon', nx*ranks, dims(2)))
    call check(nf90_def_dim(history, 'month', nf90_unlimited, dims(3)))
    call check(nf90_def_var(history, 't', nf90_double, dims, history_t))
    call check(nf90_put_att(history, history_t, 'units', 'degC'))
    call check(nf90_enddef(history))
  end subroutine

  subroutine write_output(t, mean)
    real(wp), intent(in) :: t(:, :), mean
    real(wp) :: globe(size(t, 1), size(t, 2)*ranks)
    call gather(t, globe)
    records = records + 1
    if (rank /= 0) return
    write (log_unit, '(i4.4, "-", i2.2, "-", i2.2, f10.5)') now%year, now%month, now%day, mean
    call check(nf90_put_var(history, history_t, globe, start=[1, 1, records]))
  end subroutine

  subroutine close_output()
    if (rank /= 0) return
    close (log_unit)
    call check(nf90_close(history))
  end subroutine

end module
