! Each kind of call of the nf90 interface, with the failures that programs test for. Its output is compared.
module modern
  use netcdf
  implicit none
contains
  subroutine say(what, status)
    character(*), intent(in) :: what
    integer, intent(in) :: status
    print '(a, 1x, i0, 1x, a)', what, status, trim(nf90_strerror(status))
  end subroutine

  subroutine run()
    call store('classic.nc', nf90_clobber)
    call load('classic.nc')
    call store('new.nc', ior(nf90_netcdf4, nf90_clobber))
    call load('new.nc')
  end subroutine

  subroutine store(path, mode)
    character(*), intent(in) :: path
    integer, intent(in) :: mode
    integer :: file, other, x, y, t, s, ids(6), old, i, k
    real(8) :: field(4, 3)
    character(5) :: names(3)
    field = reshape([(1.5d0*i, i = 1, 12)], [4, 3])
    names = ['one  ', 'two  ', 'three']
    other = 7
    call say('create', nf90_create(path//'   ', mode, file))
    call say('exists', nf90_create('classic.nc', nf90_noclobber, other))
    call say('fill', nf90_set_fill(file, nf90_fill, old))
    call say('x', nf90_def_dim(file, 'x', 4, x))
    call say('y', nf90_def_dim(file, 'y', 3, y))
    call say('t', nf90_def_dim(file, 'time', nf90_unlimited, t))
    call say('s', nf90_def_dim(ncid=file, name='letters', len=5, dimid=s))
    call say('x again', nf90_def_dim(file, 'x', 4, k))
    print *, file, other, old, x, y, t, s
    call say('field', nf90_def_var(file, 'field', nf90_float, [x, y, t], ids(1)))
    call say('packed', nf90_def_var(file, 'packed', nf90_short, x, ids(2)))
    call say('scalar', nf90_def_var(file, 'scalar', nf90_double, ids(3)))
    call say('names', nf90_def_var(file, 'names', nf90_char, [s, y], ids(4)))
    if (mode /= nf90_clobber) then
      call say('small', nf90_def_var(file, 'gaps', nf90_int, [x, y], ids(5), chunksizes=[2, 3], deflate_level=2))
      call say('deflate', nf90_def_var_deflate(file, ids(1), 1, 1, 3))
      call say('chunks', nf90_def_var_chunking(file, ids(1), nf90_chunked, [4, 3, 1]))
      call say('fill', nf90_def_var_fill(file, ids(5), 0, -5))
      call say('group', nf90_def_grp(file, 'inner', other))
      print *, other
    else
      call say('gaps', nf90_def_var(file, 'gaps', nf90_int, dimids=[x, y], varid=ids(5)))
    end if
    call say('no dim', nf90_def_var(file, 'bad', nf90_int, [x, 9], ids(6)))
    print *, ids(:5)
    call say('text', nf90_put_att(file, nf90_global, 'title', 'a test   '))
    call say('scale', nf90_put_att(file, ids(2), 'scale_factor', 0.5))
    call say('missing', nf90_put_att(file, ids(2), '_FillValue', 3_2))
    call say('range', nf90_put_att(file, ids(1), 'valid_range', [-1d0, 1d300]))
    call say('number', nf90_put_att(file, ids(1), 'old', 12))
    call say('rename', nf90_rename_att(file, ids(1), 'old', 'number'))
    call say('copy', nf90_copy_att(file, ids(1), 'number', file, ids(3)))
    call say('copy', nf90_copy_att(file, ids(1), 'number', file, nf90_global))
    call say('delete', nf90_del_att(file, ids(3), 'number'))
    call say('too early', nf90_put_var(file, ids(3), 1.0))
    call say('enddef', nf90_enddef(file))
    call say('too late', nf90_def_dim(file, 'z', 1, k))
    do k = 1, 2
      call say('record', nf90_put_var(file, ids(1), field + k, start=[1, 1, k]))
    end do
    call say('element', nf90_put_var(file, ids(1), -7, [2, 3, 2]))
    call say('overflow', nf90_put_var(file, ids(2), [1.9, -2.9, 3., 4e6]))
    call say('last', nf90_put_var(file, ids(2), 4_1, [4]))
    call say('scalar', nf90_put_var(file, ids(3), 0.1))
    call say('names', nf90_put_var(file, ids(4), names))
    call say('stride', nf90_put_var(file, ids(5), [5_8, 6_8], [1, 2], [2, 1], [2, 1]))
    call say('edge', nf90_put_var(file, ids(5), field, [2, 1]))
    call say('letters', nf90_put_var(file, ids(5), 'ab'))
    call say('sync', nf90_sync(file))
    call say('redef', nf90_redef(file))
    call say('rename', nf90_rename_var(file, ids(5), 'holes'))
    call say('rename', nf90_rename_dim(file, y, 'row'))
    call say('enddef', nf90_enddef(file, h_minfree=100))
    call say('close', nf90_close(file))
    call say('closed', nf90_close(file))
  end subroutine

  subroutine load(path)
    character(*), intent(in) :: path
    integer :: file, id, counts(5), dimids(5), type, rank, length, i, whole(4, 3)
    integer(1) :: tiny(2)
    character(12) :: name
    character(5) :: names(3)
    real :: flipped(3, 4), one
    real(8) :: part(2, 2), range(3), wide(6, 3), total
    real(8), allocatable :: record(:, :, :)
    file = 7
    id = 7
    call say('absent', nf90_open('absent.nc', nf90_nowrite, file))
    print *, file
    if (nf90_open(path, nf90_nowrite, file) /= nf90_noerr) stop 1
    call say('inquire', nf90_inquire(file, counts(1), counts(2), counts(3), counts(4), counts(5)))
    call say('inquire', nf90_inquire(file, unlimitedDimId=i))
    print *, counts, i
    do i = 1, counts(2)
      dimids = -9
      call say('variable', nf90_inquire_variable(file, i, name, type, rank, dimids, length))
      print *, name, type, rank, dimids(:rank), length
    end do
    call say('no variable', nf90_inq_varid(file, 'nothing', id))
    print *, id
    call say('no dimension', nf90_inq_dimid(file, 'nothing', id))
    print *, id
    call say('no group', nf90_inq_ncid(file, 'inner', id))
    call say('dimid', nf90_inq_dimid(file, 'time', id))
    call say('dimension', nf90_inquire_dimension(file, id, len=length))
    call say('dimension', nf90_inquire_dimension(file, 2, name))
    print *, id, length, name
    allocate (record(4, 3, length))
    call say('varid', nf90_inq_varid(file, 'field', id))
    call say('all', nf90_get_var(file, id, record))
    print *, record
    call say('block', nf90_get_var(file, id, part, start=[2, 2, 2]))
    print *, part
    call say('stride', nf90_get_var(file, id, part, stride=[3, 2]))
    print *, part
    call say('map', nf90_get_var(file, id, flipped, count=[4, 3], map=[3, 1]))
    print *, flipped
    wide = 0
    call say('in sequence', nf90_get_var(file, id, wide, count=[4, 3, 1]))
    print *, wide
    call say('section', nf90_get_var(file, id, wide(2:5, :)))
    print *, wide
    call say('too large', nf90_get_var(file, id, wide))
    call say('no record', nf90_get_var(file, id, part, start=[1, 1, 4]))
    call say('element', nf90_get_var(file, id, one, [2, 3, 2]))
    call say('truncated', nf90_get_var(file, id, whole))
    print *, one, whole
    call say('not scaled', nf90_get_var(file, 2, wide(:4, 1)))
    call say('scalar', nf90_get_var(file, 3, total))
    call say('names', nf90_get_var(file, 4, names))
    call say('name', nf90_get_var(file, 4, name, [2, 3], [3, 1]))
    call say('not numbers', nf90_get_var(file, 4, part))
    call say('not masked', nf90_get_var(file, 5, whole))
    print *, wide(:4, 1), total, names, name, '|', whole
    call say('too long', nf90_get_var(file, 4, name))
    call say('too few', nf90_inquire_variable(file, id, dimids=dimids(:2)))
    print *, name, '|'
    range = 9
    call say('attribute', nf90_inquire_attribute(file, id, 'valid_range', type, length, i))
    call say('attname', nf90_inq_attname(file, id, 2, name))
    call say('range', nf90_get_att(file, id, 'valid_range', range))
    print *, type, length, i, name, range
    call say('too wide', nf90_get_att(file, id, 'valid_range', tiny))
    call say('scale', nf90_get_att(file, 2, 'scale_factor', total))
    call say('title', nf90_get_att(file, nf90_global, 'title', name))
    print *, total, name, '|', tiny(1)
    call say('no title', nf90_get_att(file, id, 'title', name))
    print *, name, '|'
    call say('not text', nf90_get_att(file, id, 'number', name))
    call say('read only', nf90_put_var(file, 3, 1d0))
    call say('close', nf90_close(file))
    print *, nf90_fill_real, nf90_fill_double, nf90_fill_int, nf90_fill_short, nf90_fill_byte, nf90_max_name
  end subroutine
end module
