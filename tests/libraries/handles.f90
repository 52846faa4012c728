! The interface mpi_f08.
module team
  use mpi_f08
  implicit none
  type(mpi_comm) :: comm
contains
  subroutine setup()
    call mpi_init()
    call mpi_comm_split(mpi_comm_world, 1, 0, comm)
  end subroutine

  subroutine mean(on, n, x, y)
    type(mpi_comm), intent(in) :: on
    integer, intent(in) :: n
    real(8), intent(in) :: x(n)
    real(8), intent(out) :: y(n)
    type(mpi_request) :: requests(2)
    type(mpi_status) :: statuses(2)
    type(mpi_datatype) :: kind
    real(8) :: total, edge(2)
    integer :: ranks, ierr
    kind = mpi_double_precision
    total = sum(x**3)
    if (on /= mpi_comm_null) call mpi_allreduce(mpi_in_place, total, 1, kind, mpi_sum, on)
    call mpi_comm_size(comm=on, size=ranks, ierror=ierr)
    call mpi_irecv(edge, 2, kind, 0, 8, on, requests(1))
    call mpi_isend(x(n - 1), 2, mpi_real8, 0, 8, on, requests(2))
    call mpi_waitall(2, requests, statuses)
    call mpi_barrier(on)
    y = x*edge(1) - total/(n*ranks) + edge(2)*statuses(1)%mpi_tag + ierr
  end subroutine
end module

subroutine probe(n, x, y)
  use team, only: comm, mean
  integer, intent(in) :: n
  real(8), intent(in) :: x(n)
  real(8), intent(out) :: y(n)
  call mean(comm, n, x, y)
end subroutine
