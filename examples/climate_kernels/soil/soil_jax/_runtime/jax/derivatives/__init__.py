"""Derivatives that are finite wherever the Fortran is smooth, and errors where there are none."""
