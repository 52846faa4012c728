! The pointer becomes the number of its target, with the subscript that it had then.
subroutine s(a, b, k)
  real, target :: a(3, 4), b(3)
  real, pointer :: p(:)
  p => b
  if (k > 0) p => a(:, k)
  p(2) = 0
end
! ----
!  subroutine s(a, b, k)
!    real, target :: a(3, 4)
!    real, target :: b(3)
!    integer :: k
!-   real, pointer :: p(:)
!-   p => b
!+   integer :: p_target
!+   integer :: p_at
!+   p_target = 1
!    if (k > 0) then
!-     p => a(:, k)
!+     p_at = k
!+     p_target = 2
!    end if
!-   p(2) = 0.0
!+   if (p_target == 1) then
!+     b(2) = 0.0
!+   else
!+     a(2, p_at) = 0.0
!+   end if
!  end subroutine
