! lake_state_1.npz is this model after start(2) and one step.
module lake
  type layer
    real(8), allocatable :: heat(:, :)
    character(8) :: name = 'none'
    real :: mix(2, 3) = 0
  end type
  type(layer), allocatable :: layers(:, :)
  type(layer) :: top
  integer :: n = 0, steps = 0
  logical :: frozen = .false.
  complex(8) :: wave = (1, -2)
  real(8), allocatable :: depth(:, :), unused(:)
  character(12) :: message = 'calm', tags(2) = ['a', 'b']
  character(:), allocatable :: title
contains
  subroutine start(m)
    integer, intent(in) :: m
    integer :: i
    n = m
    allocate (layers(n, 3), depth(0:n, 2))
    depth = reshape([(i/3d0, i = 1, 2*n + 2)], [n + 1, 2])
    allocate (layers(1, 2)%heat(2, 3), layers(2, 3)%heat(1, 4), top%heat(2, 1))
    layers(1, 2)%heat = reshape([(i, i = 1, 6)], [2, 3])
    layers(2, 3)%heat = -0d0
    layers(2, 1)%name = 'b'//char(195)//char(169)//char(255)
    layers(2, 1)%mix(1, 3) = 7
    top%heat = 3
    title = 'lake  '
    if (allocated(unused)) wave = 0
    tags(2) = 'deep'
  end subroutine
  subroutine step(t, total)
    real(8), intent(in) :: t
    real(8), intent(out) :: total
    real(8) :: work(n)
    steps = steps + 1
    frozen = t < 0
    if (frozen) message = 'ice'
    work = depth(1:n, 2)
    depth(0, 1) = depth(0, 1) + t
    total = sum(work) + depth(0, 1) + top%heat(2, 1) + layers(1, 2)%heat(2, 1) + layers(2, 1)%mix(1, 3) + real(wave)
  end subroutine
end module
