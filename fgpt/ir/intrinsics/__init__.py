"""Fortran's intrinsic procedures: one table gives the typing, constant folding and Python spelling of each."""

from fgpt.ir.intrinsics import libraries
from fgpt.ir.intrinsics.aliases import IEEE_CLASSES
from fgpt.ir.intrinsics.calls import argument, is_intrinsic, is_subroutine, make, python_name, resolve, resolve_call
from fgpt.ir.intrinsics.table import TABLE, Spec

__all__ = [
    "IEEE_CLASSES",
    "TABLE",
    "Spec",
    "argument",
    "is_intrinsic",
    "is_subroutine",
    "libraries",
    "make",
    "python_name",
    "resolve",
    "resolve_call",
]
