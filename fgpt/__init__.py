"""Translate scientific Fortran to NumPy, JAX and GPU Fortran."""

from importlib import import_module

from fgpt.cli.functions import bench, capture, diff, inspect, load_snapshot, translate
from fgpt.ir.errors import Refusal

# The first import of a subpackage binds its name here, so that must come before the function of the same name.
import_module("fgpt.verify")
from fgpt.cli.functions import verify  # noqa: E402

__all__ = ["Refusal", "bench", "capture", "diff", "inspect", "load_snapshot", "translate", "verify"]
