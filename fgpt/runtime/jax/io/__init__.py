"""Output from compiled code."""
