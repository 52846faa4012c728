! Every kind of argument and state that the bridge carries. The main program prints all that the entries change.
module soil
  implicit none
  private
  public :: step, resize, depth_of, draw, report, layer, cell, set_rate, log_unit

  type layer
    real(8) :: heat(2, 3) = 1
    integer :: count = 0
  end type
  type cell
    real :: area = 2
    logical :: frozen = .false.
    character(4) :: name = 'none'
    type(layer) :: layers(0:1)
    real(8), allocatable :: roots(:)
  end type

  integer :: log_unit = 6, levels = 3
  real(8) :: rate = 0.5d0, total = 0
  real(8), allocatable :: depth(:)
  character(:), allocatable :: title

contains

  subroutine set_rate(value)
    real(8), intent(in) :: value
    rate = value
  end subroutine

  subroutine resize(n)
    integer, intent(in) :: n
    integer :: k
    if (allocated(depth)) deallocate (depth)
    allocate (depth(0:n))
    depth = [(0.25d0*k, k=0, n)]
    title = repeat('ab', n)
  end subroutine

  ! The main program calls it too, so its SAVE variable passes to and fro.
  integer function draw()
    integer, save :: seed = 7
    seed = mod(5*seed + 3, 101)
    draw = seed
  end function

  pure function depth_of(k) result(z)
    integer, value :: k
    real(8) :: z(2)
    z = [depth(k), -depth(k)]
  end function

  subroutine step(n, t, a, b, cells, wet, part, word, wave, scale, extra)
    integer, intent(in) :: n
    real(8), intent(inout) :: t(n, levels), a(:), b(:)
    type(cell), intent(inout) :: cells(:, :)
    logical, intent(inout) :: wet(n)
    real(8), intent(out) :: part(n)
    character(*), intent(out) :: word
    complex(8), intent(inout) :: wave
    real(8), intent(in), optional :: scale
    real(8), intent(out), optional :: extra
    real(8) :: old(size(a)), gain
    integer, save :: calls = 0
    integer :: i, j
    common /clock/ gain
    calls = calls + 1
    if (t(1, 1) < -100) error stop 'too cold'
    if (t(1, 1) > 1000) stop 3
    t = t*rate + depth(1) + draw()
    if (present(scale)) t = t*scale
    if (present(extra)) extra = calls
    old = a
    a = b
    b = old
    wet = .not. wet
    part(2) = t(2, 3)  ! gfortran leaves the other elements as they were
    word = 'dry'
    if (wet(1)) word = 'wet'
    wave = wave*(0, 1)
    do j = 1, size(cells, 2)
      do i = 1, size(cells, 1)
        cells(i, j)%area = cells(i, j)%area + i + 10*j
        cells(i, j)%frozen = i > j
        cells(i, j)%layers(1)%heat(2, 1) = cells(i, j)%layers(0)%heat(1, 3) + i - j
      end do
    end do
    cells(1, 2)%roots = [cells(1, 2)%roots, 2d0]
    gain = gain + 1
    total = total + t(1, 2)
    write (log_unit, '(a, i2)') 'step', calls
  end subroutine

  subroutine report()
    print *, total, lbound(depth), depth, title
  end subroutine

end module

program main
  use soil
  implicit none
  real(8) :: t(2, 3), pairs(4, 2), part(2), extra, gain
  type(cell) :: cells(4, 3)
  logical :: wet(2) = [.true., .false.]
  character(8) :: word, start
  complex(8) :: wave = (1, 2)
  integer :: i, j, k
  common /clock/ gain
  call get_command_argument(1, start)
  gain = 10
  t = reshape([(i, i=1, 6)], shape(t))
  if (start /= '') read (start, *) t(1, 1)
  pairs = reshape([(i, i=1, 8)], shape(pairs))
  part = -1
  extra = 0
  cells(1, 2)%roots = [1d0]
  cells(3, 2)%layers(0)%heat(1, 3) = 9
  do k = 1, 3
    call resize(1 + k/3)
    if (k == 2) then
      open (newunit=log_unit, file='log.txt')
      write (log_unit, '(a)') 'before'
      call set_rate(0.25d0)
      print *, draw()
      call step(2, t, pairs(1, :), pairs(3, 2:1:-1), cells(1:3:2, :), wet, part, word, wave, 2d0, extra)
    else
      call step(2, t, pairs(1, :), pairs(3, 2:1:-1), cells(1:3:2, :), wet, part, word, wave)
    end if
    print *, t, pairs, wet, part, word, wave, extra, gain, depth_of(1), cells(1, 2)%roots
    print *, ((cells(i, j)%area, cells(i, j)%frozen, cells(i, j)%name, cells(i, j)%layers, i=1, 4), j=1, 3)
    call report()
  end do
  print *, draw()
end program
