"""`fgpt export`: calibrated values go back to the Fortran, as a namelist or as a patch."""
