"""`--to tapenade`: the isolated Fortran, in the subset that Tapenade differentiates correctly."""
