! Strings that the data chooses, through each intrinsic. Every character shows in the result.
! smooth: no
! slow: yes
module words
  implicit none
  character(len=12) :: last = 'none'
  character(len=6), parameter :: names(3) = ['ice   ', ' snow ', 'rain,x']
  type note
    character(len=10) :: why = 'unset'
  end type
contains
  pure function digest(s) result(h)
    character(*), intent(in) :: s
    integer :: h, k
    h = len(s)
    do k = 1, len(s)
      h = mod(31*h + ichar(s(k:k)), 10007)
    end do
  end function
  function upper(s) result(u)
    character(*), intent(in) :: s
    character(len=len(s)) :: u
    integer :: k
    u = s
    do k = 1, len(s)
      if (lge(s(k:k), 'a') .and. lle(s(k:k), 'z')) u(k:k) = achar(iachar(s(k:k)) - 32)
    end do
  end function
  function label(v) result(s)
    real(8), intent(in) :: v
    character(:), allocatable :: s
    s = 'low'
    if (v > 0) s = 'quite high '
  end function
  subroutine fill(s)
    character(*), intent(out) :: s
    s = 'abcd'
  end subroutine
end module

subroutine probe(n, x, y)
  use words
  implicit none
  integer, intent(in) :: n
  real(8), intent(in) :: x(n)
  real(8), intent(out) :: y(n)
  character(len=20) :: s, t
  character(len=7) :: each(n), pair(2)
  character(:), allocatable :: list
  type(note) :: notes(n)
  integer :: i, k
  do i = 1, n
    k = 1 + mod(int(abs(10*x(i))), 3)
    s = names(k)
    if (x(i) > 1) s = trim(s)//'-'//label(x(i) - 2)//'|'
    if (x(i) < -1) write (s, '(a,i0,f6.2)') trim(names(k)), i, x(i)
    s(len_trim(s) + 1:) = '!'
    t = adjustr(s)
    if (x(i) < 0) call fill(t(k:2*k))
    y(i) = digest(s) + digest(t) + digest(adjustl(s(:k + 3))) + digest(upper(trim(s))) + len(label(x(i)))
    y(i) = y(i) + index(s, 'i') + 2*index(s, trim(names(2)(2:k + 1)), back=.true.) + 3*scan(s, ',-') + 4*verify(s, ' is')
    if (s < names(1) .or. s >= 'rain,x!') y(i) = -y(i)
    select case (trim(names(k)))
    case ('ice')
      each(i) = repeat('ab', k + int(abs(x(i))))
    case default
      each(i) = merge('yes', 'no ', x(i) > 0)
      notes(i)%why = s
    end select
  end do
  list = ''
  do i = 1, n
    if (x(i) > 0.7d0) then
      list = list//trim(each(i))//','
      write (last, *) i
    end if
  end do
  pair = [each(1), each(maxloc(x, 1))]
  each = cshift(each, 2)
  where (x > 2) each = 'top'
  y(1) = y(1) + digest(list) + digest(last) + digest(pair(2)) + count(each == 'no') + findloc(each, 'yes', 1)
  do i = 1, n
    y(i) = y(i) + x(i)*(digest(each(i)) + digest(notes(i)%why))
  end do
end subroutine
