"""Reading a model's own build: its sources, their flags, and its libraries."""
