! Loops over columns that end at the first with an error, or that keep the last message.
! smooth: no
! slow: yes
module land
  implicit none
  character(len=12) :: last = 'none'
contains
  subroutine soil(t, w, errmsg, errflg)
    real(8), intent(in) :: t
    real(8), intent(inout) :: w(3)
    character(len=*), intent(out) :: errmsg
    integer, intent(out) :: errflg
    errmsg = ''
    errflg = 0
    w(1) = w(1) + t
    if (t > 2.6d0) then
      write (errmsg, '(a,f4.1)') 'hot', t
      errflg = 1
      return
    end if
    if (t < -2) errmsg = 'cool'
    w(2:) = w(2:)*t
  end subroutine
  subroutine drive(first, n, t, w, flux, extra, errmsg, errflg)
    integer, intent(in) :: first, n
    real(8), intent(in) :: t(n)
    real(8), intent(inout) :: w(n, 3), flux(0:n - 1, 2)
    real(8), intent(inout), optional :: extra(:)
    character(len=*), intent(out) :: errmsg
    integer, intent(out) :: errflg
    integer :: i, j, k
    errmsg = 'start'
    errflg = -1
    do j = 1, 2
      do i = first, n
        flux(i - 1, j) = flux(i - 1, j) + i
        if (abs(t(i)) < 0.4d0) cycle
        call soil(t(i)*j/2, w(i, :), errmsg, errflg)
        if (errflg /= 0) return
        do k = 2, 3
          w(i, k) = w(i, k) + w(i, k - 1)
          if (w(i, k) < -9) then
            errmsg = 'dry'
            errflg = 10*i + k
            return
          end if
        end do
        if (present(extra)) extra(i) = 1
        flux(i - 1, j) = flux(i - 1, j)*t(i)
      end do
    end do
  end subroutine
end module

subroutine probe(n, x, y)
  use land
  implicit none
  integer, intent(in) :: n
  real(8), intent(in) :: x(n)
  real(8), intent(out) :: y(n)
  real(8) :: w(n, 3), flux(n, 2)
  character(len=10) :: errmsg
  integer :: i, errflg
  w = 1
  flux = 2
  call drive(2, n, x, w, flux, errmsg=errmsg, errflg=errflg)
  y = sum(w, 2) + flux(:, 1) - 3*flux(:, 2) + errflg
  do i = 1, n
    if (x(i) > 2) write (last, '(i2)') i
    if (i <= len(errmsg)) y(i) = y(i) + ichar(errmsg(i:i))
  end do
  y(1) = y(1) + ichar(last(2:2))
end subroutine
