"""The array form printed as NumPy."""
