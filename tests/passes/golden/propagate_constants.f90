! A fill takes its later value and lanes at once. A constant goes into a `where`, but not into a formula.
subroutine s(n, x)
  real(8) :: x(n), work(2), rate, scale
  real(8), allocatable :: spare(:)
  if (.not. allocated(spare)) allocate (spare(n))
  spare = 3
  x = x + spare
  scale = 2
  do i = 1, n
    work = 1
    work(1) = x(i)
    rate = 0
    if (x(i) > 0) rate = scale*work(1)
    x(i) = rate + work(2)
  end do
end
! ----
!  function s(n: integer4, x: traced real8[dim1])
!    work: real8[dim1] = broadcast<dim1>(real8(0.0), 2)
!    spare: real8[dim1] = None
!-   if is(spare, None)
!-     spare: traced real8[dim1] = broadcast<dim1>(real8(0.0), n)
!-     store spare: traced real8[dim1] = nan
!-   store spare: traced real8[dim1] = 3.0
!+   spare: traced real8[dim1] = broadcast<dim1>(real8(0.0), n)
!+   spare: traced real8[dim1] = broadcast<dim1>(real8(nan), n)
!+   spare: traced real8[dim1] = broadcast<dim1>(real8(3.0), n)
!    x: traced real8[dim1] = (x + spare)
!    scale: real8 = real8(2.0)
!-   store work: real8[dim1] = 1.0
!-   work: traced real8[dim1, lane1] = broadcast<dim1, lane1>(work, n)
!+   work: real8[dim1] = broadcast<dim1>(real8(1.0), 2)
!+   work: traced real8[dim1, lane1] = broadcast<dim1, lane1>(real8(1.0), 2, n)
!    store work[0]: traced real8[lane1] = rename<lane1>(x)
!    rate: real8 = real8(0.0)
!    x_positive: traced logical4[lane1] = (rename<lane1>(x) > 0.0)
!-   rate: traced real8[lane1] = where(x_positive, (scale * work[0]), rate)
!+   rate: traced real8[lane1] = where(x_positive, (scale * work[0]), 0.0)
!    x: traced real8[dim1] = rename<dim1>((rate + work[1]))
!    return x
