! Past 30 levels, branches stand side by side.
subroutine s(n, x)
  real(8) :: x(n)
  if (n > 0) then; if (n > 1) then; if (n > 2) then; if (n > 3) then
  if (n > 4) then; if (n > 5) then; if (n > 6) then; if (n > 7) then
  if (n > 8) then; if (n > 9) then; if (n > 10) then; if (n > 11) then
  if (n > 12) then; if (n > 13) then; if (n > 14) then; if (n > 15) then
  if (n > 16) then; if (n > 17) then; if (n > 18) then; if (n > 19) then
  if (n > 20) then; if (n > 21) then; if (n > 22) then; if (n > 23) then
  if (n > 24) then; if (n > 25) then; if (n > 26) then; if (n > 27) then
  if (n > 28) then; if (n > 29) then; if (n > 30) then; if (n > 31) then
    x = 0
  end if; end if; end if; end if; end if; end if; end if; end if
  end if; end if; end if; end if; end if; end if; end if; end if
  end if; end if; end if; end if; end if; end if; end if; end if
  end if; end if; end if; end if; end if; end if; end if; end if
end
! ----
!  function s(n: integer4, x: traced real8[dim1])
!-   if (n > 0)
!-     if (n > 1)
!-       if (n > 2)
!-         if (n > 3)
!-           if (n > 4)
!-             if (n > 5)
!-               if (n > 6)
!-                 if (n > 7)
!-                   if (n > 8)
!-                     if (n > 9)
!-                       if (n > 10)
!-                         if (n > 11)
!-                           if (n > 12)
!-                             if (n > 13)
!-                               if (n > 14)
!-                                 if (n > 15)
!-                                   if (n > 16)
!-                                     if (n > 17)
!-                                       if (n > 18)
!-                                         if (n > 19)
!-                                           if (n > 20)
!-                                             if (n > 21)
!-                                               if (n > 22)
!-                                                 if (n > 23)
!-                                                   if (n > 24)
!-                                                     if (n > 25)
!-                                                       if (n > 26)
!-                                                         if (n > 27)
!-                                                           if (n > 28)
!-                                                             if (n > 29)
!-                                                               if (n > 30)
!-                                                                 if (n > 31)
!-                                                                   store x: traced real8[dim1] = 0.0
!+   taken: logical4 = (n > 0)
!+   taken: logical4 = (taken and (n > 1))
!+   taken: logical4 = (taken and (n > 2))
!+   taken: logical4 = (taken and (n > 3))
!+   taken: logical4 = (taken and (n > 4))
!+   taken: logical4 = (taken and (n > 5))
!+   taken: logical4 = (taken and (n > 6))
!+   taken: logical4 = (taken and (n > 7))
!+   taken: logical4 = (taken and (n > 8))
!+   taken: logical4 = (taken and (n > 9))
!+   taken: logical4 = (taken and (n > 10))
!+   taken: logical4 = (taken and (n > 11))
!+   taken: logical4 = (taken and (n > 12))
!+   taken: logical4 = (taken and (n > 13))
!+   taken: logical4 = (taken and (n > 14))
!+   taken: logical4 = (taken and (n > 15))
!+   taken: logical4 = (taken and (n > 16))
!+   taken: logical4 = (taken and (n > 17))
!+   taken: logical4 = (taken and (n > 18))
!+   taken: logical4 = (taken and (n > 19))
!+   taken: logical4 = (taken and (n > 20))
!+   taken: logical4 = (taken and (n > 21))
!+   taken: logical4 = (taken and (n > 22))
!+   taken: logical4 = (taken and (n > 23))
!+   taken: logical4 = (taken and (n > 24))
!+   taken: logical4 = (taken and (n > 25))
!+   taken: logical4 = (taken and (n > 26))
!+   taken: logical4 = (taken and (n > 27))
!+   taken: logical4 = (taken and (n > 28))
!+   taken: logical4 = (taken and (n > 29))
!+   taken: logical4 = (taken and (n > 30))
!+   taken: logical4 = (taken and (n > 31))
!+   if taken
!+     store x: traced real8[dim1] = 0.0
!    return x
