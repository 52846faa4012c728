! Work between the start of a message and the wait for it.
subroutine overlap(n, x, y)
  use mpi
  integer :: n, i, r(2), e
  real(8) :: x(n), y(n), got(n), out(n)
  do i = 1, n
    got(i) = 0
  end do
  call mpi_irecv(got, n, mpi_real8, 0, 1, mpi_comm_world, r(1), e)
  do i = 1, n
    out(i) = x(i)**2
  end do
  call mpi_isend(out, n, mpi_real8, 0, 1, mpi_comm_world, r(2), e)
  call mpi_waitall(2, r, mpi_statuses_ignore, e)
  do i = 1, n
    y(i) = got(i) + 1
  end do
end
