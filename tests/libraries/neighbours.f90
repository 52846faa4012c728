! Buffers that are named through pointers, ASSOCIATE and records, and partners that the data chooses.
module ring
  use mpi
  implicit none
  type message
    real(8), allocatable :: values(:)
    integer :: request
  end type
  type(message) :: inbox(2), outbox(2)
contains
  subroutine setup()
    integer :: i
    call mpi_init(i)
    do i = 1, 2
      allocate (inbox(i)%values(3), outbox(i)%values(3), source=0d0)
    end do
  end subroutine
end module

subroutine probe(n, x, y)
  use ring
  implicit none
  integer, intent(in) :: n
  real(8), intent(in) :: x(n)
  real(8), intent(out) :: y(n)
  real(8), target :: first(2), second(2), grid(2, 3)
  real(8), pointer :: buffer(:)
  integer :: requests(3), partner, i, k, ierr
  y = 1
  buffer => first
  call mpi_irecv(buffer, 2, mpi_real8, 0, 1, mpi_comm_world, requests(1), ierr)
  buffer => second
  call mpi_irecv(buffer, 2, mpi_real8, 0, 2, mpi_comm_world, requests(2), ierr)
  k = 2
  grid = 0
  associate (column => grid(:, k))
    call mpi_irecv(column, 2, mpi_real8, 0, 3, mpi_comm_world, requests(3), ierr)
  end associate
  do k = 1, 3
    call mpi_send(x(2*k), 2, mpi_real8, 0, k, mpi_comm_world, ierr)
  end do
  call mpi_waitall(3, requests, mpi_statuses_ignore, ierr)
  y(1:2) = first - 2*second + 3*grid(:, 2)
  do k = 1, 2
    call mpi_irecv(inbox(k)%values, 3, mpi_real8, 0, k, mpi_comm_world, inbox(k)%request, ierr)
    do i = 1, 3
      outbox(k)%values(i) = x(i + 3*k)**2
    end do
    call mpi_isend(outbox(k)%values, 3, mpi_real8, 0, 3 - k, mpi_comm_world, outbox(k)%request, ierr)
  end do
  do k = 1, 2
    call mpi_wait(inbox(k)%request, mpi_status_ignore, ierr)
    call mpi_wait(outbox(k)%request, mpi_status_ignore, ierr)
  end do
  y(3:5) = inbox(1)%values - 2*inbox(2)%values
  partner = merge(0, mpi_proc_null, x(1) > 0)
  requests = mpi_request_null
  if (partner /= mpi_proc_null) call mpi_irecv(y(6), 3, mpi_real8, partner, 7, mpi_comm_world, requests(1), ierr)
  call mpi_isend(x(8), 3, mpi_real8, partner, 7, mpi_comm_world, requests(2), ierr)
  call mpi_waitall(2, requests, mpi_statuses_ignore, ierr)
  call mpi_sendrecv(x(11), 2, mpi_real8, partner, 8, y(9), 2, mpi_real8, partner, 8, mpi_comm_world, &
                    mpi_status_ignore, ierr)
end subroutine
