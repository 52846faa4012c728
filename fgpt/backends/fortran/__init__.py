"""Fortran output."""
