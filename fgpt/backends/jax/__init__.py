"""The array form made functional and printed as JAX."""
