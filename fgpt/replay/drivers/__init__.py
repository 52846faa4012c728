"""Making the same calls on compiled Fortran and on a generated package."""
