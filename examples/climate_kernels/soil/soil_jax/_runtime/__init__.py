"""Run-time support for the translated procedures, which know it as `ft`."""

# ruff: noqa
import sys

from .intrinsics.casts import f64
from .intrinsics.numeric import max, min
from .jax.arrays.lanes import zeros
from .jax.intrinsics.numeric import power
from .jax.intrinsics.reductions import sum
from .jax.loops.scan import scan, slices
from .jax.model.boundary import Boundary
from .jax.model.entry import Entry
from .jax.model.saving import StateFiles
from .jax.model.trees import real_variables
from .jax.operations.indexing import at
from .jax.operations.stop import fail_if, stop
from .model.entry import REQUIRED
from .model.labels import ToXarray
from .model.records import Model, public
from .model.stop import FortranStop
from .model.variables import Array, Callable, Record, Variable

# A pickled model or result may name these two files without their folder.
for _name in ("entry", "records"):
    sys.modules[f"{__name__}.{_name}"] = sys.modules[f"{__name__}.model.{_name}"]


def __getattr__(name):
    raise AttributeError(
        f"ft.{name} is not in this package, which has only the run-time support that its generated code used. "
        f"To add the rest, run: fgpt complete {__path__[0].removesuffix('_runtime')}"
    )
