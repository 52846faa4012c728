subroutine s(n, u, total)
  use mpi
  real(8) :: u(0:n + 1), total
  integer :: status(mpi_status_size)
  call mpi_sendrecv(u(n), 1, mpi_real8, 0, 1, u(0), 1, mpi_real8, 0, 1, mpi_comm_world, status, ierr)
  call mpi_allreduce(sum(u), total, 1, mpi_real8, mpi_sum, mpi_comm_world, ierr)
end
! ----
!  subroutine s(n, u, total)
!    integer :: n
!    real(8) :: u(0:n + 1)
!    real(8) :: total
!    integer :: status(mpi_status_size)
!    integer :: ierr
!-   call mpi_sendrecv(u(n), 1, mpi_real8, 0, 1, u(0), 1, mpi_real8, 0, 1, mpi_comm_world, status, ierr)
!-   call mpi_allreduce(sum(u), total, 1, mpi_real8, mpi_sum, mpi_comm_world, ierr)
!+   u(0) = u(n)
!+   status(3) = 0
!+   status(4) = 1
!+   status(1) = 8
!+   ierr = 0
!+   total = sum(u)
!+   ierr = 0
!  end subroutine
