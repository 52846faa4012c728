! Pointers that leave the call which aims them: at its arguments, at their parts, and at a saved local.
module patches
  implicit none
  type patch
    real(8), pointer :: heat(:) => null()
    real(8) :: water(0:3, 2) = 1
  end type patch
  type output
    real(8), pointer :: field(:) => null()
  end type output
  type(patch), target :: land(2), ice
  type(output) :: outputs(5)
  integer :: count = 0
  real(8), pointer :: flat(:)
  real(8), target :: plane(3, 4)
contains
  subroutine register(field)
    real(8), pointer, intent(in) :: field(:)
    count = count + 1
    outputs(count)%field => field
  end subroutine register
  subroutine start(this, m)
    type(patch), intent(inout), target :: this
    integer, intent(in) :: m
    allocate (this%heat(0:m))
    this%heat = m
    call register(this%heat)
  end subroutine start
  function layer(this, k) result(p)
    type(patch), intent(in), target :: this
    integer, intent(in) :: k
    real(8), pointer :: p(:)
    p => this%water(:, k)
  end function layer
  subroutine keep(m, v)
    integer, intent(in) :: m
    real(8), target :: v(2:m)
    flat => v
  end subroutine keep
  subroutine counter(p)
    real(8), pointer :: p(:)
    real(8), target, save :: calls(2) = 0
    p => calls
  end subroutine counter
  real(8) function total(p, scale)
    real(8), pointer, intent(in) :: p(:)
    real(8), pointer, optional :: scale
    total = -1
    if (associated(p)) total = sum(p)*lbound(p, 1) + p(ubound(p, 1))
    if (present(scale)) total = total*scale
  end function total
  subroutine warm(this, by)
    type(patch), intent(inout), target :: this
    real(8), intent(in) :: by
    this%heat(1) = this%heat(1) + by
    outputs(2)%field(2) = outputs(2)%field(1)**2
    call cool(this)
  end subroutine warm
  subroutine cool(this)
    type(patch), intent(inout), target :: this
    this%heat(0) = this%heat(2) - outputs(1)%field(0)
  end subroutine cool
end module patches
subroutine setup()
  use patches
  implicit none
  call start(land(1), 2)
  call start(land(2), 3)
  call start(ice, 4)
  outputs(4)%field => layer(land(2), 2)
  plane = 0.5d0
  call keep(7, plane(1, 2))
end subroutine setup
subroutine probe(n, x, y)
  use patches
  implicit none
  integer, intent(in) :: n
  real(8), intent(in) :: x(n)
  real(8), intent(out) :: y(n)
  real(8), pointer :: p(:), q(:), none(:), s
  real(8), target :: work(n)
  type(output) :: view
  integer :: k
  land(2)%heat(0) = x(1)
  ice%heat = ice%heat*cos(x(2))
  call warm(land(2), x(5))
  p => layer(land(2), 2)
  p(2) = p(2) + x(3)**2
  flat(3:6) = flat(3:6)*x(4:7)
  call counter(q)
  q = q + 1
  y = 0
  do k = 1, 5
    y(k) = total(outputs(k)%field)
  end do
  work = x
  s => work(2)
  p => work
  do k = 1, 3
    p => p(2:)
    p(1) = p(1)*k + p(2)
  end do
  view = output(work(3:9:2))
  view%field(2) = 3*view%field(1)
  none => land(1)%heat
  y(6) = total(p, s) + total(work) + total(null())
  y(7) = sum(plane(:, 2)) + 2*sum(plane(:, 3)) + q(2) + sum(layer(ice, 1))
  y(8) = merge(1, 0, associated(none, outputs(1)%field)) + merge(2, 0, associated(none, outputs(2)%field))
  y = y + work
end subroutine probe
! slow: yes
