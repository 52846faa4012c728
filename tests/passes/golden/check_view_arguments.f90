! The callee gets a copy for the remapped pointer, so it must not change those elements under another name.
subroutine s(a, k)
  real, target :: a(6)
  real, pointer :: p(:, :)
  p(1:2, 1:2) => a
  call work(a(k), p)
contains
  subroutine work(x, b)
    real :: b(:, :)
    x = 1
    x = x + b(1, 1)
  end subroutine
end
! ----
!  subroutine s(a, k)
!    real, target :: a(6)
!    integer :: k
!    integer :: p_target
!    p_target = 1
!+   if (1 <= 4 .and. 1 <= k .and. k <= 4) error stop 'work gets overlapping targets as b and x. Pass a copy'
!    call work(a(k), view(a, offset=0, shape=[2, 2]))
!  end subroutine
