! A value that nothing reads goes, with all that only it needs. So does a counter that only stands for a slice.
subroutine s(n, x)
  real(8) :: x(n), spare(n), twice
  do i = 1, n
    twice = 2*x(i)
    spare(i) = twice
    x(i) = x(i) + 1
  end do
end
! ----
!  function s(n: integer4, x: traced real8[dim1])
!-   spare: traced real8[dim1] = broadcast<dim1>(real8(0.0), n)
!-   i: integer4[lane1] = np.arange(1, (n + 1), dtype=integer4)
!-   twice: traced real8[lane1] = (2.0 * rename<lane1>(x))
!-   spare: traced real8[dim1] = rename<dim1>(twice)
!    x: traced real8[dim1] = rename<dim1>((rename<lane1>(x) + 1.0))
!    return x
