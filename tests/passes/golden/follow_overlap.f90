! A sure overlap gets a copy of the callee that works on the array itself; a possible one gets a check.
subroutine s(a, k)
  real :: a(9)
  call copy(a(1:4), a(2:5))
  call copy(a(1:4), a(k:k + 3))
end
subroutine copy(from, to)
  real :: from(4), to(4)
  do i = 1, 4
    to(i) = from(i)
  end do
end
! ----
!  subroutine s(a, k)
!    real :: a(9)
!    integer :: k
!-   call copy(a(1:4), a(2:5))
!+   call copy~overlap0(a(1:4), a(2:5), a, 1)
!+   if (k + 2 >= 0 .and. 4 - k >= 0) error stop 'copy gets overlapping parts of one array as from and to, and changes it'
!    call copy(a(1:4), a(k:k + 3))
!  end subroutine
!+ subroutine copy~overlap0(from, to, a, from_first)
!+   real :: from(4)
!+   real :: to(4)
!+   real :: a(:)
!+   integer :: from_first
!+   integer :: i
!+   loop: do i = 1, 4
!+     a(from_first + i) = a(from_first + i - 1)
!+   end do
!+ end subroutine
