! A loop that knows an array by one other shape works on a copy. A lone element is found in the array itself.
subroutine s(a)
  real, target :: a(6)
  real, pointer :: p(:, :)
  p(1:2, 1:3) => a
  p(2, 2) = a(1)
  do k = 1, 3
    p(1, k) = k
  end do
end
! ----
!  subroutine s(a)
!    real, target :: a(6)
!    integer :: p_target
!    integer :: k
!+   real, allocatable :: a_(:, :)
!    p_target = 1
!-   view(a, offset=0, shape=[2, 3])(2, 2) = a(1)
!+   a(4) = a(1)
!+   a_ = view(a, offset=0, shape=[2, 3])
!    loop: do k = 1, 3
!-     view(a, offset=0, shape=[2, 3])(1, k) = k
!+     a_(1, k) = k
!    end do
!+   a(1:min(size(a_), size(a))) = view(a_, offset=0, shape=[min(size(a_), size(a))])
!  end subroutine
