"""Plans lowered Fortran as whole-array code, builds that as array IR, and simplifies it."""
