"""Fortran's input and output, as gfortran does them."""
