"""MODULE soil_hydraulics (soil_hydraulics.f90:2).

How soil holds and conducts water: the power laws of Campbell (1974) and Clapp and Hornberger (1978).

Arrays have Fortran's axes reversed, and count from 0. So do the counters of loops that mostly subscript them.
"""

import numpy as np

from . import _runtime as ft

wetness_min = ft.f64(0.05)  # keeps the potential of dry soil finite


def conductivity(
    m,
    theta: ft.Array[np.float64, "points"],  # water content (m3 m-3)
):
    """SUBROUTINE conductivity (soil_hydraulics.f90:17).

    Hydraulic conductivity at a water content.

    It does the work of many calls at once, one for each of the `points`.
    """
    hk = m.soil_hydraulics.k_sat * ft.power(wetness(m, theta), 2.0 * m.soil_hydraulics.bexp + 3.0)
    return hk


def retention(
    m,
    theta: ft.Array[np.float64, "points"],  # water content (m3 m-3)
):
    """SUBROUTINE retention (soil_hydraulics.f90:25).

    Matric potential at a water content, and its slope.

    It does the work of many calls at once, one for each of the `points`.
    """
    s = wetness(m, theta)
    psi = m.soil_hydraulics.psi_sat * ft.power(s, -m.soil_hydraulics.bexp)
    dpsi = -m.soil_hydraulics.bexp * psi / (s * m.soil_hydraulics.theta_sat)
    return psi, dpsi


def wetness(m, theta: ft.Array[np.float64, "points"]):
    """FUNCTION wetness (soil_hydraulics.f90:37).

    The share of the pores that water fills.

    It does the work of many calls at once, one for each of the `points`.
    """
    s = ft.min(1.0, ft.max(wetness_min, theta / m.soil_hydraulics.theta_sat))
    return s
