"""MODULE soil_water (soil_water.f90:2).

Vertical flow of soil water: Richards' equation, implicit in the matric potential.

Arrays have Fortran's axes reversed, and count from 0. So do the counters of loops that mostly subscript them.
"""

import jax.numpy as jnp
import numpy as np

from . import _runtime as ft
from . import soil_hydraulics
from . import tridiagonal

psi_wilt = ft.f64(-150.0)  # roots take nothing from drier soil (m)
psi_open = ft.f64(-3.3)  # and all they ask of wetter soil (m)


def soil_step(
    m,
    ncol: int,
    dt: np.float64,  # time step (s)
    rain: ft.Array[np.float64, "ncol"],  # water reaching the ground (m s-1)
    demand: ft.Array[np.float64, "ncol"],  # potential transpiration (m s-1)
    theta: ft.Array[np.float64, "nlev, ncol"],  # water content (m3 m-3)
    runoff: ft.Array[np.float64, "ncol"],  # m s-1
    drainage: ft.Array[np.float64, "ncol"],  # out of the bottom layer (m s-1)
    transpiration: ft.Array[np.float64, "ncol"],  # m s-1
):
    """SUBROUTINE soil_step (soil_water.f90:17).

    Advance the water content of every column by one time step. Fluxes are positive downward.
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

    def sweep_transpiration(
        k, transpiration, theta_k, root_fraction_k, dz_k, psi_k, dpsi_k, lower_k, diagonal_k, upper_k, rhs_k
    ):
        """do k = 1, nlev (soil_water.f90:33)"""
        psi_k, dpsi_k = soil_hydraulics.retention(m, theta_k)
        uptake = demand * root_fraction_k * ft.min(1.0, ft.max(0.0, (psi_k - psi_wilt) / (psi_open - psi_wilt)))
        transpiration = transpiration + uptake
        lower_k = ft.at(lower_k).set(0.0)
        diagonal_k = ft.at(diagonal_k).set(dz_k / dt)
        upper_k = ft.at(upper_k).set(0.0)
        rhs_k = -uptake
        return transpiration, psi_k, dpsi_k, lower_k, diagonal_k, upper_k, rhs_k

    transpiration, psi, dpsi, lower, diagonal, upper, rhs = ft.scan(
        sweep_transpiration, range(m.soil_grid.nlev), (transpiration,),
        read=[theta, m.soil_grid.root_fraction, m.soil_grid.dz], write=[psi, dpsi, lower, diagonal, upper, rhs]
    )
    # Infiltration at the top, free drainage at the bottom
    runoff = ft.max(0.0, rain - m.soil_hydraulics.k_sat)
    rhs = ft.at(rhs)[0].set(rhs[0] + rain - runoff)
    drainage = soil_hydraulics.conductivity(m, theta[m.soil_grid.nlev - 1])
    rhs = ft.at(rhs)[m.soil_grid.nlev - 1].set(rhs[m.soil_grid.nlev - 1] - drainage)
    # Darcy's law between layers, linearised in the change of water content
    ft.fail_if(
        ncol > 0 and m.soil_grid.nlev > 1 and m.soil_grid.nlev > m.soil_grid.z.shape[0] + 1,
        "soil_water.f90:57: a subscript of z is out of range"
    )

    def sweep_rhs(
        k, theta_k, theta_kp1, z_kp1, z_k, psi_k, psi_kp1, dpsi_k, dpsi_kp1, rhs_kp1, rhs_k, diagonal_kp1, diagonal_k,
        upper_k, lower_kp1
    ):
        """do k = 1, nlev - 1 (soil_water.f90:54)"""
        hk = soil_hydraulics.conductivity(m, 0.5 * (theta_k + theta_kp1))
        conductance = hk / (z_kp1 - z_k)
        flux = hk + conductance * (psi_k - psi_kp1)
        rhs_k = rhs_k - flux
        diagonal_k = diagonal_k + conductance * dpsi_k
        upper_k = -conductance * dpsi_kp1
        rhs_kp1 = rhs_kp1 + flux
        diagonal_kp1 = diagonal_kp1 + conductance * dpsi_kp1
        lower_kp1 = -conductance * dpsi_k
        return rhs_kp1, rhs_k, diagonal_kp1, diagonal_k, upper_k, lower_kp1

    rhs, diagonal, upper, lower = ft.scan(
        sweep_rhs, range(m.soil_grid.nlev - 1),
        read=[ft.slices(theta, 0, 1), ft.slices(m.soil_grid.z, 1, 0), ft.slices(psi, 0, 1), ft.slices(dpsi, 0, 1)],
        write=[ft.slices(rhs, 1, 0, revises=True), ft.slices(diagonal, 1, 0, revises=True), upper, ft.slices(lower, 1)]
    )
    change = tridiagonal.solve_columns(ncol, m.soil_grid.nlev, lower, diagonal, upper, rhs, change)
    theta = theta + change
    # Water that a layer cannot hold rises, and runs off at the surface
    excess = ft.zeros((ncol,))

    def sweep_back_excess(k, excess, dz_k, theta_k):
        """do k = nlev, 1, -1 (soil_water.f90:74)"""
        theta_k = theta_k + excess / dz_k
        theta_above_theta_sat = theta_k > m.soil_hydraulics.theta_sat
        excess = jnp.where(theta_above_theta_sat, (theta_k - m.soil_hydraulics.theta_sat) * dz_k, 0.0)
        theta_k = jnp.where(theta_above_theta_sat, m.soil_hydraulics.theta_sat, theta_k)
        return excess, theta_k

    excess, theta = ft.scan(
        sweep_back_excess, range(m.soil_grid.nlev - 1, -1, -1), (excess,), read=[m.soil_grid.dz], write=[theta]
    )
    runoff = runoff + excess / dt
    return theta, runoff, drainage, transpiration
