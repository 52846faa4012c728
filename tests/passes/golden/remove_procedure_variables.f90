! The argument becomes a number, and its call an IF over what it may be.
subroutine s(x)
  external up, down
  call apply(up, x)
  call apply(down, x)
end
subroutine apply(f, x)
  external f
  call f(x)
end
subroutine up(x)
  x = x + 1
end
subroutine down(x)
  x = x - 1
end
! ----
!  subroutine s(x)
!    real :: x
!-   call apply(up, x)
!-   call apply(down, x)
!+   call apply(1, x)
!+   call apply(2, x)
!  end subroutine
!  subroutine apply(f, x)
!-   procedure :: f
!+   integer :: f
!    real :: x
!-   call f(x)
!+   if (f == 1) then
!+     call up(x)
!+   else if (f == 2) then
!+     call down(x)
!+   else
!+     error stop 'fgpt: this call has no procedure to call'
!+   end if
!  end subroutine
