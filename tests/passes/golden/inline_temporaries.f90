! A mask that one statement uses, and the opposite of another, need no name. Nor does a result that is only copied.
subroutine s(n, x, y)
  real(8) :: x(n), y(n, 2)
  do i = 1, n
    if (x(i) < 0) x(i) = 0
    if (x(i) > 1) then
      y(i, 1) = 1
    else
      y(i, 2) = 1
    end if
    call halve(x(i))
  end do
end
subroutine halve(v)
  real(8) :: v
  v = v/2
end
! ----
!  function s(n: integer4, x: traced real8[dim1], y: traced real8[dim2, dim1])
!-   x_negative: traced logical4[lane1] = (rename<lane1>(x) < 0.0)
!-   x: traced real8[dim1] = where(rename<dim1>(x_negative), 0.0, x)
!+   x: traced real8[dim1] = where(rename<dim1>((rename<lane1>(x) < 0.0)), 0.0, x)
!    x_high: traced logical4[lane1] = (rename<lane1>(x) > 1.0)
!    store y[0]: traced real8[lane1] = 1.0 where x_high
!-   x_low: traced logical4[lane1] = not(x_high)
!-   store y[1]: traced real8[lane1] = 1.0 where x_low
!-   new_v: traced real8[lane1] = halve(rename<lane1>(x))
!-   x: traced real8[dim1] = rename<dim1>(new_v)
!+   store y[1]: traced real8[lane1] = 1.0 where not(x_high)
!+   x: traced real8[dim1] = halve(rename<lane1>(x))
!    return tuple(x, y)
