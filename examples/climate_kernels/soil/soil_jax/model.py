"""The model: the variables that last between calls, and a method for each entry.

Docstrings give axes as you pass them; `ft.Variable` as procedures see them: reversed from Fortran.
"""

import numpy as np

from . import _runtime as ft
from . import _types as types
from ._runtime import REQUIRED
from .soil_grid import soil_init as _soil_init
from .soil_water import soil_step as _soil_step


@types.boundary.record
class SoilGridVariables(ft.Record):
    """`model.soil_grid`.

    nlev: int32.
    dz: float64 (:), None until allocated. layer thickness (m)
    z: float64 (:), None until allocated. depth of the layer's middle (m)
    root_fraction: float64 (:), None until allocated. share of the roots in the layer
    """

    nlev: ft.Variable(np.int32, initial=0, static=True)
    dz: ft.Variable(np.float64, (None,), allocatable=True, axes=("nlev",), units="m", long_name="layer thickness")
    z: ft.Variable(
        np.float64, (None,), allocatable=True, axes=("nlev",), units="m", long_name="depth of the layer's middle",
    )
    root_fraction: ft.Variable(
        np.float64, (None,), allocatable=True, axes=("nlev",), long_name="share of the roots in the layer",
    )


@types.boundary.record
class SoilHydraulicsVariables(ft.Record):
    """`model.soil_hydraulics`.

    theta_sat: float64. porosity (m3 m-3)
    psi_sat: float64. matric potential at saturation (m)
    k_sat: float64. conductivity at saturation (m s-1)
    bexp: float64. pore-size exponent
    """

    theta_sat: ft.Variable(np.float64, initial=0.451, units="m3 m-3", long_name="porosity")
    psi_sat: ft.Variable(np.float64, initial=-0.478, units="m", long_name="matric potential at saturation")
    k_sat: ft.Variable(np.float64, initial=6.95e-6, units="m s-1", long_name="conductivity at saturation")
    bexp: ft.Variable(np.float64, initial=5.39, long_name="pore-size exponent")


@types.boundary.model
class Model(ft.Model):
    """Module, COMMON and SAVE variables, at their initial values. Immutable: see `.replace(...)`."""

    soil_grid: ft.Variable(SoilGridVariables)
    soil_hydraulics: ft.Variable(SoilHydraulicsVariables)

    def soil_init(self, nlayers):
        """The subroutine soil_grid.soil_init (soil_grid.f90:17).

        Lay out the grid. Call it once, before soil_step.

        Args:
            nlayers: int32, static.

        Returns a named tuple:
            model: a new model, with changes in soil_grid.
        """
        return ENTRIES["soil_init"](self, nlayers=nlayers)

    def soil_step(self, ncol=None, dt=REQUIRED, rain=REQUIRED, demand=REQUIRED, theta=REQUIRED):
        """The subroutine soil_water.soil_step (soil_water.f90:17).

        Advance the water content of every column by one time step. Fluxes are positive downward.

        Args:
            ncol: int32, static. May be left out where it follows from a shape.
            dt: float64. time step (s)
            rain: float64 (ncol). water reaching the ground (m s-1)
            demand: float64 (ncol). potential transpiration (m s-1)
            theta: float64 (ncol, model.soil_grid.nlev). water content (m3 m-3)

        Returns a named tuple:
            theta: float64 (ncol, model.soil_grid.nlev). water content (m3 m-3)
            runoff: float64 (ncol). m s-1
            drainage: float64 (ncol). out of the bottom layer (m s-1)
            transpiration: float64 (ncol). m s-1
        """
        return ENTRIES["soil_step"](self, ncol=ncol, dt=dt, rain=rain, demand=demand, theta=theta)


STOPS = (
    "soil_grid.f90:22: ERROR STOP soil_init: at least two layers are needed",
)

ENTRIES = {
    "soil_init": ft.Entry(
        "soil_init",
        _soil_init,
        {
            "nlayers": ft.Variable(np.int32, static=True),
        },
        takes_state=True,
        writes=("soil_grid.dz", "soil_grid.nlev", "soil_grid.root_fraction", "soil_grid.z"),
        stops=STOPS,
    ),
    "soil_step": ft.Entry(
        "soil_step",
        _soil_step,
        {
            "ncol": ft.Variable(np.int32, static=True),
            "dt": ft.Variable(np.float64, units="s", long_name="time step"),
            "rain": ft.Variable(np.float64, ("ncol",), units="m s-1", long_name="water reaching the ground"),
            "demand": ft.Variable(np.float64, ("ncol",), units="m s-1", long_name="potential transpiration"),
            "theta": ft.Variable(
                np.float64, ("model.soil_grid.nlev", "ncol"), intent="inout", axes=("nlev", "ncol"), units="m3 m-3",
                long_name="water content",
            ),
            "runoff": ft.Variable(np.float64, ("ncol",), intent="out", long_name="m s-1"),
            "drainage": ft.Variable(
                np.float64, ("ncol",), intent="out", units="m s-1", long_name="out of the bottom layer",
            ),
            "transpiration": ft.Variable(np.float64, ("ncol",), intent="out", long_name="m s-1"),
        },
        returns=("theta", "runoff", "drainage", "transpiration"),
        takes_state=True,
    ),
}
