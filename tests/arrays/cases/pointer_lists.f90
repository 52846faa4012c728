! Memory that no one pointer owns: a list, a registry of arrays, a buffer that grows, and records that are copied.
module catalogue
  implicit none
  type node
    character(8) :: name = ''
    real(8) :: weight = 1
    real(8), pointer :: values(:) => null()
    type(node), pointer :: next => null()
  end type node
  type handle
    real(8), pointer :: v(:)
  end type handle
  type(node), pointer :: head => null()
  real(8), pointer :: history(:) => null()
  type(handle) :: old, new
contains
  function fresh(low, high) result(p)
    integer, intent(in) :: low, high
    real(8), pointer :: p(:)
    allocate (p(low:high))
    p = 0.25d0*high
  end function fresh
  subroutine push(name, low)
    character(*), intent(in) :: name
    integer, intent(in) :: low
    type(node), pointer :: made
    allocate (made)
    made%name = name
    made%weight = made%weight + low
    made%values => fresh(low, low + 11)
    made%next => head
    head => made
  end subroutine push
  subroutine drop(name)
    character(*), intent(in) :: name
    type(node), pointer :: at, before
    nullify (before)
    at => head
    do while (at%name /= name)
      before => at
      at => at%next
    end do
    if (associated(at, head)) then
      head => at%next
    else
      before%next => at%next
    end if
    deallocate (at%values)
    deallocate (at)
  end subroutine drop
  subroutine find(name, values)
    character(*), intent(in) :: name
    real(8), pointer :: values(:)
    type(node), pointer :: at
    values => null()
    at => head
    do while (associated(at))
      if (at%name == name) values => at%values
      at => at%next
    end do
  end subroutine find
  subroutine skip(p, other)
    real(8), pointer :: p(:), other(:)
    if (associated(p, other)) p => p(2:)
  end subroutine skip
  subroutine grow()
    real(8), pointer :: kept(:)
    kept => history
    allocate (history(2*size(kept)))
    history = 7
    history(:size(kept)) = kept
    deallocate (kept)
  end subroutine grow
end module catalogue
subroutine setup()
  use catalogue
  implicit none
  real(8), pointer :: own(:)
  integer :: k
  allocate (own(3))
  call skip(own, own)
  do k = 1, 4 + size(own)
    call push(achar(96 + k), k - 2)
  end do
  call drop('f')
  call drop('c')
  call push('g', 0)
  allocate (history(3), old%v(12), new%v(12))
  history = [1, 2, 3]
  call grow()
  call grow()
  old%v = 1
  new%v = 2
end subroutine setup
subroutine probe(n, x, y)
  use catalogue
  implicit none
  integer, intent(in) :: n
  real(8), intent(in) :: x(n)
  real(8), intent(out) :: y(n)
  real(8), pointer :: a(:), c(:), g(:)
  type(handle) :: spare
  call find('a', a)
  call find('c', c)
  call find('g', g)
  a(-1) = a(-1) + x(1)
  g = g*0.5d0 + sin(x)*head%next%weight
  new%v = old%v*0.5d0 + x**2
  spare = old
  old = new
  new = spare
  y = a + g*lbound(a, 1) + history + old%v - 3*new%v + merge(100, 0, associated(c))
end subroutine probe
! slow: yes
