"""MODULE soil_water (soil_water.f90:2).

Vertical flow of soil water: Richards' equation, implicit in the matric potential.

Arrays have Fortran's axes reversed and count from 0. Loop counters keep their Fortran values.
"""

import jax.numpy as jnp
import numpy as np

from . import _runtime as ft
from . import soil_hydraulics
from . import tridiagonal

psi_wilt = ft.f64(-150.0)  # roots take nothing from drier soil (m)
psi_open = ft.f64(-3.3)  # and all they ask of wetter soil (m)


def soil_step(
    m, ncol: int, dt: np.float64, rain: ft.Array[np.float64, 1], demand: ft.Array[np.float64, 1],
    theta: ft.Array[np.float64, 2], runoff: ft.Array[np.float64, 1], drainage: ft.Array[np.float64, 1],
    transpiration: ft.Array[np.float64, 1],
):
    """SUBROUTINE soil_step (soil_water.f90:17).

    Advance the water content of every column by one time step. Fluxes are positive downward.

    dt: time step (s)
    rain: [ncol] water reaching the ground (m s-1)
    demand: [ncol] potential transpiration (m s-1)
    theta: [nlev, ncol] water content (m3 m-3)
    runoff: [ncol] m s-1
    drainage: [ncol] out of the bottom layer (m s-1)
    transpiration: [ncol] m s-1
    """
    psi = ft.zeros((m.soil_grid.nlev, ncol))
    dpsi = ft.zeros((m.soil_grid.nlev, ncol))
    lower = ft.zeros((m.soil_grid.nlev, ncol))
    diagonal = ft.zeros((m.soil_grid.nlev, ncol))
    upper = ft.zeros((m.soil_grid.nlev, ncol))
    rhs = ft.zeros((m.soil_grid.nlev, ncol))
    change = ft.zeros((m.soil_grid.nlev, ncol))
    # Storage, and uptake by roots
    transpiration = ft.at(transpiration).set(0.0)
    ft.fail_if(
        ncol > 0 and m.soil_grid.nlev > 0 and m.soil_grid.nlev > m.soil_grid.root_fraction.shape[0],
        "soil_water.f90:36: a subscript of root_fraction is out of range"
    )
    ft.fail_if(
        ncol > 0 and m.soil_grid.nlev > 0 and m.soil_grid.nlev > m.soil_grid.dz.shape[0],
        "soil_water.f90:39: a subscript of dz is out of range"
    )

    def over_k(k, transpiration, theta_k, root_fraction_k, dz_k, psi_k, dpsi_k, lower_k, diagonal_k, upper_k, rhs_k):
        new_psi, new_dpsi = soil_hydraulics.retention(m, theta_k)
        psi_k = new_psi
        dpsi_k = new_dpsi
        uptake = demand * root_fraction_k * ft.min(1.0, ft.max(0.0, (psi_k - psi_wilt) / (psi_open - psi_wilt)))
        transpiration = transpiration + uptake
        lower_k = ft.at(lower_k).set(0.0)
        diagonal_k = ft.at(diagonal_k).set(dz_k / dt)
        upper_k = ft.at(upper_k).set(0.0)
        rhs_k = -uptake
        return transpiration, psi_k, dpsi_k, lower_k, diagonal_k, upper_k, rhs_k

    transpiration, psi, dpsi, lower, diagonal, upper, rhs = ft.scan(
        over_k, range(1, m.soil_grid.nlev + 1), (transpiration,),
        read=[ft.Level(theta, -1), ft.Level(m.soil_grid.root_fraction, -1), ft.Level(m.soil_grid.dz, -1)],
        write=[
            ft.Level(psi, -1), ft.Level(dpsi, -1), ft.Level(lower, -1), ft.Level(diagonal, -1), ft.Level(upper, -1),
            ft.Level(rhs, -1)
        ]
    )
    # Infiltration at the top, free drainage at the bottom
    runoff = ft.max(0.0, rain - m.soil_hydraulics.k_sat)
    rhs = ft.at(rhs)[0].set(rhs[0] + rain - runoff)
    new_hk = soil_hydraulics.conductivity(m, theta[m.soil_grid.nlev - 1])
    drainage = new_hk
    rhs = ft.at(rhs)[m.soil_grid.nlev - 1].set(rhs[m.soil_grid.nlev - 1] - drainage)
    # Darcy's law between layers, linearised in the change of water content
    ft.fail_if(
        ncol > 0 and m.soil_grid.nlev > 1 and m.soil_grid.nlev > m.soil_grid.z.shape[0] + 1,
        "soil_water.f90:57: a subscript of z is out of range"
    )

    def over_k_(
        k, theta_k, theta_kp1, z_kp1, z_k, psi_k, psi_kp1, dpsi_k, dpsi_kp1, rhs_kp1, rhs_k, diagonal_kp1, diagonal_k,
        upper_k, lower_kp1,
    ):
        hk = soil_hydraulics.conductivity(m, 0.5 * (theta_k + theta_kp1))
        conductance = hk / (z_kp1 - z_k)
        flux = hk + conductance * (psi_k - psi_kp1)
        rhs_k = rhs_k - flux
        diagonal_k = diagonal_k + conductance * dpsi_k
        upper_k = -(conductance * dpsi_kp1)
        rhs_kp1 = rhs_kp1 + flux
        diagonal_kp1 = diagonal_kp1 + conductance * dpsi_kp1
        lower_kp1 = -(conductance * dpsi_k)
        return rhs_kp1, rhs_k, diagonal_kp1, diagonal_k, upper_k, lower_kp1

    rhs, diagonal, upper, lower = ft.scan(
        over_k_, range(1, m.soil_grid.nlev),
        read=[
            ft.Level(theta, -1), ft.Level(theta, 0), ft.Level(m.soil_grid.z, 0), ft.Level(m.soil_grid.z, -1),
            ft.Level(psi, -1), ft.Level(psi, 0), ft.Level(dpsi, -1), ft.Level(dpsi, 0)
        ],
        write=[
            ft.Level(rhs, 0, behind=1, revises=True), ft.Level(diagonal, 0, behind=1, revises=True),
            ft.Level(upper, -1), ft.Level(lower, 0)
        ]
    )
    change = tridiagonal.solve_columns(ncol, m.soil_grid.nlev, lower, diagonal, upper, rhs, change)
    theta = theta + change
    # Water that a layer cannot hold rises, and runs off at the surface
    excess = ft.f64(0.0)
    excess = ft.widen(excess, (ncol,))

    def over_k3(k, excess, dz_k, theta_k):
        theta_k = theta_k + excess / dz_k
        excess = ft.f64(0.0)
        m1 = theta_k > m.soil_hydraulics.theta_sat
        excess = jnp.where(m1, (theta_k - m.soil_hydraulics.theta_sat) * dz_k, excess)
        theta_k = jnp.where(m1, m.soil_hydraulics.theta_sat, theta_k)
        return excess, theta_k

    excess, theta = ft.scan(
        over_k3, range(m.soil_grid.nlev, 0, -1), (excess,), read=[ft.Level(m.soil_grid.dz, -1)],
        write=[ft.Level(theta, -1)]
    )
    runoff = runoff + excess / dt
    return theta, runoff, drainage, transpiration
