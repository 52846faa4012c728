"""MODULE soil_grid (soil_grid.f90:2).

The soil's layers, which thicken with depth, and the roots in them.

Arrays have Fortran's axes reversed, and count from 0. So do the counters of loops that mostly subscript them.
"""

import jax.numpy as jnp
import numpy as np

from . import _runtime as ft

depth = ft.f64(2.0)  # of the whole column (m)
root_depth = ft.f64(0.4)  # e-folding depth of root density (m)


def soil_init(m, nlayers: int):
    """SUBROUTINE soil_init (soil_grid.f90:17).

    Lay out the grid. Call it once, before soil_step.
    """
    edge = ft.zeros((nlayers + 1,))
    if nlayers < 2:
        m.stop = ft.stop(m.stop, True, 1)  # soil_grid.f90:22: ERROR STOP soil_init: at least two layers are needed
    m.soil_grid.nlev = nlayers
    if m.soil_grid.dz is not None:
        m.soil_grid.dz = None
        m.soil_grid.z = None
        m.soil_grid.root_fraction = None
    m.soil_grid.dz = ft.zeros((m.soil_grid.nlev,))
    m.soil_grid.z = ft.zeros((m.soil_grid.nlev,))
    m.soil_grid.root_fraction = ft.zeros((m.soil_grid.nlev,))
    k = np.arange(m.soil_grid.nlev + 1, dtype=np.int32)
    edge = ft.at(edge)[: m.soil_grid.nlev + 1].set(
        depth * (np.exp(2.0 * ft.f64(k) / ft.f64(m.soil_grid.nlev)) - 1.0) / 6.38905609893065
    )
    m.soil_grid.dz = edge[1 : m.soil_grid.nlev + 1] - edge[:m.soil_grid.nlev]
    m.soil_grid.z = edge[:m.soil_grid.nlev] + 0.5 * m.soil_grid.dz
    m.soil_grid.root_fraction = m.soil_grid.dz * jnp.exp(-m.soil_grid.z / root_depth)
    m.soil_grid.root_fraction = m.soil_grid.root_fraction / ft.sum(m.soil_grid.root_fraction)
