"""What JAX packages have besides, or in place of its NumPy namesake."""
