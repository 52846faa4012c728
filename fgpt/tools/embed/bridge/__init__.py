"""Runs a JAX package for the Fortran that calls it. It is copied beside the package, and needs nothing of fgpt."""
