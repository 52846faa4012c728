"""Translate scientific Fortran to NumPy, JAX and GPU Fortran."""

from fgpt.cli.functions import bench, capture, diff, embed, export, inspect, load_snapshot, translate, verify
from fgpt.ir.errors import Refusal

__all__ = ["Refusal", "bench", "capture", "diff", "embed", "export", "inspect", "load_snapshot", "translate", "verify"]
