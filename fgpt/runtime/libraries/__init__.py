"""The calls of netCDF, and those of MPI that ask the machine."""
