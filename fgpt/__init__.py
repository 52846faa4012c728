"""Translate scientific Fortran to NumPy, JAX and GPU Fortran."""
