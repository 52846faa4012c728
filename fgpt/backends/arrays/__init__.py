"""The array form: loops turned into masked whole-array operations."""
