"""What the NumPy and JAX packages share."""
