"""The derived types. `ft.Variable` gives axes as the procedures see them: reversed from Fortran."""

import numpy as np

from . import _runtime as ft

boundary = ft.Boundary("fortran")
