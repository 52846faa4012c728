"""Array IR as Python text."""
