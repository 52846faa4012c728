"""Fortran's intrinsic procedures, written once for NumPy and JAX where that is possible."""
