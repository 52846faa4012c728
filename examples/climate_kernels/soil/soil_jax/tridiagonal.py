"""MODULE tridiagonal (tridiagonal.f90:2).

The Thomas algorithm, for a block of columns and for one column.

Arrays have Fortran's axes reversed and count from 0. Loop counters keep their Fortran values.
"""

import numpy as np

from . import _runtime as ft


def solve_columns(
    ncol: int, nlev: int, lower: ft.Array[np.float64, 2], diagonal: ft.Array[np.float64, 2],
    upper: ft.Array[np.float64, 2], rhs: ft.Array[np.float64, 2], x: ft.Array[np.float64, 2],
):
    """SUBROUTINE solve_columns (tridiagonal.f90:15).

    Solve lower(k)*x(k-1) + diagonal(k)*x(k) + upper(k)*x(k+1) = rhs(k) in every column.

    lower: [nlev, ncol]
    diagonal: [nlev, ncol]
    upper: [nlev, ncol]
    rhs: [nlev, ncol]
    x: [nlev, ncol]
    """
    ratio = ft.zeros((nlev, ncol))
    ratio = ft.at(ratio)[0].set(upper[0] / diagonal[0])
    x = ft.at(x)[0].set(rhs[0] / diagonal[0])

    def over_k(k, diagonal_k, lower_k, upper_k, rhs_k, ratio_k, ratio_km1, x_k, x_km1):
        pivot = diagonal_k - lower_k * ratio_km1
        ratio_k = upper_k / pivot
        x_k = (rhs_k - lower_k * x_km1) / pivot
        return ratio_k, x_k

    ratio, x = ft.scan(
        over_k, range(2, nlev + 1),
        read=[ft.Level(diagonal, -1), ft.Level(lower, -1), ft.Level(upper, -1), ft.Level(rhs, -1)],
        write=[ft.Level(ratio, -1, behind=1), ft.Level(x, -1, behind=1)]
    )

    def over_k_(k, ratio_k, x_k, x_kp1):
        x_k = x_k - ratio_k * x_kp1
        return (x_k,)

    (x,) = ft.scan(over_k_, range(nlev - 1, 0, -1), read=[ft.Level(ratio, -1)], write=[ft.Level(x, -1, behind=1)])
    return x
