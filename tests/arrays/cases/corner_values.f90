! The length of an array with no strings, a pointer copied from one with no target, and bit positions out of range.
subroutine probe(n, x, y)
  implicit none
  integer, intent(in) :: n
  real(8), intent(in) :: x(n)
  real(8), intent(out) :: y(n)
  type holder
    real(8), pointer :: values(:) => null()
  end type holder
  type(holder) :: h
  real(8), pointer :: nothing(:)
  character(:), allocatable :: names(:), moved(:)
  allocate (character(n - 5) :: names(0))
  call move_alloc(names, moved)
  nullify (nothing)
  h%values => nothing
  y = x*len(moved) + merge(1, 2, associated(h%values))
  y(1) = y(1) + maskl(n + 51) + ibset(n, -n) + ibclr(n, n + 22)
end subroutine probe
