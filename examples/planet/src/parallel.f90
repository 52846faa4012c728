! Each rank holds a wedge of longitudes, with a halo at either side.
module parallel
  use mpi
  use settings, only: wp
  implicit none
  integer :: rank, ranks, west, east

contains

  subroutine start_parallel()
    integer :: ierr
    call mpi_init(ierr)
    call mpi_comm_rank(mpi_comm_world, rank, ierr)
    call mpi_comm_size(mpi_comm_world, ranks, ierr)
    west = modulo(rank - 1, ranks)
    east = modulo(rank + 1, ranks)
  end subroutine

  subroutine fill_halos(ny, nx, field)
    integer, intent(in) :: ny, nx
    real(wp), intent(inout) :: field(ny, 0:nx + 1)
    integer :: ierr
    call mpi_sendrecv(field(:, nx), ny, mpi_double_precision, east, 1, field(:, 0), ny, mpi_double_precision, west, 1, &
                      mpi_comm_world, mpi_status_ignore, ierr)
    call mpi_sendrecv(field(:, 1), ny, mpi_double_precision, west, 2, field(:, nx + 1), ny, mpi_double_precision, east, 2, &
                      mpi_comm_world, mpi_status_ignore, ierr)
  end subroutine

  ! All cells have one area.
  real(wp) function global_mean(field)
    real(wp), intent(in) :: field(:, :)
    real(wp) :: total
    integer :: ierr
    call mpi_allreduce(sum(field), total, 1, mpi_double_precision, mpi_sum, mpi_comm_world, ierr)
    global_mean = total/(size(field)*ranks)
  end function

  subroutine gather(field, globe)
    real(wp), intent(in) :: field(:, :)
    real(wp), intent(out) :: globe(:, :)
    integer :: ierr
    call mpi_gather(field, size(field), mpi_double_precision, globe, size(field), mpi_double_precision, 0, &
                    mpi_comm_world, ierr)
  end subroutine

  subroutine finish_parallel()
    integer :: ierr
    call mpi_finalize(ierr)
  end subroutine

end module
