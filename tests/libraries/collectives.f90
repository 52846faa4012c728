! Collective calls, communicators and grids on one rank.
module world
  use mpi
  implicit none
  integer :: comm, rank, ranks, real_type
contains
  subroutine setup()
    integer :: ierr, provided
    logical :: started
    call mpi_initialized(started, ierr)
    if (.not. started) call mpi_init_thread(mpi_thread_funneled, provided, ierr)
    call mpi_initialized(started, ierr)
    if (.not. started .or. ierr /= mpi_success) call mpi_abort(mpi_comm_world, 3, ierr)
    call mpi_comm_dup(mpi_comm_world, comm, ierr)
    call mpi_comm_rank(comm, rank, ierr)
    call mpi_comm_size(comm, ranks, ierr)
    real_type = merge(mpi_real8, mpi_real4, kind(1d0) == 8)
  end subroutine
end module

subroutine probe(n, x, y)
  use world
  implicit none
  integer, intent(in) :: n
  real(8), intent(in) :: x(n)
  real(8), intent(out) :: y(n)
  real(8) :: part, total, grid(3, 4), flat(0:14), pair(2), best(2), stack(2, 3, 2), each(ranks), start
  complex(8) :: z(2), w(2)
  integer :: ierr, counts(1), places(1), k, none, cart, dims(2), coords(2), left, right, up, down, bytes
  logical :: any_large
  character(6) :: word, words(1), copy
  start = mpi_wtime()
  part = sum(x**2)
  call mpi_allreduce(part, total, 1, real_type, mpi_sum, comm, ierr)
  call mpi_bcast(total, 1, mpi_double_precision, 0, comm, ierr)
  call mpi_allreduce(mpi_in_place, total, 1, real_type, mpi_max, comm, ierr)
  call mpi_reduce(sin(x), y, n, mpi_double_precision, mpi_sum, 0, comm, ierr)
  call mpi_allgather(x(3)*x(4), 1, mpi_real8, each, 1, mpi_real8, comm, ierr)
  y = y + total*each(rank + 1)
  call mpi_scatter(x, 12, mpi_real8, grid, 12, mpi_real8, 0, comm, ierr)
  flat = 1
  counts = 5
  places = 3
  call mpi_gatherv(grid(2, 2), 5, mpi_real8, flat, counts, places, mpi_real8, 0, comm, ierr)
  stack = 2
  call mpi_scatterv(flat, counts, places, mpi_real8, stack(2, 2, 1), 5, mpi_real8, 0, comm, ierr)
  call mpi_alltoallv(x(2:8:2), [2], [1], mpi_real8, stack, [2], [9], mpi_real8, comm, ierr)
  call mpi_allgatherv(mpi_in_place, 0, mpi_datatype_null, flat, counts, places, mpi_real8, comm, ierr)
  call mpi_alltoall(grid(1, :), 16, mpi_byte, flat(12), 16, mpi_byte, comm, ierr)
  y = y + reshape(stack, [12])*flat(2:13)
  pair = [maxval(x), real(rank, 8)]
  call mpi_allreduce(pair, best, 1, mpi_2double_precision, mpi_maxloc, comm, ierr)
  z = cmplx(x(1:2), x(3:4), 8)
  call mpi_scan(z, w, 2, mpi_double_complex, mpi_sum, comm, ierr)
  call mpi_allreduce(any(x > 2.7), any_large, 1, mpi_logical, mpi_lor, comm, ierr)
  do k = 1, 4
    call mpi_allreduce(x(k)*y(k), y(k + 4), 1, mpi_real8, mpi_min, comm, ierr)
  end do
  word = 'abcdef'
  copy = ''
  call mpi_gather(word, 6, mpi_character, words, 6, mpi_character, 0, comm, ierr)
  call mpi_gather(word, 2, mpi_character, copy, 2, mpi_character, 0, comm, ierr)
  call mpi_comm_split(comm, mpi_undefined, 0, none, ierr)
  dims = 0
  call mpi_dims_create(ranks, 2, dims, ierr)
  call mpi_cart_create(comm, 2, dims, [.false., .true.], .true., cart, ierr)
  call mpi_cart_coords(cart, rank, 2, coords, ierr)
  call mpi_cart_shift(cart, 0, 1, left, right, ierr)
  call mpi_cart_shift(cart, 1, 1, down, up, ierr)
  call mpi_comm_free(cart, ierr)
  call mpi_type_size(real_type, bytes, ierr)
  call mpi_barrier(comm, ierr)
  y(1) = y(1) + best(1) + best(2) + aimag(w(1)*w(2)) + merge(1, 0, any_large) + bytes + sum(dims + coords) + ierr
  y(2) = y(2) + count([none, cart] == mpi_comm_null) + count([left, right] == mpi_proc_null) + up + down
  y(3) = y(3) + len_trim(copy) + index(words(1), 'f') + merge(1, 0, mpi_wtime() >= start)
end subroutine
