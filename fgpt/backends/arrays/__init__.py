"""Turns lowered Fortran into whole-array Python, for NumPy and for JAX."""
