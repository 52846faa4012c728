"""From Fortran source files to the IR."""
