! A counter that is read after its loop is set there, and a bound that the loop changes is held.
subroutine s(n, k)
  do k = 1, n
    n = n + k
  end do
end
! ----
!  subroutine s(n, k)
!    integer :: n
!    integer :: k
!-   loop: do k = 1, n
!-     n = n + k
!-   end do
!+   integer :: last_
!+   integer :: k_
!+   last_ = n
!+   completed: block
!+     loop: do k_ = 1, last_
!+       n = n + k_
!+     end do
!+     k = max(last_, 0) + 1
!+   end block
!  end subroutine
