"""Copies of Fortran sources with code added that reads and writes snapshots."""
