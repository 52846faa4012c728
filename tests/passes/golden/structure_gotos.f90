! A jump back is a loop, a jump forward leaves a block, and one into the other branch opens the IF.
subroutine s(x)
10 x = x/2
  if (x > 1) go to 10
  if (x < 0) go to 20
  x = sqrt(x)
20 call other_branch(x)
end
subroutine other_branch(x)
  if (x > 1) then
    go to 30
  else
    x = -x
30  x = 2*x
  end if
end
! ----
!  subroutine s(x)
!    real :: x
!-   10 continue
!-   x = x/2.0
!-   if (x > 1.0) go to 10
!-   if (x < 0.0) go to 20
!-   x = sqrt(x)
!-   20 continue
!+   at_10: do
!+     x = x/2.0
!+     if (x > 1.0) cycle
!+     exit
!+   end do
!+   to_20: block
!+     if (x < 0.0) exit to_20
!+     x = sqrt(x)
!+   end block
!    call other_branch(x)
!  end subroutine
!  subroutine other_branch(x)
!    real :: x
!-   if (x > 1.0) then
!-     go to 30
!-   else
!-     x = -x
!-     30 continue
!+   to_1000001: block
!+     to_30: block
!+       to_1000000: block
!+         if (.not. x > 1.0) then
!+           exit to_1000000
!+         end if
!+         exit to_30
!+         exit to_1000001
!+       end block
!+       x = -x
!+     end block
!      x = 2.0*x
!-   end if
!+   end block
!  end subroutine
