"""Translated to JAX by fgpt. Arrays have their axes as Fortran declares them.

Methods of `Model`: soil_init, soil_step.
"""

from . import _runtime, _types
from ._runtime import FortranStop, real_variables
from .model import ENTRIES as _ENTRIES
from .model import Model

_FORMAT = 1
_TARGET = "jax"
_LAYOUT = "fortran"

to_xarray = _runtime.ToXarray(_ENTRIES, _types.boundary)
_files = _runtime.StateFiles(Model)
save_state, load_state = _files.save, _files.load

__all__ = ["Model", "FortranStop", "real_variables", "to_xarray", "save_state", "load_state"]
