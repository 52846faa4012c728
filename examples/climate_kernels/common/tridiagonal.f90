! The Thomas algorithm, for a block of columns and for one column.
module tridiagonal
  use kinds, only: r8
  implicit none
  private
  public :: solve_tridiagonal

  interface solve_tridiagonal
    module procedure solve_columns, solve_column
  end interface solve_tridiagonal

contains

  ! Solve lower(k)*x(k-1) + diagonal(k)*x(k) + upper(k)*x(k+1) = rhs(k) in every column.
  subroutine solve_columns(ncol, nlev, lower, diagonal, upper, rhs, x)
    integer, intent(in) :: ncol, nlev
    real(r8), dimension(ncol, nlev), intent(in) :: lower, diagonal, upper, rhs
    real(r8), intent(out) :: x(ncol, nlev)
    real(r8) :: ratio(ncol, nlev), pivot(ncol)
    integer :: k

    ratio(:, 1) = upper(:, 1)/diagonal(:, 1)
    x(:, 1) = rhs(:, 1)/diagonal(:, 1)
    do k = 2, nlev
      pivot = diagonal(:, k) - lower(:, k)*ratio(:, k - 1)
      ratio(:, k) = upper(:, k)/pivot
      x(:, k) = (rhs(:, k) - lower(:, k)*x(:, k - 1))/pivot
    end do
    do k = nlev - 1, 1, -1
      x(:, k) = x(:, k) - ratio(:, k)*x(:, k + 1)
    end do
  end subroutine solve_columns

  ! The same for the levels top..nlev of one column. The rest of x is left alone.
  pure subroutine solve_column(top, nlev, lower, diagonal, upper, rhs, x)
    integer, intent(in) :: top, nlev
    real(r8), dimension(nlev), intent(in) :: lower, diagonal, upper, rhs
    real(r8), intent(inout) :: x(nlev)
    real(r8) :: ratio(nlev), pivot
    integer :: k

    ratio(top) = upper(top)/diagonal(top)
    x(top) = rhs(top)/diagonal(top)
    do k = top + 1, nlev
      pivot = diagonal(k) - lower(k)*ratio(k - 1)
      ratio(k) = upper(k)/pivot
      x(k) = (rhs(k) - lower(k)*x(k - 1))/pivot
    end do
    do k = nlev - 1, top, -1
      x(k) = x(k) - ratio(k)*x(k + 1)
    end do
  end subroutine solve_column

end module tridiagonal
