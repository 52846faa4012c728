! LEN of an array of strings that has no elements.
module notes
  character(:), allocatable :: kept(:)
end module
subroutine probe(n, x, y)
  use notes
  integer, intent(in) :: n
  real(8), intent(in) :: x(n)
  real(8), intent(out) :: y(n)
  character(5) :: names(3)
  character(:), allocatable :: a(:), b(:), c(:), d(:)
  y = x
  names = ['alpha', 'beta ', 'gamma']
  a = names(1:n - 12)
  b = a // 'xy'
  d = adjustl(names // 'z')
  kept = d(2:n - 12)
  y(2:4) = [len(a), len(b), len(kept)]
  y(6) = width(names(1:n - 12)(2:4))
  c = pack(names, names == 'none')
  y(7) = len(c) + size(c)
contains
  integer function width(list)
    character(*) :: list(:)
    width = len(list)
  end function
end subroutine
