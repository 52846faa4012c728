! A step that reads its forcing and writes its history while it is compiled.
module forced
  use netcdf, only: nf90_open, read_field => nf90_get_var, nf90_put_var, nf90_write, nf90_sync, nf90_strerror, &
                    nf90_inq_libvers
  use typesizes, only: wp => eightbytereal
  implicit none
  integer :: file, count = 0
  real(wp) :: u(4) = 1, forcing(4) = 0, rate = 0.5
  character(20) :: version
contains
  subroutine check(status)
    integer, intent(in) :: status
    if (status /= 0) error stop trim(nf90_strerror(status))
  end subroutine

  subroutine fetch(values, start, count)
    real(wp), intent(inout) :: values(:)
    integer, intent(in), optional :: start(:), count(:)
    call check(read_field(file, 1, values, start, count))
  end subroutine

  subroutine start()
    call check(nf90_open('forcing.nc', nf90_write, file))
    call fetch(forcing)
    version = nf90_inq_libvers()
  end subroutine

  subroutine step()
    count = count + 1
    forcing = rate*u
    if (mod(count, 2) == 0) call fetch(forcing, [1, count/2], [2, 1])
    u = u + sin(forcing)
    if (nf90_put_var(file, 2, u, [1, count]) + nf90_sync(file) /= 0) error stop 'cannot write'
  end subroutine
end module
