! An empty branch, a loop whose test comes first, and a check that another has made already.
subroutine s(n, k, on, x, y)
  real(8) :: x(n), y(n)
  logical :: on
  if (on) then
  else
    x = 0
  end if
  j = n
  do while (j > 3)
    j = j/2
  end do
  k = min(k, n)
  if (x(1) == 0 .and. y(k) <= x(k)) x(1) = j
end
! ----
!  function s(n: integer4, k: traced integer4, on: logical4, x: traced real8[dim1], y: traced real8[dim1])
!    if not(on)
!      store x: traced real8[dim1] = 0.0
!    j: integer4 = n
!-   while True
!-     if (j <= 3)
!-       break
!+   while (j > 3)
!      j: integer4 = ft.idiv(j, 2)
!    k: traced integer4 = ft.min(k, n)
!    ft.fail_if(((x[0] or any == 0.0) and (k < 1)), 'straighten_control.f90:14: a subscript of y is out of range')
!    ft.fail_if(((x[0] or any == 0.0) and (k > n)), 'straighten_control.f90:14: a subscript of y is out of range')
!-   ft.fail_if(((x[0] or any == 0.0) and (k < 1)), 'straighten_control.f90:14: a subscript of x is out of range')
!-   ft.fail_if(((x[0] or any == 0.0) and (k > n)), 'straighten_control.f90:14: a subscript of x is out of range')
!    x_zero_and_y_up_to_x: traced logical4 = ((x[0] == 0.0) and (y[(k - 1)] or any <= x[(k - 1)] or any))
!    store x[0]: traced real8 = real8(j) where x_zero_and_y_up_to_x
!    return tuple(k, x)
