"""MODULE tridiagonal (tridiagonal.f90:2).

The Thomas algorithm, for a block of columns and for one column.

Arrays have Fortran's axes reversed, and count from 0. So do the counters of loops that mostly subscript them.
"""

import numpy as np

from . import _runtime as ft


def solve_columns(
    ncol: int,
    nlev: int,
    lower: ft.Array[np.float64, "nlev, ncol"],
    diagonal: ft.Array[np.float64, "nlev, ncol"],
    upper: ft.Array[np.float64, "nlev, ncol"],
    rhs: ft.Array[np.float64, "nlev, ncol"],
    x: ft.Array[np.float64, "nlev, ncol"],
):
    """SUBROUTINE solve_columns (tridiagonal.f90:15).

    Solve lower(k)*x(k-1) + diagonal(k)*x(k) + upper(k)*x(k+1) = rhs(k) in every column.
    """
    ratio = ft.zeros((nlev, ncol))
    ratio = ft.at(ratio)[0].set(upper[0] / diagonal[0])
    x = ft.at(x)[0].set(rhs[0] / diagonal[0])

    def sweep_ratio(k, diagonal_k, lower_k, upper_k, rhs_k, ratio_k, ratio_km1, x_k, x_km1):
        """do k = 2, nlev (tridiagonal.f90:24)"""
        pivot = diagonal_k - lower_k * ratio_km1
        ratio_k = upper_k / pivot
        x_k = (rhs_k - lower_k * x_km1) / pivot
        return ratio_k, x_k

    ratio, x = ft.scan(
        sweep_ratio, range(1, nlev), read=[diagonal, lower, upper, rhs],
        write=[ft.slices(ratio, 0, -1), ft.slices(x, 0, -1)]
    )

    def sweep_back_x(k, ratio_k, x_k, x_kp1):
        """do k = nlev - 1, 1, -1 (tridiagonal.f90:29)"""
        x_k = x_k - ratio_k * x_kp1
        return (x_k,)

    (x,) = ft.scan(sweep_back_x, range(nlev - 2, -1, -1), read=[ratio], write=[ft.slices(x, 0, 1)])
    return x
