"""Calls of netCDF and MPI in a form that Python can run."""
