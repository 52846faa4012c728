! IF and ELSE give one `where`, unless the first value is read in between.
subroutine s(n, x)
  real(8) :: x(n), a, b
  do i = 1, n
    if (x(i) > 0) then
      a = 2*x(i)
      b = 3*x(i)
    else
      b = x(i)/2
      a = b + 1
    end if
    if (x(i) > 1) b = b + a
    x(i) = a*b
  end do
end
! ----
!  function s(n: integer4, x: traced real8[dim1])
!    x_positive: traced logical4[lane1] = (rename<lane1>(x) > 0.0)
!-   a: traced real8[lane1] = (2.0 * rename<lane1>(x))
!-   b: traced real8[lane1] = (3.0 * rename<lane1>(x))
!-   b: traced real8[lane1] = where(not(x_positive), (rename<lane1>(x) / 2.0), b)
!-   a: traced real8[lane1] = where(not(x_positive), (b + 1.0), a)
!+   b: traced real8[lane1] = where(x_positive, (3.0 * rename<lane1>(x)), (rename<lane1>(x) / 2.0))
!+   a: traced real8[lane1] = where(x_positive, (2.0 * rename<lane1>(x)), (b + 1.0))
!    b: traced real8[lane1] = where((rename<lane1>(x) > 1.0), (b + a), b)
!    x: traced real8[dim1] = rename<dim1>((a * b))
!    return x
