"""Rewrites that turn what Fortran leaves undefined into errors as the program runs."""
