! Each form of loop and branch. The last loop would be a vector, but its substring must be one known value.
subroutine s(n, m, t, wet, top, label)
  real(8) :: t(n, m), flux(n), e
  logical :: wet
  integer :: top(n)
  character(4) :: label
  flux = 0
  do k = 1, m
    do i = 1, n
      if (t(i, k) > 273) flux(i) = flux(i) + t(i, k)
      t(i, k) = flux(i)
    end do
  end do
  if (wet) t = 2*t
  do i = 1, n
    e = t(i, 1)
    do while (e > 1)
      e = e/2
    end do
    t(i, 1) = e + sum(t(i, 2:top(i)))
  end do
  do i = 1, n
    if (label(i:i) == "x") t(i, 2) = 0
  end do
end
! ----
!+ plan s
!+   given t: traced
!+   given top: traced
!+   declare flux  (traced)
!+   flux = 0.0d0  (traced)
!+   ! line 8 takes the form scan: flux(i) is carried from one trip to the next
!+   scan sweep_flux: carries flux; writes t_k
!+     ! line 9 takes the form vector: its trips are independent
!+     vector i = 1, n  (lane1)
!+       define t_high = t(i, k) > 273.0d0
!+       ! line 10 takes the form mask: its condition differs between points
!+       flux(i) = flux(i) + t(i, k)  (traced)  under t_high
!+       t(i, k) = flux(i)  (traced)
!+   ! line 14 takes the form if: its condition is one known value
!+   if wet
!+     t = 2.0d0*t  (traced)
!+   ! line 15 takes the form vector: its trips are independent
!+   vector i = 1, n  (lane1)
!+     e = t(i, 1)  (lane1, traced)
!+     ! line 17 takes the form iterate: its number of trips is not known beforehand
!+     define active = e > 1.0d0
!+     iterate iterate_e: carries e
!+       e = e/2.0d0  (lane1, traced)  under active
!+       define active = e > 1.0d0  within active
!+     if (top(i) > 1 .and. top(i) > m) error stop 'a subscript of t is out of range'
!+     ! line 20 takes the form elements: the length of this section varies
!+     sum_ = 0.0d0  (fixed)
!+     ! line 20 takes the form vector: its trips are independent, but for sum_
!+     vector i_ = 1, m - 1  (lane2)
!+       define i_up_to_top = i_ <= top(i) - 1
!+       sum_ = sum_ + t(i, i_ + 1)  (lane1, traced)  under i_up_to_top
!+     t(i, 1) = e + sum_  (traced)
!+   if (n > 4) error stop 'a substring of label is out of range'
!+   ! line 22 takes the form vector: its trips are independent
!+   vector i = 1, n  (lane1)
!+     define label_matches = label(i:i) == 'x'
!+     ! line 23 takes the form mask: its condition differs between points
!+     if (m < 2) error stop 'a subscript of t is out of range'  under label_matches
!+     t(i, 2) = 0.0d0  (traced)  under label_matches
