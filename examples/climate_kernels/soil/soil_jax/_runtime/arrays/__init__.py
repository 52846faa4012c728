"""Making, indexing and viewing arrays as generated code does."""
