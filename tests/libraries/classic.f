c     The older interface, through its header and as plain externals.
      subroutine run()
      implicit none
      include 'netcdf.inc'
      integer f, d(3), v, w, c, s(20), i, j, k, n(5), start(3), kount(3)
      real*8 a(4, 3, 2), b(4, 3, 2), x
      real r(3)
      integer*2 h(4)
      character*8 name
      data start /1, 1, 1/, kount /4, 3, 1/
      a = reshape([(0.5d0*i, i = 1, 24)], [4, 3, 2])
      b = -1
      s(1) = nf_create('classic.nc', nf_clobber, f)
      s(2) = nf_def_dim(f, 'x', 4, d(1))
      s(3) = nf_def_dim(f, 'y', 3, d(2))
      s(4) = nf_def_dim(f, 't', nf_unlimited, d(3))
      s(5) = nf_def_var(f, 'a', nf_real, 3, d, v)
      s(6) = nf_def_var(f, 'time', nf_double, 1, d(3), w)
      s(7) = nf_def_var(f, 'word', nf_char, 1, d(1), c)
      s(8) = nf_put_att_text(f, v, 'units', 3, 'm/s and more')
      s(9) = nf_put_att_double(f, v, 'range', nf_float, 2, a(2, 2, 1))
      s(10) = nf_put_att_int(f, nf_global, 'one', nf_short, 1, 7)
      s(11) = nf_enddef(f)
      do k = 1, 2
        start(3) = k
        s(11 + k) = nf_put_vara_double(f, v, start, kount, a(1, 1, k))
        s(13 + k) = nf_put_vara_int(f, w, k, 1, 10*k)
      end do
      s(16) = nf_put_var1_real(f, v, [2, 2, 2], 99.5)
      s(17) = nf_put_var_text(f, c, 'abcd')
      s(18) = nf_close(f)
      print *, s(:18), d, v, w
      s(1) = nf_open('classic.nc', nf_nowrite, f)
      s(2) = nf_inq(f, n(1), n(2), n(3), n(4))
      s(3) = nf_inq_dimlen(f, n(4), n(5))
      s(4) = nf_inq_var(f, v, name, i, j, d, k)
      print *, n, name, i, j, d, k
      s(5) = nf_inq_vardimid(f, w, d(2))
      s(6) = nf_inq_attlen(f, v, 'range', i)
      s(7) = nf_get_att_real(f, v, 'range', r(2))
      s(8) = nf_get_att_text(f, v, 'units', name)
      print *, d, i, r(2:), name
      s(9) = nf_get_vara_double(f, v, start, [2, 2, 1], b(3, 3, 1))
      print *, b
      s(10) = nf_get_var_double(f, v, b)
      s(11) = nf_get_var1_double(f, w, 2, x)
      s(12) = nf_get_vars_int2(f, v, [1, 1, 1], [2, 2, 1], [2, 2, 1], h)
      s(13) = nf_get_var_text(f, c, name)
      s(14) = nf_get_vara_real(f, v, [1, 1, 1], [9, 9, 9], r)
      s(15) = nf_inq_varid(f, 'b', i)
      print *, b, x, h, name, s(:15), nf_strerror(s(15)), nf_fill_real
      i = nf_get_var1_text(f, c, 4, name)
      print *, name
      call finish(f)
      end

      subroutine finish(f)
      type handle
        integer id
      end type
      integer f, nf_close
      external nf_close
      type(handle) h
      h%id = f
      if (nf_close(h) .ne. 0 .or. nf_inq_nvars(f, n) .ne. -33) stop 2
      end
