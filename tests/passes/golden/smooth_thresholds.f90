subroutine s(t, tmelt, melt)
  real(8), intent(in) :: t, tmelt
  real(8), intent(out) :: melt
  melt = 0
  !$fgpt smooth(0.5)
  if (t > tmelt) melt = 2*t
end
! ----
!  subroutine s(t, tmelt, melt)
!    real(8), intent(in) :: t
!    real(8), intent(in) :: tmelt
!    real(8), intent(out) :: melt
!+   real(8) :: gap_
!+   real(8) :: melt_above_
!+   real(8) :: melt_below_
!+   real(8) :: edge_
!+   real(8) :: melt_edge_
!+   real(8) :: edge_2
!+   real(8) :: melt_edge_2
!    melt = 0.0d0
!    ! $fgpt smooth(0.5)
!+   gap_ = (t - (tmelt))/0.5d0
!+   melt_above_ = 2.0d0*t
!+   melt_below_ = (melt)
!+   edge_ = (tmelt)
!+   melt_edge_ = 2.0d0*edge_
!+   edge_2 = (tmelt)
!+   melt_edge_2 = (melt)
!    if (t > tmelt) melt = 2.0d0*t
!+   melt = smoothed(melt, melt_above_, melt_below_, melt_edge_ - melt_edge_2, gap_)
!  end subroutine
