"""From Fortran's statements to the IR."""
