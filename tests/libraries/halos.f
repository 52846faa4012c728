c     Messages of one rank to itself, and those that are for others.
      subroutine setup()
      include 'mpif.h'
      common /ranks/ me, np, left, iright
      call mpi_init(ierr)
      call mpi_comm_rank(mpi_comm_world, me, ierr)
      call mpi_comm_size(mpi_comm_world, np, ierr)
      left = mod(me + np - 1, np)
      iright = mod(me + 1, np)
      end

      subroutine probe(n, x, y)
      implicit real*8 (a-h, o-z)
      include 'mpif.h'
      common /ranks/ me, np, left, iright
      dimension x(n), y(n), u(3, 0:5), v(0:13), out(2, 2), got(2, 2)
      integer req(4), st(mpi_status_size), sts(mpi_status_size, 4)
      integer w, t
      parameter (w = mpi_comm_world, t = mpi_double_precision)
      u = 7
      u(:, 1:4) = reshape(x**2, [3, 4])
      call mpi_sendrecv(u(1, 4), 3, t, iright, 5, u(1, 0), 3, t,
     &                  left, 5, w, st, ierr)
      call mpi_get_count(st, t, items, ierr)
      items = items + st(mpi_tag) + st(mpi_source)
      call mpi_sendrecv(u(:, 1), 3, t, mpi_proc_null, 6, u(:, 5), 3, t,
     &                  mpi_proc_null, 6, w, mpi_status_ignore, ierr)
      v(1:n) = sin(x)
      k = 0
      call mpi_irecv(v(k), 1, t, left, 1, w, req(1), ierr)
      k = n + 1
      call mpi_irecv(v(k), 1, t, iright, 2, w, req(2), ierr)
      call mpi_isend(v(1), 1, t, left, 2, w, req(3), ierr)
      call mpi_isend(v(n), 1, t, iright, 1, w, req(4), ierr)
      call mpi_waitall(4, req, sts, ierr)
      y = v(0:n - 1)*v(2:n + 1) + sts(mpi_tag, 2) + items
      if (req(3) .ne. mpi_request_null) y = 0
      out = reshape(x(1:4), [2, 2])
      do i = 1, 2
        call mpi_isend(out(1, i), 2, t, me, 10 + i, w, req(i), ierr)
      end do
      do i = 1, 2
        call mpi_recv(got(1, i), 2, t, mpi_any_source, 13 - i, w,
     &                st, ierr)
      end do
      call mpi_waitall(2, req, mpi_statuses_ignore, ierr)
      if (me .eq. 0) then
        do ip = 1, np - 1
          call mpi_recv(y, n, t, ip, 99, w, st, ierr)
        end do
      else
        call mpi_send(y, n, t, 0, 99, w, ierr)
      end if
      y(1:4) = y(1:4) + x(5)*reshape(got, [4]) + st(mpi_tag) + i
      y(5:7) = y(5:7) + u(:, 0)*u(:, 5)
      call relay(y(8), y(9), y(10))
      end

c     Messages with one tag arrive in the order in which they were sent.
      subroutine relay(a, b, c)
      real*8 a, b, c, first, second
      include 'mpif.h'
      integer r1, r2, st(mpi_status_size)
      do k = 1, 2
        call mpi_irecv(first, 1, mpi_real8, 0, mpi_any_tag,
     &                 mpi_comm_self, r1, mpi_e)
        call mpi_irecv(second, 1, mpi_real8, 0, 4, mpi_comm_self, r2, j)
        call mpi_send(a*b, 1, mpi_real8, 0, 4, mpi_comm_self, j)
        call mpi_send(b, 1, mpi_real8, 0, 4, mpi_comm_self, j)
        call mpi_wait(r2, st, j)
        call mpi_wait(r1, st, j)
        c = c + first - 2*second + st(mpi_tag) + mpi_e
      end do
      end
