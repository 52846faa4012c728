! A section that is read three times gets a name, for as long as its array stays the same.
subroutine s(n, x, y)
  real(8) :: x(n), y(n)
  y(2:) = x(2:)*x(2:) - x(:n - 1)
  x(2:) = x(2:) + 1
  y(2:) = y(2:) + x(2:)
end
! ----
!  function s(n: integer4, x: traced real8[dim1], y: traced real8[dim1])
!-   store y[1:]: traced real8[dim1] = ((x[1:] * x[1:]) - x[:-1])
!-   store x[1:]: traced real8[dim1] = (x[1:] + 1.0)
!+   x_part: traced real8[dim1] = x[1:]
!+   store y[1:]: traced real8[dim1] = ((x_part * x_part) - x[:-1])
!+   store x[1:]: traced real8[dim1] = (x_part + 1.0)
!    store y[1:]: traced real8[dim1] = (y[1:] + x[1:])
!    return tuple(x, y)
