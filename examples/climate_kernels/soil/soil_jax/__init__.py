"""Translated to JAX by fgpt. Arrays have their axes as Fortran declares them.

Methods of `Model`: soil_init, soil_step.
"""

from ._runtime import FortranStop, real_variables
from .model import Model

_FORMAT = 1
_TARGET = "jax"
_LAYOUT = "fortran"

__all__ = ["Model", "FortranStop", "real_variables"]
